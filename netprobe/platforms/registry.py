"""Every product that netprobe knows, by role. A new one is added to its role's list here, and nowhere else."""

from netprobe.model.inventory import Platform
from netprobe.model.mesh import Mesh
from netprobe.platforms import (
    antrea,
    aws,
    azure,
    calico,
    canal,
    cilium,
    flannel,
    gardener,
    gke,
    k3s,
    kindnet,
    kube_router,
    ovn_kubernetes,
    weave,
)
from netprobe.platforms.base import PodNetwork, Product, Provider, ServiceMesh, ServiceProxy
from netprobe.platforms.istio.mesh import Istio
from netprobe.platforms.kube_proxy.service_proxy import KubeProxy
from netprobe.platforms.linkerd.mesh import Linkerd

# One that sits on top of another comes before it.
POD_NETWORKS: tuple[PodNetwork, ...] = (
    gke.DataplaneV2(),
    canal.Canal(),
    cilium.Cilium(),
    calico.Calico(),
    antrea.Antrea(),
    ovn_kubernetes.OvnKubernetes(),
    weave.Weave(),
    flannel.Flannel(),
    aws.VpcCni(),
    azure.AzureCni(),
    kindnet.Kindnet(),
    kube_router.KubeRouter(),
)
SERVICE_PROXY: ServiceProxy = KubeProxy()
MESHES: tuple[ServiceMesh, ...] = (Linkerd(), Istio())
PROVIDERS: tuple[Provider, ...] = (azure.Aks(), gardener.Gardener(), k3s.K3s())
PRODUCTS: tuple[Product, ...] = (*POD_NETWORKS, SERVICE_PROXY, *MESHES, *PROVIDERS)

_MESH_BY_MODE = {mode: mesh for mesh in MESHES for mode in Mesh if mode.layer is mesh.layer}


def pod_network(platform: Platform) -> PodNetwork:
    """Return the cluster's CNI, or a plain PodNetwork if it wasn't recognised."""
    return _pod_network_named(platform.cni)


def enforcer(platform: Platform) -> PodNetwork:
    """Return the CNI that enforces the cluster's network policies, which needn't be the one that carries packets."""
    return _pod_network_named(platform.enforcer or platform.cni)


def mesh(mode: Mesh) -> ServiceMesh:
    return _MESH_BY_MODE[mode]


def _pod_network_named(name: str) -> PodNetwork:
    """The name may have the CNI's backend after it, in brackets."""
    bare_name = name.partition(" (")[0]
    return next((network for network in POD_NETWORKS if network.name == bare_name), PodNetwork())
