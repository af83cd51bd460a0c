"""Writes the Istio objects that admit one call."""

from typing import Any

from netprobe.model import refs
from netprobe.model.flow import AppProtocol, Flow, Ruling
from netprobe.model.inventory import Pod
from netprobe.model.mesh import WITHHELD, Authorization, Proxy
from netprobe.model.policy_fix import ApiKind, FixWriter, Manifest, manifest, name_for, name_of
from netprobe.platforms.istio.policy import IstioEngine, ways_to_read
from netprobe.platforms.istio.reading import NETWORKING_GROUP, SECURITY_GROUP
from netprobe.platforms.istio.rules import Request, matches

HTTPS_PORT = 443
SAFER = "Meshing the client is safer."


def admit(writer: FixWriter, flow: Flow, pod: Pod, proxy: Proxy, denial: Ruling) -> list[Manifest]:
    policy, denier = IstioEngine(writer.inventory), writer.inventory.rules.items()[denial.by[0]]
    if not isinstance(denier, Authorization):
        return _permit_plain_text(policy, writer, flow, pod)
    request = policy.request(flow, pod, proxy)
    return _exempt(request, denier) if denier.action == "DENY" else _allow(writer, request, pod, denier)


def let_out(writer: FixWriter, flow: Flow, client: Pod) -> list[Manifest]:
    """Register an outside host. For a Service of the cluster, it is the user's own object that needs changing."""
    address = next(iter(flow.server.addresses), "")
    if flow.service or flow.server.pod or not (flow.host or address):
        return []
    kind = ApiKind(f"{NETWORKING_GROUP}/v1", "ServiceEntry")
    name = writer.free_name(kind, client.namespace, f"{flow.host or address}-{flow.port}")
    by_port = "TLS" if flow.port == HTTPS_PORT else "TCP"
    protocol = (
        {AppProtocol.HTTP: "HTTP", AppProtocol.GRPC: "GRPC"}.get(flow.app_protocol, by_port) if flow.host else "TCP"
    )
    spec: dict[str, Any] = {"hosts": [flow.host or f"{name}.invalid"]} | ({"addresses": [address]} if address else {})
    spec |= {
        "ports": [{"number": flow.port, "name": protocol.lower(), "protocol": protocol}],
        "resolution": "NONE" if address else "DNS",
        "exportTo": ["."],
    }
    purpose = f"Lets the sidecars of {client.namespace} reach {flow.host or address} on port {flow.port}."
    return [manifest(purpose, kind, client.namespace, name, spec)]


def _allow(writer: FixWriter, request: Request, pod: Pod, denier: Authorization) -> list[Manifest]:
    """Add an ALLOW policy beside one that selects the server and has no rule for the request."""
    flow = request.flow
    rule: dict[str, Any] = {"from": [{"source": {"principals": request.principals[:1]}}]} if request.client else {}
    rule["to"] = [{"operation": {"ports": [str(flow.port)]}}]
    # An ALLOW policy shuts off whatever it selects, so this selects nothing that isn't shut off already.
    spec = _selecting(writer.lasting_labels(pod) | denier.labels) | {"action": "ALLOW", "rules": [rule]}
    whom = f"the identity {request.principals[0]}" if request.client else "anyone"
    purpose = f"Admits {whom} to port {flow.port} of {name_of(flow.server)}. {'' if request.client else SAFER}"
    kind = ApiKind(f"{SECURITY_GROUP}/{denier.version}", "AuthorizationPolicy")
    return [manifest(purpose, kind, pod.namespace, writer.free_name(kind, pod.namespace, name_for(flow)), spec)]


def _exempt(request: Request, policy: Authorization) -> list[Manifest]:
    """Rewrite a DENY policy, since no ALLOW overrides one. A policy that wasn't kept whole can't be repeated."""
    if WITHHELD in str(policy.rules):
        return []
    # A rule's conditions must all hold, so it takes two rules to deny other clients and other ports alike.
    others = {"notValues": request.principals[:1]} if request.client else {"values": ["*"]}
    other_clients = {"key": "source.principal"} | others
    other_ports = {"key": "destination.port", "notValues": [str(request.flow.port)]}
    rules: list[dict[str, Any]] = []
    for rule in policy.rules:
        if any(matches(rule, way, policy) for way in ways_to_read(request)):
            rules += [rule | {"when": [*rule.get("when", ()), added]} for added in (other_clients, other_ports)]
        else:
            rules.append(rule)
    whom = f"the identity {request.principals[0]}" if request.client else "clients with no identity"
    purpose = f"Replaces {policy.ref}, with an exception for {whom} on port {request.flow.port}."
    purpose += "" if request.client else f" {SAFER}"
    spec = _selecting(policy.labels) | {"action": "DENY", "rules": rules}
    kind = ApiKind(f"{SECURITY_GROUP}/{policy.version}", "AuthorizationPolicy")
    return [manifest(purpose, kind, *refs.split(policy.ref), spec)]


def _permit_plain_text(policy: IstioEngine, writer: FixWriter, flow: Flow, pod: Pod) -> list[Manifest]:
    """Make one port PERMISSIVE. Only a workload's oldest PeerAuthentication counts, so one that exists is changed."""
    own, (_, setter) = policy.peer_authentications(pod)[0], policy.mode(pod, flow.port)
    kind = ApiKind(f"{SECURITY_GROUP}/{setter.version if setter else 'v1'}", "PeerAuthentication")
    labels = own.labels if own else writer.lasting_labels(pod) or pod.labels
    modes = (own.port_modes if own else {}) | {flow.port: "PERMISSIVE"}
    spec = _selecting(labels) | {
        "mtls": {"mode": own.mode if own else "UNSET"},
        "portLevelMtls": {str(port): {"mode": mode} for port, mode in sorted(modes.items())},
    }
    wanted = f"{name_of(flow.server)}-plaintext"
    name = refs.split(own.ref)[1] if own else writer.free_name(kind, pod.namespace, wanted)
    purpose = f"Lets port {flow.port} of {name_of(flow.server)} take plain text too. {SAFER}"
    return [manifest(purpose, kind, pod.namespace, name, spec)] if labels else []


def _selecting(labels: dict[str, str]) -> dict[str, Any]:
    return {"selector": {"matchLabels": labels}} if labels else {}
