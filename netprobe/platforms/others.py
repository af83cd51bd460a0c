"""Products of which netprobe knows only a name or two. One that needs more gets a module of its own."""

from netprobe.platforms.base import PodNetwork, Product, Provider

# The CNI of kind and minikube.
KINDNET = PodNetwork(name="kindnet", daemon_sets=("kindnet",))
WEAVE = PodNetwork(name="Weave", daemon_sets=("weave-net",), public_interfaces="weave")
MULTUS = Product(name="Multus", public_names="multus")
PROVIDERS = (
    Provider(name="Gardener", api_server_tunnels=("vpn-shoot",)),
    Provider(name="k0s", version_tag="k0s"),
    Provider(
        name="Karpenter",
        leaving_taints=("karpenter.sh/disrupted", "karpenter.sh/disruption"),
        public_label_keys="karpenter.sh/nodepool",
    ),
    Provider(name="kOps", public_label_keys="kops.k8s.io/instancegroup"),
    Provider(name="RKE2", version_tag="rke2"),
)
