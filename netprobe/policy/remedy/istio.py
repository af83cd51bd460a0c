"""The Istio objects that admit one call."""

from typing import Any

from netprobe.model import refs
from netprobe.model.flow import Flow, Ruling
from netprobe.model.inventory import Pod
from netprobe.model.mesh import WITHHELD, Authorization, Proxy
from netprobe.policy.istio import ways_to_read
from netprobe.policy.istio_rules import Request, matches
from netprobe.policy.judge import Judge
from netprobe.policy.remedy.manifest import Manifest, free_name, lasting_labels, manifest, name_of, title

GROUP = "security.istio.io"
SAFER = "Meshing the client is safer."


def admit(judge: Judge, flow: Flow, pod: Pod, proxy: Proxy, ruling: Ruling) -> list[Manifest]:
    request, denier = judge.istio.request(flow, pod, proxy), judge.inventory.rules.items()[ruling.by[0]]
    if not isinstance(denier, Authorization):
        return _permissive(judge, flow, pod)
    if denier.action == "DENY":
        return _exempt(request, denier)
    rule: dict[str, Any] = {"from": [{"source": {"principals": request.principals[:1]}}]} if request.client else {}
    rule["to"] = [{"operation": {"ports": [str(flow.port)]}}]
    # An ALLOW policy shuts off whatever it selects, so this selects nothing that isn't shut off already.
    spec = _selecting(lasting_labels(judge, pod) | denier.labels) | {"action": "ALLOW", "rules": [rule]}
    whom = f"the identity {request.principals[0]}" if request.client else "anyone"
    purpose = f"Admits {whom} to port {flow.port} of {name_of(flow.server)}. {'' if request.client else SAFER}"
    kind = (f"{GROUP}/{denier.version}", "AuthorizationPolicy")
    return [manifest(purpose, *kind, pod.namespace, free_name(judge, *kind, pod.namespace, title(flow)), spec)]


def _selecting(labels: dict[str, str]) -> dict[str, Any]:
    return {"selector": {"matchLabels": labels}} if labels else {}


def _exempt(request: Request, policy: Authorization) -> list[Manifest]:
    """No ALLOW overrides a DENY, so the policy itself has to change. One that wasn't kept whole can't be repeated."""
    if WITHHELD in str(policy.rules):
        return []
    # A rule's conditions must all hold, so it takes two rules to deny other clients and other ports alike.
    others = {"notValues": request.principals[:1]} if request.client else {"values": ["*"]}
    rest = ({"key": "source.principal"} | others, {"key": "destination.port", "notValues": [str(request.flow.port)]})
    rules: list[dict[str, Any]] = []
    for rule in policy.rules:
        denies = any(matches(rule, way, policy) for way in ways_to_read(request))
        rules += [rule | {"when": [*rule.get("when", ()), one]} for one in rest] if denies else [rule]
    whom = f"the identity {request.principals[0]}" if request.client else "clients with no identity"
    purpose = f"Replaces {policy.ref}, with an exception for {whom} on port {request.flow.port}."
    purpose += "" if request.client else f" {SAFER}"
    spec = _selecting(policy.labels) | {"action": "DENY", "rules": rules}
    return [manifest(purpose, f"{GROUP}/{policy.version}", "AuthorizationPolicy", *refs.split(policy.ref), spec)]


def _permissive(judge: Judge, flow: Flow, pod: Pod) -> list[Manifest]:
    """Only the oldest that selects a workload counts, so one that exists is changed, not joined by another."""
    own, setter = judge.istio.peer_authentications(pod)[0], judge.istio.mode(pod, flow.port)[1]
    kind = (f"{GROUP}/{setter.version if setter else 'v1'}", "PeerAuthentication")
    labels = own.labels if own else lasting_labels(judge, pod) or pod.labels
    modes = (own.port_modes if own else {}) | {flow.port: "PERMISSIVE"}
    spec = _selecting(labels) | {
        "mtls": {"mode": own.mode if own else "UNSET"},
        "portLevelMtls": {str(port): {"mode": mode} for port, mode in sorted(modes.items())},
    }
    wanted = f"{name_of(flow.server)}-plaintext"
    name = refs.split(own.ref)[1] if own else free_name(judge, *kind, pod.namespace, wanted)
    purpose = f"Lets port {flow.port} of {name_of(flow.server)} take plain text too. {SAFER}"
    return [manifest(purpose, *kind, pod.namespace, name, spec)] if labels else []
