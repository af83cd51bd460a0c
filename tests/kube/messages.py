"""Messages in the forms that Kubernetes and its runtimes give them, each with what must be shown of it.

SECRET stands wherever a user's command, setting or program can put text.
"""

SECRET = "hunter2"
RUNC = (
    "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: "
    "unable to start container process: error during container init: "
)
SANDBOX = (
    "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "
    f'"{"86fe" * 16}": '
)
ONE_WORD = "the command and its arguments are written as one string"

OF_CONTAINERS = {
    f'StartError: {RUNC}exec: "redis-server --requirepass {SECRET}": executable file not found in $PATH: unknown': (
        f"StartError: program redis-server: {ONE_WORD}; executable file not found in $PATH"
    ),
    f'StartError: {RUNC}exec: "/bin/db -p{SECRET}": stat /bin/db -p{SECRET}: no such file or directory: unknown': (
        f"StartError: program db: {ONE_WORD}; no such file or directory"
    ),
    f'StartError: {RUNC}exec: "PASS={SECRET} db": executable file not found in $PATH': (
        f"StartError: {ONE_WORD}; executable file not found in $PATH"
    ),
    f'StartError: {RUNC}exec: "--password={SECRET}": executable file not found in $PATH': (
        "StartError: executable file not found in $PATH"
    ),
    f'StartError: {RUNC}exec: "db --cgroup /memory.{SECRET}": stat db --cgroup /memory.{SECRET}: permission denied': (
        f"StartError: program db: {ONE_WORD}; permission denied"
    ),
    f'StartError: {RUNC}error setting cgroup config for procHooks process: failed to write "7766279631352241": '
    "write /sys/fs/cgroup/cpu,cpuacct/kubepods/burstable/pod1/abc/cpu.cfs_quota_us: invalid argument: unknown": (
        "StartError: file cpu.cfs_quota_us: invalid argument"
    ),
    f'StartError: {RUNC}error mounting "/var/lib/kubelet/pods/1/x" to rootfs at "/etc/db.conf": not a directory': (
        "StartError: file /etc/db.conf: error mounting; not a directory"
    ),
    f'StartError: {RUNC}invalid environment variable "A={SECRET}"': "StartError: invalid environment variable",
    f"CreateContainerError: container create failed: executable file `db {SECRET}` not found in $PATH": (
        "CreateContainerError: program db: executable file not found in $PATH"
    ),
    'CreateContainerConfigError: secret "db" not found': "CreateContainerConfigError: Secret db: not found",
    "CreateContainerConfigError: couldn't find key DB_URL in ConfigMap shop/settings": (
        "CreateContainerConfigError: ConfigMap settings, key DB_URL: couldn't find key"
    ),
    f'PostStartHookError: Exec lifecycle hook ([/bin/sh -c login {SECRET}]) for Container "db" in Pod "db_shop(1)" '
    f"failed - error: command '/bin/sh -c login {SECRET}' exited with 3: {SECRET}, message: \"{SECRET}\"": (
        "PostStartHookError: program sh: exit code 3"
    ),
    'ErrImagePull: failed to pull and unpack image "registry.example.com/db:7": unexpected status from HEAD request '
    f"to https://registry.example.com/v2/db/manifests/7?sig={SECRET}: 401 Unauthorized, server message: {SECRET}": (
        "ErrImagePull: image registry.example.com/db:7: HTTP 401; unauthorized"
    ),
    f'InvalidImageName: Failed to apply default image tag "me:{SECRET}@example.com/db": invalid reference format': (
        "InvalidImageName: invalid reference format"
    ),
    f"StartError: invalid environment variable A=a/io.{SECRET}": "StartError: invalid environment variable",
    f"{SECRET}: {SECRET}": "a message that netprobe doesn't recognise, and so doesn't repeat",
}
OF_EVENTS = {
    "Readiness probe errored: rpc error: code = Unknown desc = failed to exec in container: failed to start exec "
    f'"{"ab" * 32}": OCI runtime exec failed: exec failed: unable to start container process: '
    'exec: "grpc_health_probe": executable file not found in $PATH: unknown': (
        "Readiness probe failed: program grpc_health_probe: executable file not found in $PATH"
    ),
    f"Readiness probe failed: dial tcp: lookup {SECRET} on 10.0.0.10:53: no such host": (
        "Readiness probe failed: address 10.0.0.10:53: no such host"
    ),
    "Readiness probe failed: calico/node is not ready: BIRD is not ready: BGP not established with 10.0.0.2": (
        "Readiness probe failed: BIRD is not ready; BGP not established"
    ),
    "Unable to attach or mount volumes: unmounted volumes=[data], unattached volumes=[]: timed out waiting": (
        "FailedMount: volume data: timed out"
    ),
    f'{SANDBOX}plugin type="flannel" failed (add): failed to find plugin "portmap" in path [/opt/cni/bin]': (
        "Failed to create pod sandbox: CNI plugin portmap: failed to find plugin"
    ),
    f'{SANDBOX}plugin type="flannel" failed (add): open /run/flannel/subnet.env: no such file or directory': (
        "Failed to create pod sandbox: CNI plugin flannel, file /run/flannel/subnet.env: no such file or directory"
    ),
    f'Readiness probe failed: command timed out: "redis-cli -a {SECRET} ping" timed out after 1s': (
        "Readiness probe failed: program redis-cli: timed out"
    ),
    f'Liveness probe failed: command "redis-cli -a {SECRET} ping" timed out': (
        "Liveness probe failed: program redis-cli: timed out"
    ),
    f"Readiness probe failed: HTTP probe failed with statuscode: 503 {SECRET}": "Readiness probe failed: HTTP 503",
    f'Readiness probe failed: Get "http://10.1.2.3:8080/{SECRET}?{SECRET}": dial tcp 10.1.2.3:8080: connect: '
    "connection refused": "Readiness probe failed: address 10.1.2.3:8080: connection refused",
    f'Readiness probe failed: Get "http://10.1.2.3:80/": malformed HTTP response "{SECRET}"': (
        "Readiness probe failed: address 10.1.2.3:80: malformed HTTP response"
    ),
    f'Startup probe failed: command timed out: "{SECRET}", secret "{SECRET}" not found, dial tcp {SECRET}:1': (
        "Startup probe failed: timed out; not found"
    ),
    f'MountVolume.SetUp failed for volume "data" : mount failed: exit status 32 Mounting arguments: -o pass={SECRET} '
    "Output: mount error(13): Permission denied": "FailedMount: volume data: exit code 32; permission denied",
    'MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found': (
        "FailedMount: volume tls, Secret web-tls: not found"
    ),
    f'{SANDBOX}plugin type="bridge" failed (add): failed to allocate for range 0: no IP addresses available in range '
    "set: 10.1.3.1-10.1.3.254": (
        "Failed to create pod sandbox: CNI plugin bridge, range 10.1.3.1-10.1.3.254: no IP addresses available"
    ),
    f'(combined from similar events): {SANDBOX}plugin type="multus" name="x" failed (add): '
    f'StdinData: {{"token": "{SECRET}"}}: Unauthorized': (
        "Failed to create pod sandbox: CNI plugin multus: unauthorized"
    ),
}
OF_SCHEDULING = {
    "0/3 nodes are available: 1 node(s) had untolerated taint {a: b}, 2 node(s) had untolerated taint {c: d}.": (
        "Unschedulable: untolerated taint on 3 node(s)"
    ),
    "0/5 nodes are available: 1 Insufficient cpu, 2 node(s) didn't match Pod's node affinity/selector, 2 node(s) had "
    f"untolerated taint {{gpu: {SECRET}}}. preemption: 0/5 nodes are available: 5 Insufficient cpu.": (
        "Unschedulable: taint gpu: Insufficient cpu on 1 node(s); didn't match Pod's node affinity/selector on "
        "2 node(s); untolerated taint on 2 node(s)"
    ),
    f"0/1 nodes are available: 1 {SECRET}.": "Unschedulable",
}
OF_ADMISSION = {
    f'admission webhook "check.example.com" denied the request: DB_PASSWORD is {SECRET}; hostNetwork is banned': (
        "denied by an admission webhook: webhook check.example.com: hostNetwork"
    ),
    'Internal error occurred: failed calling webhook "check.example.com": failed to call webhook: '
    f'Post "https://hooks.example.com/{SECRET}?timeout=10s": context deadline exceeded': (
        "failed calling webhook: webhook check.example.com: context deadline exceeded"
    ),
    "pods \"db-1\" is forbidden: ValidatingAdmissionPolicy 'no-literals' with binding 'all' denied request: "
    f"{SECRET}": "denied by a ValidatingAdmissionPolicy: policy no-literals",
    'pods "db-1" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostNetwork=true)': (
        "violates PodSecurity: level baseline:latest: hostNetwork"
    ),
    'pods "db-1" is forbidden: exceeded quota: team, requested: limits.cpu=2, used: limits.cpu=7': (
        "forbidden: quota team, resource limits.cpu: exceeded quota"
    ),
    f'Pod "db-1" is invalid: spec.containers[0].env[0].name: Invalid value: "A={SECRET}": a valid name': (
        "the object is invalid: field spec.containers[0].env[0].name: Invalid value"
    ),
    f'pods is forbidden: User "ci" cannot list resource "pods" in API group "" at the cluster scope: {SECRET}': (
        "forbidden by RBAC: user ci, verb list, resource pods"
    ),
}
OF_NODES = {
    "[PLEG is not healthy: pleg has yet to be successful, container runtime network not ready: NetworkReady=false]": (
        "NetworkReady=false: PLEG is not healthy"
    ),
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin "
    f"returns error: cni plugin not initialized {SECRET}": "NetworkReady=false: cni plugin not initialized",
    f"[container runtime is down, PLEG is not healthy: {SECRET}]": "container runtime is down; PLEG is not healthy",
}
MESSAGES = OF_CONTAINERS | OF_EVENTS | OF_SCHEDULING | OF_ADMISSION | OF_NODES
