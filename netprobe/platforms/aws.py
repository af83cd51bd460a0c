"""Amazon's VPC CNI, its Application Load Balancers, and EKS."""

from netprobe.model.ingress import BackendProtocol
from netprobe.parsing import objects
from netprobe.parsing.policy_kinds import Kind, read_unevaluated
from netprobe.platforms.base import BackendPort, IngressController, PodNetwork, Provider

GROUP = "networking.k8s.aws"
POD_ENI = "vpc.amazonaws.com/pod-eni"
COMPUTE_TYPE = "eks.amazonaws.com/compute-type"

VPC_CNI = PodNetwork(
    name="AWS VPC CNI",
    daemon_sets=("aws-node",),
    why_policies_may_be_ignored="the AWS VPC CNI enforces none unless its node agent has --enable-network-policy=true",
    policy_kinds=(
        Kind(GROUP, "ApplicationNetworkPolicy", read_unevaluated, qualified=True),
        Kind(GROUP, "ClusterNetworkPolicy", read_unevaluated, qualified=True, namespaced=False),
    ),
)


def serverless_kind(node_labels: dict[str, str]) -> str:
    return "Fargate" if node_labels.get(COMPUTE_TYPE) == "fargate" else ""


def own_firewall(pod: objects.Pod) -> str:
    return "security group" if POD_ENI in pod.metadata.annotations else ""


EKS = Provider(
    name="EKS",
    version_tag="eks",
    public_label_keys=f"eks.amazonaws.com/nodegroup {COMPUTE_TYPE}",
    public_settings="fargate security group",
    public_names="auto",
    dns_on_node_label=(COMPUTE_TYPE, "auto"),
    own_firewall=own_firewall,
    find_firewalls=("get", "securitygrouppolicies.vpcresources.k8s.aws", "-A", "-o", "yaml"),
    serverless_kind=serverless_kind,
)

ALB_PROTOCOL = "alb.ingress.kubernetes.io/backend-protocol"


def backend_protocol(backend: BackendPort) -> BackendProtocol | None:
    """A Service's annotations win over its Ingress's. A route's protocol is set in kinds that netprobe doesn't read."""
    annotations = backend.annotations | backend.service_annotations
    version = annotations.get(f"{ALB_PROTOCOL}-version", "HTTP1").upper()
    if backend.kind != "Ingress" or version not in ("HTTP1", "GRPC"):
        return None
    return BackendProtocol.of(has_tls=annotations.get(ALB_PROTOCOL, "").upper() == "HTTPS", is_grpc=version == "GRPC")


def how_to_speak(_: str, protocol: BackendProtocol) -> str:
    scheme, version = "HTTPS" if protocol.has_tls else "HTTP", "GRPC" if protocol.is_grpc else "HTTP1"
    return f"Annotate the Service with {ALB_PROTOCOL}: {scheme} and {ALB_PROTOCOL}-version: {version}"


LOAD_BALANCER_CONTROLLER = IngressController(
    name="AWS Load Balancer Controller",
    controller_names=(
        "ingress.k8s.aws/",
        "gateway.k8s.aws/",
        "eks.amazonaws.com/alb",
        "application-networking.k8s.aws/",
    ),
    class_names=("alb",),
    is_outside=True,
    backend_protocol=backend_protocol,
    how_to_speak=how_to_speak,
    action_port="use-annotation",
)
