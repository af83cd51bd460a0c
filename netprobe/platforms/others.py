"""Products of which netprobe knows only a name or two. One that needs more gets a module of its own."""

from netprobe.platforms.base import Product, Provider


class Gardener(Provider):
    name = "Gardener"
    api_server_tunnels = ("vpn-shoot",)


class K0s(Provider):
    name = "k0s"
    version_tag = "k0s"


class Karpenter(Provider):
    name = "Karpenter"
    leaving_taints = ("karpenter.sh/disrupted", "karpenter.sh/disruption")
    public_label_keys = "karpenter.sh/nodepool"


class Kops(Provider):
    name = "kOps"
    public_label_keys = "kops.k8s.io/instancegroup"


class Multus(Product):
    name = "Multus"
    public_names = "multus"


class Rke2(Provider):
    name = "RKE2"
    version_tag = "rke2"
