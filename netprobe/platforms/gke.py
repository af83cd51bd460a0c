"""Google Kubernetes Engine."""

from dataclasses import replace

from netprobe.model.ingress import BackendProtocol
from netprobe.parsing.policy_kinds import Kind, read_unevaluated_egress
from netprobe.platforms.base import BackendPort, IngressController, Provider
from netprobe.platforms.cilium.pod_network import CILIUM

DATAPLANE_V2 = replace(
    CILIUM,
    name="GKE Dataplane V2",
    daemon_sets=("anetd",),
    node_annotation="",
    address_claims=None,
    # It serves no CiliumNetworkPolicy.
    write_policy=lambda *_: None,
    why_policies_may_be_ignored="",
    policy_kinds=(Kind("networking.gke.io", "FQDNNetworkPolicy", read_unevaluated_egress, qualified=True),),
)

GKE = Provider(
    name="GKE",
    version_tag="gke",
    # Cloud DNS, by way of the metadata server.
    own_resolvers=("169.254.169.254",),
    public_label_keys="cloud.google.com/gke-nodepool",
)

APP_PROTOCOLS = "cloud.google.com/app-protocols"


def backend_protocol(backend: BackendPort) -> BackendProtocol | None:
    """Plain HTTP, unless the Service says anything of protocols."""
    is_annotated = any(key.endswith("/app-protocols") for key in backend.service_annotations)
    return None if is_annotated or backend.port.app_protocol or backend.kind != "Ingress" else BackendProtocol.HTTP


LOAD_BALANCER = IngressController(
    name="GKE load balancer",
    controller_names=("networking.gke.io/", "k8s.io/ingress-gce"),
    class_names=("gce", "gce-internal", "gce-regional-external"),
    is_outside=True,
    backend_protocol=backend_protocol,
    how_to_speak=lambda *_: f"Give the port's protocol in the Service's {APP_PROTOCOLS} annotation",
)
