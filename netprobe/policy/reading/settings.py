"""The ConfigMaps in which the meshes keep their own settings."""

from netprobe.model import refs
from netprobe.model.mesh import IstioSettings, LinkerdSettings
from netprobe.parsing.fields import Fields, checked_network
from netprobe.parsing.text import Unreadable, documents
from netprobe.policy.reading.linkerd import POLICIES

LINKERD_CONFIG, ISTIO_CONFIG = "linkerd-config", "istio"


def read_settings(document: Fields, namespace: str) -> LinkerdSettings | IstioSettings | None:
    meta = document.part("metadata")
    name, namespace = meta.text("name"), meta.text("namespace") or namespace
    ref = refs.namespaced("configmap", namespace, name)
    if name == LINKERD_CONFIG and "values" in document.part("data"):
        values = _embedded(document.part("data"), "values")
        proxy = values.part("proxy")
        networks = (part.strip() for part in values.text("clusterNetworks").split(",") if part.strip())
        return LinkerdSettings(
            ref,
            proxy.choice("defaultInboundPolicy", POLICIES, POLICIES[0]),
            tuple(checked_network(part, values.path) for part in networks),
            values.part("policyController").networks("probeNetworks"),
            # Releases from before this setting always used the application's port.
            proxy.text("outboundTransportMode") or "transparent",
        )
    if name.partition("-")[0] == ISTIO_CONFIG and "mesh" in document.part("data"):
        mesh = _embedded(document.part("data"), "mesh")
        return IstioSettings(
            ref,
            mesh.text("rootNamespace") or namespace,
            (mesh.text("trustDomain") or "cluster.local", *mesh.texts("trustDomainAliases")),
            mesh.part("outboundTrafficPolicy").text("mode") == "REGISTRY_ONLY",
        )
    return None


def _embedded(data: Fields, key: str) -> Fields:
    try:
        found = documents(data.text(key))
    except Unreadable as error:
        raise data.wrong(key, f"is {error}") from error
    return Fields({key: found[0].content if found else None}, data.path).part(key)
