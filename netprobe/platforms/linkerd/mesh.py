"""Recognises Linkerd's proxy beside a pod, and reads how it is set up."""

from itertools import pairwise

from netprobe.model.mesh import Mesh, Proxy, Ranges
from netprobe.model.network_policy import Layer
from netprobe.parsing import objects
from netprobe.parsing.annotations import networks, port_ranges
from netprobe.parsing.fields import Fields
from netprobe.platforms.base import ServiceMesh
from netprobe.platforms.linkerd import fixes, reading
from netprobe.platforms.linkerd.policy import LinkerdEngine

SETTING = "config.linkerd.io/"
DEFAULT_POLICY = f"{SETTING}default-inbound-policy"
INJECT = "linkerd.io/inject"
CONTROL_PLANE = "linkerd.io/control-plane-ns"
SIDECAR = "linkerd-proxy"
# As Linkerd ships.
NAMESPACE = "linkerd"
OPAQUE_PORTS: Ranges = tuple((port, port) for port in (25, 587, 3306, 4444, 5432, 6379, 9300, 11211))
SKIPPED_PORTS: Ranges = ((4567, 4568),)
ADMIN_PORT, INBOUND_PORT = 4191, 4143


def mode_of(pod: objects.Pod) -> Mesh | None:
    for container in pod.spec.all_containers:
        if container.name == SIDECAR:
            return Mesh.LINKERD
    return None


def intended_mode(pod: objects.Pod, namespace: objects.Meta) -> Mesh | None:
    asked = (namespace.annotations | pod.metadata.annotations).get(INJECT)
    return Mesh.LINKERD if asked in ("enabled", "ingress") else None


def read_proxy(pod: objects.Pod, namespace: objects.Meta, mode: Mesh) -> Proxy:
    containers = {container.name: container for container in pod.spec.all_containers}
    env = {variable.name: variable.value for variable in containers.get(SIDECAR, objects.Container()).env}
    flags = dict(pairwise(containers.get("linkerd-init", objects.Container()).args))
    # The injector copies the namespace's settings onto the pod, so a later change there doesn't count.
    annotations = ({} if "_l5d_ns" in env else namespace.annotations) | pod.metadata.annotations
    port_names = {port.name: port.container_port for container in containers.values() for port in container.ports}

    def ports(injected: str | None, setting: str, default: Ranges = ()) -> Ranges:
        text = injected or annotations.get(SETTING + setting)
        return default if text is None else port_ranges(text, port_names)

    def listening_port(listener: str, default: int) -> int:
        found = port_ranges(env.get(f"LINKERD2_PROXY_{listener}_LISTEN_ADDR", "").rpartition(":")[2])
        return found[0][0] if found else default

    control_plane = env.get("_l5d_ns") or pod.metadata.labels.get(CONTROL_PLANE, NAMESPACE)
    domain = env.get("_l5d_trustdomain") or "cluster.local"
    default_policy = annotations.get(DEFAULT_POLICY, "")
    checks = (check for container in containers.values() for check in container.health_checks)
    probes = (check.http_get for check in checks if check.http_get)
    return Proxy(
        mesh=mode,
        identity=f"{pod.spec.account}.{pod.metadata.namespace}.serviceaccount.identity.{control_plane}.{domain}",
        skip_inbound=ports(flags.get("--inbound-ports-to-ignore"), "skip-inbound-ports", SKIPPED_PORTS),
        skip_outbound=ports(flags.get("--outbound-ports-to-ignore"), "skip-outbound-ports", SKIPPED_PORTS),
        skip_subnets=networks(flags.get("--subnets-to-ignore") or annotations.get(f"{SETTING}skip-subnets")),
        # Linkerd ignores a name that it doesn't know.
        default_policy=default_policy if default_policy in reading.POLICIES else "",
        injected_policy=env.get("LINKERD2_PROXY_INBOUND_DEFAULT_POLICY", ""),
        cluster_networks=networks(env.get("LINKERD2_PROXY_POLICY_CLUSTER_NETWORKS")),
        opaque_ports=ports(
            env.get("LINKERD2_PROXY_INBOUND_PORTS_DISABLE_PROTOCOL_DETECTION"), "opaque-ports", OPAQUE_PORTS
        ),
        identity_ports=ports(None, "proxy-require-identity-inbound-ports"),
        probe_paths=tuple(dict.fromkeys((probe.number(port_names), probe.bare_path) for probe in probes)),
        admin_port=listening_port("ADMIN", ADMIN_PORT),
        inbound_port=listening_port("INBOUND", INBOUND_PORT),
    )


def find_settings(pods: list[objects.Pod]) -> tuple[str, str]:
    namespaces = (pod.metadata.labels.get(CONTROL_PLANE) for pod in pods)
    return next(filter(None, namespaces), NAMESPACE), reading.CONFIG_MAP


def check_annotations(annotations: Fields) -> None:
    annotations.choice(DEFAULT_POLICY, reading.POLICIES, reading.SHIPPED_POLICY)


LINKERD = ServiceMesh(
    name="Linkerd",
    layer=Layer.LINKERD,
    policy_kinds=reading.KINDS,
    sidecar=SIDECAR,
    helper_containers=("linkerd-init", "linkerd-network-validator"),
    label_domain="linkerd.io",
    opt_in={Mesh.LINKERD: {"annotations": {INJECT: "enabled"}}},
    opt_out={"annotations": {INJECT: "disabled"}},
    opaque_app_protocols=("linkerd.io/opaque",),
    detection_seconds=10,
    opaque_ports_annotation=f"{SETTING}opaque-ports",
    # Its proxy asks for an undeclared port's policy on the first connection, which gets the default policy.
    fetches_policy_late=True,
    public_names=f"{NAMESPACE} {reading.CONFIG_MAP} serviceaccount identity",
    public_label_keys=f"{CONTROL_PLANE} linkerd.io/workload-ns linkerd.io/proxy-deployment",
    public_settings=" ".join((*reading.POLICIES, "opaque transport-header transparent headers queryparams")),
    engine=LinkerdEngine,
    admit=fixes.admit,
    read_settings=reading.settings,
    has_counters=True,
    mode_of=mode_of,
    intended_mode=intended_mode,
    read_proxy=read_proxy,
    find_settings=find_settings,
    check_annotations=check_annotations,
)
