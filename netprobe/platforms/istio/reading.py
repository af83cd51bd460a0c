"""Reads Istio's settings and security objects. Of an EnvoyFilter, it reads only what it selects."""

import re
from functools import partial
from typing import Any

from netprobe.model import refs
from netprobe.model.mesh import WITHHELD, Authorization, IstioSettings, PeerAuthentication
from netprobe.model.network_policy import Layer, Unevaluated
from netprobe.model.selectors import Pods, Selector
from netprobe.parsing.fields import Fields
from netprobe.parsing.policy_kinds import EGRESS_ONLY, INGRESS_ONLY, Heading, Kind
from netprobe.parsing.text import embedded
from netprobe.platforms.istio import reading_routes
from netprobe.platforms.istio.rules import ADDRESS_KEYS

SECURITY_GROUP, NETWORKING_GROUP = "security.istio.io", "networking.istio.io"
CONFIG_MAP = "istio"
ROOT_NAMESPACE = IstioSettings("").root_namespace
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


def settings(namespace: str, name: str, config_map: Fields) -> IstioSettings | None:
    if name.partition("-")[0] != CONFIG_MAP or "mesh" not in config_map.part("data"):
        return None
    mesh = embedded(config_map.part("data"), "mesh")
    return IstioSettings(
        ref=refs.namespaced("configmap", namespace, name),
        root_namespace=mesh.text("rootNamespace") or namespace,
        trust_domains=(mesh.text("trustDomain") or "cluster.local", *mesh.texts("trustDomainAliases")),
        registry_only=mesh.part("outboundTrafficPolicy").text("mode") == "REGISTRY_ONLY",
    )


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
    namespace = "" if heading.namespace == ROOT_NAMESPACE else heading.namespace
    subject = Pods.of(namespace, Selector.of(spec.part("workloadSelector").expect("labels").labels("labels")))
    return Unevaluated(heading.ref, "it adds a filter that can refuse requests", Layer.ISTIO, subject, INGRESS_ONLY)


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


_kind = partial(Kind, layer=Layer.ISTIO, directions=INGRESS_ONLY, root_namespace=ROOT_NAMESPACE)
KINDS = (
    _kind(SECURITY_GROUP, "AuthorizationPolicy", authorization),
    _kind(SECURITY_GROUP, "PeerAuthentication", peer_authentication),
    _kind(NETWORKING_GROUP, "EnvoyFilter", envoy_filter),
    _kind(NETWORKING_GROUP, "DestinationRule", reading_routes.destination_rule),
    _kind(NETWORKING_GROUP, "Sidecar", reading_routes.sidecar, directions=EGRESS_ONLY),
    _kind(NETWORKING_GROUP, "VirtualService", reading_routes.virtual_service, directions=EGRESS_ONLY),
    _kind(NETWORKING_GROUP, "ServiceEntry", reading_routes.service_entry, directions=EGRESS_ONLY),
)
