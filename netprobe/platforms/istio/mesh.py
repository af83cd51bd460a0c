"""Recognises Istio's sidecar or ambient redirection on a pod, and reads what it intercepts."""

from netprobe.model.inventory import Inventory
from netprobe.model.mesh import IstioSettings, Mesh, Proxy, Ranges
from netprobe.model.network_policy import Layer
from netprobe.model.policy_scope import Scope
from netprobe.parsing import objects
from netprobe.parsing.annotations import networks, port_ranges
from netprobe.parsing.fields import Fields
from netprobe.platforms.base import PodMarks, ServiceMesh
from netprobe.platforms.istio import reading
from netprobe.platforms.istio.engine import IstioEngine

TRAFFIC = "traffic.sidecar.istio.io/"
INJECT = "sidecar.istio.io/inject"
DATAPLANE_MODE = "istio.io/dataplane-mode"
REVISION = "istio.io/rev"
WAYPOINT = "istio.io/use-waypoint"
CONFIG_MAP = "istio"
EVERY_PORT: Ranges = ((1, 65535),)
# The sidecar's own health and metrics.
SIDECAR_PORTS: Ranges = ((15020, 15021), (15090, 15090))


class Istio(ServiceMesh):
    name = "Istio"
    layer = Layer.ISTIO
    policy_kinds = reading.KINDS
    sidecar = "istio-proxy"
    helper_containers = ("istio-init", "istio-validation")
    label_domain = "istio.io"
    namespace_objects = ("istio-ca-root-cert",)
    public_names = f"{CONFIG_MAP} {reading.ROOT_NAMESPACE} istiod ztunnel ns sa"
    public_label_keys = f"istio-injection {REVISION} {DATAPLANE_MODE} {WAYPOINT} {INJECT} security.istio.io/tlsMode"
    public_settings = "ambient allow audit custom deny unset disable permissive strict"

    def engine(self, inventory: Inventory, scope: Scope) -> IstioEngine:
        return IstioEngine(inventory, scope)

    def mode_of(self, pod: objects.Pod) -> Mesh | None:
        if pod.metadata.annotations.get("ambient.istio.io/redirection") == "enabled":
            return Mesh.AMBIENT
        for container in pod.spec.all_containers:
            # A gateway's only container has the sidecar's name.
            if container.name == self.sidecar and "router" not in container.args[:2]:
                return Mesh.ISTIO
        return None

    def intended_mode(self, pod: objects.Pod, namespace: objects.Meta) -> Mesh | None:
        meta, labels = pod.metadata, namespace.labels | pod.metadata.labels
        asked = (meta.annotations | meta.labels).get(INJECT)
        by_namespace = namespace.labels.get("istio-injection") or REVISION in labels
        # The injector's webhook is chosen by labels, so the annotation can only opt out.
        if by_namespace != "disabled" and asked != "false" and (by_namespace or INJECT in meta.labels):
            return Mesh.ISTIO
        return Mesh.AMBIENT if labels.get(DATAPLANE_MODE) == "ambient" else None

    def opt_in(self, mode: Mesh) -> PodMarks:
        return {"labels": {DATAPLANE_MODE: "ambient"} if mode is Mesh.AMBIENT else {INJECT: "true"}}

    def opt_out(self) -> PodMarks:
        return {"labels": {INJECT: "false", DATAPLANE_MODE: "none"}}

    def read_proxy(self, pod: objects.Pod, namespace: objects.Meta, mode: Mesh) -> Proxy:
        identity = f"cluster.local/ns/{pod.metadata.namespace}/sa/{pod.spec.account}"
        if mode is Mesh.AMBIENT:
            return Proxy(mode, identity, waypoint=self.waypoint_of(pod.metadata, namespace))
        annotations = pod.metadata.annotations
        skip_inbound = port_ranges(annotations.get(f"{TRAFFIC}excludeInboundPorts"))
        if (included := annotations.get(f"{TRAFFIC}includeInboundPorts", "*")) != "*":
            skip_inbound = _all_ports_but(port_ranges(included))
        skip_outbound = port_ranges(annotations.get(f"{TRAFFIC}excludeOutboundPorts"))
        if annotations.get(f"{TRAFFIC}includeOutboundIPRanges") == "":
            skip_outbound = EVERY_PORT
        return Proxy(
            mode,
            identity,
            skip_inbound=(*skip_inbound, *SIDECAR_PORTS),
            skip_outbound=skip_outbound,
            skip_subnets=networks(annotations.get(f"{TRAFFIC}excludeOutboundIPRanges")),
        )

    def find_settings(self, pods: list[objects.Pod]) -> tuple[str, str]:
        istiod = next((pod.metadata for pod in pods if pod.metadata.labels.get("app") == "istiod"), objects.Meta())
        revision = istiod.labels.get(REVISION, "default")
        return istiod.namespace or reading.ROOT_NAMESPACE, f"{CONFIG_MAP}-{revision}".removesuffix("-default")

    def read_settings(self, namespace: str, name: str, config_map: Fields) -> IstioSettings | None:
        is_own = name.partition("-")[0] == CONFIG_MAP and "mesh" in config_map.part("data")
        return reading.settings(namespace, name, config_map.part("data")) if is_own else None

    def waypoint_of(self, service: objects.Meta, namespace: objects.Meta) -> str:
        name = (namespace.labels | service.labels).get(WAYPOINT, "none")
        return "" if name == "none" else name


def _all_ports_but(ranges: Ranges) -> Ranges:
    ordered = sorted(ranges)
    gaps = zip([1, *(last + 1 for _, last in ordered)], [*(first - 1 for first, _ in ordered), 65535], strict=True)
    return tuple((first, last) for first, last in gaps if first <= last)
