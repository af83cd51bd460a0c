"""What stays: words of Kubernetes, the CNIs, the meshes and netprobe, that diagnosis goes by or a maintainer needs."""

import re

from netprobe.model.question import KINDS


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These stay wherever they are, since one may be a name here, and a label's value or a part of an identity there.
UNITS = words("""
    default kubernetes kube-system kube-public kube-node-lease svc cluster local localhost netprobe WITHHELD
    kube-dns coredns node-local-dns nodelocaldns openshift-dns dns-default kube-proxy kube-apiserver metrics-server
    kube-controller-manager kube-scheduler konnectivity-agent tunnelfront aks-link vpn-shoot virtual-kubelet
    anetd canal rke2-canal cilium calico calico-node calico-system antrea-agent ovnkube-node weave-net flannel
    kube-flannel kube-flannel-ds kube-router aws-node azure-cns kindnet multus yurt-manager
    istio istio-system istiod istio-proxy ztunnel linkerd linkerd-config linkerd-proxy ns sa serviceaccount identity
    true false linux windows amd64 arm64
""")
# Diagnosis looks for these inside a workload's name.
MARKS = ("local-dns", "localdns")
PATH_UNITS = words("healthz livez readyz ping pinglink metrics grpc health v1 Health Check")
PORT_WORDS = words("""
    tcp udp tls http https http2 h2c grpc dns mysql redis mongo postgresql
    ftp ssh smtp pop3 imap submission nats mariadb sftp galera metrics exporter monitor
""")
LABEL_KEYS = words("""
    app k8s-app component name version pool zone nodepool agentpool type
    app.kubernetes.io/name app.kubernetes.io/instance app.kubernetes.io/component app.kubernetes.io/part-of
    app.kubernetes.io/version app.kubernetes.io/managed-by helm.sh/chart
    pod-template-hash pod-template-generation controller-revision-hash controller-uid job-name
    statefulset.kubernetes.io/pod-name apps.kubernetes.io/pod-index batch.kubernetes.io/job-name
    batch.kubernetes.io/controller-uid batch.kubernetes.io/job-completion-index
    kubernetes.io/metadata.name kubernetes.io/hostname kubernetes.io/os kubernetes.io/arch
    beta.kubernetes.io/os beta.kubernetes.io/arch beta.kubernetes.io/instance-type node.kubernetes.io/instance-type
    topology.kubernetes.io/zone topology.kubernetes.io/region
    failure-domain.beta.kubernetes.io/zone failure-domain.beta.kubernetes.io/region
    node-role.kubernetes.io/control-plane node-role.kubernetes.io/master node-role.kubernetes.io/worker
    node-role.kubernetes.io/agent node-role.kubernetes.io/edge
    cloud.google.com/gke-nodepool eks.amazonaws.com/nodegroup eks.amazonaws.com/compute-type karpenter.sh/nodepool
    kubernetes.azure.com/agentpool kops.k8s.io/instancegroup apps.openyurt.io/nodepool openyurt.io/is-edge-worker
    pod-security.kubernetes.io/enforce pod-security.kubernetes.io/audit pod-security.kubernetes.io/warn
    istio-injection istio.io/rev istio.io/dataplane-mode istio.io/use-waypoint sidecar.istio.io/inject
    security.istio.io/tlsMode linkerd.io/control-plane-ns linkerd.io/workload-ns linkerd.io/proxy-deployment
    netprobe/network netprobe/skip
    scheduler.alpha.kubernetes.io/node-selector openshift.io/node-selector
    node.openyurt.io/autonomy-duration node.beta.openyurt.io/autonomy node.beta.alibabacloud.com/autonomy
""")
# These tell which keys group nodes, and which are too fleeting for a fix to select by.
KEY_ENDING = re.compile(
    r"((pool|group)(-name)?|zone|hash|generation|controller-uid|pod-name|job-name|version|chart|managed-by)$"
    r"|(?<=-)index$"
)
# The agent's own labels are in no snapshot, and a policy may select it by them.
LABEL_VALUES = words("agent pod host")
CGROUP_FILES = words("""
    cpu.cfs_quota_us cpu.cfs_period_us cpu.shares cpu.max cpu.weight cpuset.cpus cpuset.mems
    memory.limit_in_bytes memory.memsw.limit_in_bytes memory.max memory.swap.max pids.max cgroup.procs
""")
INTERFACE = re.compile(
    r"lo|(eth|en[a-z]?|wlan|bond|br|cni|cbr|docker|tunl?|wg|azure|dummy)\d{1,5}([a-z]\d{1,3}){0,3}"
    r"|flannel(\.\d+|-v6\.\d+|-wg|-wg-v6|0)|cilium_(host|net|vxlan|geneve|wg0)|vxlan(-v6)?\.calico|wireguard\.cali"
    r"|kube-(ipvs0|bridge)|nodelocaldns|weave|antrea-(gw0|tun0)|genev_sys_6081|ovn-k8s-mp0|br-(ex|int)"
)

POLICY_KINDS = words("""
    networkpolicy adminnetworkpolicy baselineadminnetworkpolicy clusternetworkpolicy globalnetworkpolicy
    ciliumnetworkpolicy ciliumclusterwidenetworkpolicy applicationnetworkpolicy egressfirewall fqdnnetworkpolicy
    server serverauthorization authorizationpolicy meshtlsauthentication networkauthentication httproute grpcroute
    egressnetwork peerauthentication envoyfilter destinationrule sidecar
""")
OBJECT_KINDS = POLICY_KINDS.union(
    KINDS,
    words("""
        edge url label namespace kind cidr configmap endpointslice event lease replicationcontroller rollout host
        apiservice validatingwebhookconfiguration mutatingwebhookconfiguration customresourcedefinition packet
    """),
)
RESOURCES = frozenset(f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s" for kind in OBJECT_KINDS)
GROUPS = words("""
    networking.k8s.io policy.networking.k8s.io gateway.networking.k8s.io crd.projectcalico.org cilium.io crd.antrea.io
    networking.k8s.aws k8s.ovn.org networking.gke.io policy.linkerd.io security.istio.io networking.istio.io
""")
ID_KEYS = words("every-node network-policies")
ISTIO_KEYS = words("""
    source.principal source.namespace source.serviceAccount source.ip remote.ip destination.ip destination.port
    connection.sni request.auth.principal request.auth.audiences request.auth.presenter request.auth.claims
    request.headers request.method request.path
""")

# The values of fields that hold a setting or a product, and never a name. Each is compared in lower case, word by word.
SETTINGS = frozenset().union(
    # Protocols, DNS records, HTTP methods and a probe's phases.
    words("tcp udp sctp tls http https http1 http2 h2c grpc ws wss mysql redis mongo postgresql vxlan geneve ipip"),
    words("a aaaa cname mx ns ptr soa srv txt get head post put patch delete options trace connect resolve response"),
    words("http_proxy https_proxy"),
    # Kubernetes.
    words("true false unknown default none clusterfirst clusterfirstwithhostnet windows darwin freebsd kubernetes io"),
    words("list watch create update baseline restricted latest v1 v1alpha1 v1beta1 nodes networks domainnames"),
    words("nodelifecycle node-lifecycle node-lifecycle-controller nodelifecycle-controller"),
    # kube-proxy.
    words("kube-proxy iptables ipvs nftables kernelspace userspace"),
    # flannel and its backends.
    words("flannel host-gw wireguard wireguard-native ipsec extension"),
    # The other CNIs.
    words("canal cilium calico antrea ovn-kubernetes weave kube-router kindnet aws vpc azure cni gke dataplane v2"),
    # Linkerd.
    words("linkerd all-authenticated all-unauthenticated cluster-authenticated cluster-unauthenticated deny audit"),
    words("opaque transport-header transparent headers queryparams"),
    # Istio.
    words("istio ambient allow custom unset disable permissive strict"),
    # Edge and serverless nodes.
    words("openyurt kubeedge fargate"),
)
# The values of such fields that are compared whole.
SETTING_PHRASES = ("no answer", "a regular expression", "an empty peer")
