"""Reads what a pod's mesh proxy does: from the injected containers where there are any, else from annotations."""

import re
from dataclasses import replace
from itertools import pairwise

from netprobe.model import addresses
from netprobe.model.mesh import OPAQUE_PORTS, SKIPPED_PORTS, Mesh, Proxy, Ranges
from netprobe.parsing import objects
from netprobe.policy.reading.linkerd import DEFAULT_POLICY, POLICIES

SIDECARS = {"linkerd-proxy": Mesh.LINKERD, "istio-proxy": Mesh.ISTIO}
LINKERD, ISTIO = "config.linkerd.io/", "traffic.sidecar.istio.io/"
INJECT, WAYPOINT = "sidecar.istio.io/inject", "istio.io/use-waypoint"
EVERY_PORT: Ranges = ((1, 65535),)
# The sidecar's own health and metrics.
ISTIO_PORTS: Ranges = ((15020, 15021), (15090, 15090))


def mesh_of(pod: objects.Pod) -> Mesh | None:
    if pod.metadata.annotations.get("ambient.istio.io/redirection") == "enabled":
        return Mesh.AMBIENT
    for box in pod.spec.all_containers:
        # An Istio gateway's only container has the sidecar's name.
        if box.name in SIDECARS and "router" not in box.args[:2]:
            return SIDECARS[box.name]
    return None


def intended_mesh(pod: objects.Pod, namespace: objects.Meta) -> Mesh | None:
    """The mesh that a manifest's pod will be put in."""
    meta = pod.metadata
    if pod.spec.host_network:
        return None
    if (namespace.annotations | meta.annotations).get("linkerd.io/inject") in ("enabled", "ingress"):
        return Mesh.LINKERD
    asked = (meta.annotations | meta.labels).get(INJECT)
    by_namespace = namespace.labels.get("istio-injection") or ("istio.io/rev" in namespace.labels | meta.labels)
    # The injector's webhook is chosen by labels, so the annotation can only opt out.
    if by_namespace != "disabled" and asked != "false" and (by_namespace or INJECT in meta.labels):
        return Mesh.ISTIO
    return Mesh.AMBIENT if (namespace.labels | meta.labels).get("istio.io/dataplane-mode") == "ambient" else None


def read_proxy(pod: objects.Pod, namespace: objects.Meta, mesh: Mesh | None) -> Proxy | None:
    if mesh is Mesh.LINKERD:
        return _linkerd(pod, namespace)
    if not mesh:
        return None
    proxy = Proxy(mesh, f"cluster.local/ns/{pod.metadata.namespace}/sa/{pod.spec.account}")
    if mesh is Mesh.AMBIENT:
        return replace(proxy, waypoint=waypoint_of(pod.metadata, namespace))
    notes = pod.metadata.annotations
    included = notes.get(f"{ISTIO}includeInboundPorts", "*")
    left_out = (
        _others(port_ranges(included)) if included != "*" else port_ranges(notes.get(f"{ISTIO}excludeInboundPorts"))
    )
    return replace(
        proxy,
        skip_inbound=(*left_out, *ISTIO_PORTS),
        skip_outbound=EVERY_PORT
        if notes.get(f"{ISTIO}includeOutboundIPRanges") == ""
        else port_ranges(notes.get(f"{ISTIO}excludeOutboundPorts")),
        skip_subnets=_networks(notes.get(f"{ISTIO}excludeOutboundIPRanges")),
    )


def waypoint_of(meta: objects.Meta, namespace: objects.Meta) -> str:
    name = (namespace.labels | meta.labels).get(WAYPOINT, "none")
    return "" if name == "none" else name


def port_ranges(text: str | None, names: dict[str, int] | None = None) -> Ranges:
    found = []
    for part in (text or "").replace(" ", "").split(","):
        if span := re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part):
            found.append((int(span[1]), int(span[2] or span[1])))
        elif names and part in names:
            found.append((names[part], names[part]))
    return tuple(found)


def _linkerd(pod: objects.Pod, namespace: objects.Meta) -> Proxy:
    boxes = {box.name: box for box in pod.spec.all_containers}
    env = {one.name: one.value for one in boxes.get("linkerd-proxy", objects.Container()).env}
    init = boxes.get("linkerd-init", objects.Container()).args
    flags = dict(pairwise(init))
    # The injector copies the namespace's settings onto the pod, so a later change there doesn't count.
    notes = ({} if "_l5d_ns" in env else namespace.annotations) | pod.metadata.annotations
    names = {port.name: port.container_port for box in boxes.values() for port in box.ports}

    def ports(injected: str | None, annotation: str, default: Ranges = ()) -> Ranges:
        text = injected or notes.get(LINKERD + annotation)
        return default if text is None else port_ranges(text, names)

    def listening(variable: str, default: int) -> int:
        found = port_ranges(env.get(f"LINKERD2_PROXY_{variable}_LISTEN_ADDR", "").rpartition(":")[2])
        return found[0][0] if found else default

    home = env.get("_l5d_ns") or pod.metadata.labels.get("linkerd.io/control-plane-ns", "linkerd")
    domain = env.get("_l5d_trustdomain") or "cluster.local"
    checks = (check.http_get for box in boxes.values() for check in box.health_checks if check.http_get)
    return Proxy(
        Mesh.LINKERD,
        f"{pod.spec.account}.{pod.metadata.namespace}.serviceaccount.identity.{home}.{domain}",
        ports(flags.get("--inbound-ports-to-ignore"), "skip-inbound-ports", SKIPPED_PORTS),
        ports(flags.get("--outbound-ports-to-ignore"), "skip-outbound-ports", SKIPPED_PORTS),
        _networks(flags.get("--subnets-to-ignore") or notes.get(f"{LINKERD}skip-subnets")),
        # Linkerd ignores a name that it doesn't know.
        default_policy=notes[DEFAULT_POLICY] if notes.get(DEFAULT_POLICY) in POLICIES else "",
        injected_policy=env.get("LINKERD2_PROXY_INBOUND_DEFAULT_POLICY", ""),
        cluster_networks=_networks(env.get("LINKERD2_PROXY_POLICY_CLUSTER_NETWORKS")),
        opaque_ports=ports(
            env.get("LINKERD2_PROXY_INBOUND_PORTS_DISABLE_PROTOCOL_DETECTION"), "opaque-ports", OPAQUE_PORTS
        ),
        identity_ports=ports(None, "proxy-require-identity-inbound-ports"),
        probe_paths=tuple(dict.fromkeys((get.number(names), get.bare_path) for get in checks)),
        admin_port=listening("ADMIN", 4191),
        inbound_port=listening("INBOUND", 4143),
    )


def _networks(text: str | None) -> tuple[str, ...]:
    return tuple(part for part in (text or "").replace(" ", "").split(",") if addresses.is_range(part))


def _others(ranges: Ranges) -> Ranges:
    ordered = sorted(ranges)
    gaps = zip([1, *(last + 1 for _, last in ordered)], [*(first - 1 for first, _ in ordered), 65535], strict=True)
    return tuple((first, last) for first, last in gaps if first <= last)
