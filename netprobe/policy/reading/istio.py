"""Istio's security objects, and the reach of those others that can change whether a call is let in."""

import re
from typing import Any

from netprobe.model.mesh import WITHHELD, Authorization, IstioSettings, PeerAuthentication
from netprobe.model.network_policy import Direction, Layer, Pods, Selector, Unevaluated
from netprobe.parsing.fields import Fields, Heading
from netprobe.policy.istio_rules import ADDRESS_KEYS

MODES = ("UNSET", "DISABLE", "PERMISSIVE", "STRICT")
GATEKEEPERS = re.compile("rbac|authz|lua|wasm|ext_proc", re.IGNORECASE)
MAY_BE_SECRET = ("request.headers", "request.auth.claims", "experimental")
FIELDS = {
    "source": (
        "principals",
        "requestPrincipals",
        "namespaces",
        "serviceAccounts",
        "trustDomains",
        "ipBlocks",
        "remoteIpBlocks",
    ),
    "operation": ("hosts", "ports", "methods", "paths"),
}


def authorization(heading: Heading, spec: Fields) -> Authorization | None:
    spec.only("selector", "targetRef", "targetRefs", "action", "provider", "rules")
    dry_run = heading.document.part("metadata").labels("annotations").get("istio.io/dry-run", "").lower() == "true"
    # One with a target is for a gateway or a waypoint, and no sidecar or ztunnel acts on it.
    if dry_run or "targetRef" in spec or spec.parts("targetRefs"):
        return None
    action = spec.choice("action", ("ALLOW", "DENY", "AUDIT", "CUSTOM"), "ALLOW")
    return Authorization(heading.ref, _labels(spec), action, tuple(map(_rule, spec.parts("rules"))), heading.version)


def peer_authentication(heading: Heading, spec: Fields) -> PeerAuthentication:
    ports = spec.only("selector", "mtls", "portLevelMtls").part("portLevelMtls")
    if wrong := [key for key in ports.values if not (key.isascii() and key.isdecimal())]:
        raise ports.wrong(wrong[0], "must be a port's number")
    modes = {int(key): ports.part(key).only("mode").choice("mode", MODES, "UNSET") for key in ports.values}
    mode = spec.part("mtls").only("mode").choice("mode", MODES, "UNSET")
    return PeerAuthentication(heading.ref, _labels(spec), mode, modes, heading.created, heading.version)


def envoy_filter(heading: Heading, spec: Fields) -> Unevaluated | None:
    spec.expect("workloadSelector", "configPatches")
    patches = [patch for patch in spec.parts("configPatches") if patch.part("match").text("context") != "GATEWAY"]
    if not any(GATEKEEPERS.search(str(patch.part("patch").values)) for patch in patches):
        return None
    return _reach(heading, spec, "it adds a filter that can refuse requests", Direction.INGRESS)


def destination_rule(heading: Heading, spec: Fields) -> Unevaluated | None:
    """Only one that takes a client's identity away from its calls to Services of the cluster."""
    spec.expect("host", "trafficPolicy", "subsets", elsewhere=("tls",))
    policies = [part.expect("trafficPolicy").part("trafficPolicy") for part in (spec, *spec.parts("subsets"))]
    policies += [port for policy in policies for port in policy.parts("portLevelSettings")]
    for policy in policies:
        policy.expect("tls", "portLevelSettings", elsewhere=("mode",)).part("tls").expect("mode")
    if all(one.part("tls").text("mode", "DISABLE") == "ISTIO_MUTUAL" for one in policies if "tls" in one):
        return None
    match spec.required("host").split("."):
        case ["*"] | ["*", "local"] | ["*", "svc" | "cluster", *_]:
            namespace = ""
        case [_]:
            namespace = heading.namespace
        case [_, namespace, "svc", *_]:
            pass
        case _:
            return None
    why = "it changes the TLS that clients use, which netprobe doesn't evaluate"
    return Unevaluated(heading.ref, why, Layer.ISTIO, Pods.of(namespace, Selector()), (Direction.INGRESS,))


def sidecar(heading: Heading, spec: Fields) -> Unevaluated | None:
    spec.expect("workloadSelector", "ingress", "egress", "outboundTrafficPolicy", elsewhere=("hosts", "mode"))
    spec.part("outboundTrafficPolicy").expect("mode")
    hosts = [host for listener in spec.parts("egress") for host in listener.expect("hosts").texts("hosts")]
    if spec.part("outboundTrafficPolicy").text("mode") != "REGISTRY_ONLY" and (not hosts or "*/*" in hosts):
        return None
    return _reach(heading, spec, "it limits the hosts that a client's proxy knows", Direction.EGRESS)


def _reach(heading: Heading, spec: Fields, why: str, direction: Direction) -> Unevaluated:
    namespace = "" if heading.namespace == IstioSettings("").root_namespace else heading.namespace
    subject = Pods.of(namespace, Selector.of(spec.part("workloadSelector").expect("labels").labels("labels")))
    return Unevaluated(heading.ref, why, Layer.ISTIO, subject, (direction,))


def _labels(spec: Fields) -> dict[str, str]:
    return spec.part("selector").only("matchLabels").wanted_labels("matchLabels")


def _rule(rule: Fields) -> dict[str, Any]:
    rule.only("from", "to", "when")
    found: dict[str, Any] = {
        part: [{inner: _lists(entry.only(inner).part(inner), FIELDS[inner])} for entry in rule.parts(part)]
        for part, inner in (("from", "source"), ("to", "operation"))
    }
    found["when"] = [_when(when.only("key", "values", "notValues")) for when in rule.parts("when")]
    return {part: entries for part, entries in found.items() if entries}


def _lists(fields: Fields, names: tuple[str, ...]) -> dict[str, list[str]]:
    fields.only(*names, *(f"not{name[0].upper()}{name[1:]}" for name in names))
    return {key: list((fields.networks if "ipblocks" in key.lower() else fields.texts)(key)) for key in fields.values}


def _when(when: Fields) -> dict[str, Any]:
    key = when.required("key")
    read = when.networks if key in ADDRESS_KEYS else when.texts
    lists = {name: list(read(name)) for name in ("values", "notValues") if name in when}
    return {"key": key} | ({name: [WITHHELD] for name in lists} if key.startswith(MAY_BE_SECRET) else lists)
