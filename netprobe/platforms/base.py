"""The roles that a product can play. A product's module subclasses one, and overrides only what applies to it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from netprobe.model.flow import AppProtocol, Flow, Ruling
from netprobe.model.inventory import Inventory, Pod, ServicePort
from netprobe.model.mesh import Mesh, Proxy
from netprobe.model.network_policy import Direction, Layer, NetworkPolicy, Rule
from netprobe.model.policy_fix import FixWriter, Manifest
from netprobe.model.policy_scope import Scope
from netprobe.model.probe import Probe
from netprobe.model.rules import Item
from netprobe.parsing import objects
from netprobe.parsing.fields import Fields
from netprobe.parsing.policy_kinds import Kind

PodMarks = dict[str, dict[str, str]]
"""`labels` or `annotations`, as in a pod's metadata."""


class Product:
    name = ""
    """As reports show it and snapshots store it."""
    policy_kinds: tuple[Kind, ...] = ()
    """Its own kinds of object that have a say in who may reach whom."""
    namespace_objects: tuple[str, ...] = ()
    """The names of the objects that it adds to every namespace."""

    # What redaction leaves as it is, besides the product's name, kinds, DaemonSets and sidecar. Spaces part the words.
    public_names = ""
    """Of its namespaces and workloads."""
    public_label_keys = ""
    public_settings = ""
    """The values of its settings that snapshots store, in lower case."""
    public_interfaces = ""
    """Regular expressions for the names of its network devices."""


class PolicyEngine:
    """Where the enforcement of NetworkPolicy departs from the specification. This one departs nowhere."""

    def __init__(self, inventory: Inventory, scope: Scope) -> None:
        self.inventory = inventory
        self.scope = scope

    def may_allow(self, policies: Iterable[NetworkPolicy], direction: Direction, flow: Flow) -> str:
        """Say why a flow might pass although none of the policies that select it allows it. Empty if it can't."""
        return ""

    def may_deny(self, policy: NetworkPolicy, rule: Rule, direction: Direction, flow: Flow) -> str:
        """Say why a flow might be dropped although this rule allows it. Empty if it can't."""
        return ""


class PodNetwork(Product):
    """A CNI. This class itself stands for one that netprobe doesn't recognise."""

    daemon_sets: tuple[str, ...] = ()
    node_annotation = ""
    """Tells of the CNI where no DaemonSet does."""
    can_proxy_services = False
    """Whether it can take the place of the usual Service proxy."""
    routes_by_bgp = False
    why_policies_may_be_ignored = ""
    """Shown when a network policy is seen to have no effect."""
    policy_engine: type[PolicyEngine] = PolicyEngine
    enforces_for_others = False
    """Whether it is also run beside another CNI, only to enforce policies."""

    def backend(self, node_annotations: dict[str, str]) -> str:
        """Return how it carries packets between nodes, if the nodes say."""
        return ""

    def tunnel_mac(self, node_annotations: dict[str, str]) -> str:
        """Return the address that it has told other nodes to send one node's tunnelled packets to."""
        return ""


class ServiceProxy(Product, ABC):
    """What turns a ClusterIP into an endpoint, unless the CNI does."""

    @abstractmethod
    def runs_in(self, pod: objects.Pod) -> bool: ...

    @abstractmethod
    def is_healthy(self, health: str) -> bool:
        """Judge what an agent read from its health check."""

    @abstractmethod
    def describe_failure(self, node: str, health: str) -> str: ...


class EdgePlatform(Product, ABC):
    """What runs nodes at sites that dial out to the control plane, and often can't be dialled."""

    site_label = ""
    """Groups its nodes by site. Without it, each node is a site of its own."""
    autonomy_annotations: tuple[str, ...] = ()
    """These keep a node's pods from being evicted while it is cut off."""
    node_controllers: tuple[str, ...] = ()
    """Its Deployments that may take over marking silent nodes."""
    has_service_proxy = True
    hub_probe: Probe | None = None
    """Asks the node's own cache of the API server which servers it can reach."""
    uplink_command: str
    """Run on a node, it shows why the control plane doesn't hear from there."""

    @abstractmethod
    def runs(self, node: objects.Node) -> bool: ...


class VirtualKubelet(Product, ABC):
    """What hands a virtual node's pods to a gateway."""

    node_label: str
    taint: str
    ping_condition: str
    """The node's condition that says whether the gateway answers."""

    @abstractmethod
    def ping_status(self, message: str) -> int:
        """Return the HTTP status that the condition's message quotes, or zero."""

    @abstractmethod
    def ping_url(self, settings: list[str]) -> tuple[str, int] | None:
        """Find the gateway among a pod's settings, each KEY=VALUE. Return its URL, and which setting names it."""


class Provider(Product):
    """What sets up a cluster or its nodes: a managed cloud, a distribution or an autoscaler."""

    api_server_tunnels: tuple[str, ...] = ()
    """The workloads in kube-system through whose pods the API server reaches the cluster."""
    dns_service: tuple[str, str] | None = None
    """The namespace and name of the cluster's DNS, if it isn't in kube-system."""
    node_selector_annotation = ""
    """Confines a namespace's pods to some nodes."""
    uid_annotations: tuple[str, ...] = ()
    """On a namespace or a pod, these show that admission picks the user, and refuses a pod that asks for another."""
    leaving_taints: tuple[str, ...] = ()
    version_tag = ""
    """What it adds to the version of Kubernetes."""

    def serverless_kind(self, node_labels: dict[str, str]) -> str:
        """Name the service behind a node that runs no DaemonSets, if the node is one."""
        return ""

    def built_in_enforcer(self, version: str, cni: PodNetwork) -> str:
        """Name the CNI whose policy engine is built in, if the API server's version shows that it is this provider."""
        return ""


class MeshEngine(ABC):
    """Evaluates one mesh's policies in one cluster. In each method, `proxy` is the proxy of `pod`."""

    root_namespace = ""
    """The namespace whose policies apply in all the others."""

    @abstractmethod
    def inbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling:
        """Decide whether the server's proxy lets the flow in."""

    @abstractmethod
    def outbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling | None:
        """Decide whether the client's proxy lets the flow out. None if it has no say."""

    @abstractmethod
    def wire_ports(self, flow: Flow, pod: Pod, proxy: Proxy) -> tuple[int, ...]:
        """Return the port that the CNI sees on a flow between two proxies, or each that it may be."""

    @abstractmethod
    def detects_protocol(
        self, port: ServicePort, app_protocol: AppProtocol, pod: Pod, proxy: Proxy, number: int
    ) -> bool:
        """Tell whether the proxy waits for the client's first bytes on a Service's port, which is `number` here."""

    @abstractmethod
    def admit(self, writer: FixWriter, flow: Flow, pod: Pod, proxy: Proxy, denial: Ruling) -> list[Manifest]:
        """Write the objects that end one denial. A flow may then meet another."""

    @abstractmethod
    def namespaces_with_policies(self) -> set[str]: ...

    def ports_in_policies(self, pod: Pod) -> set[int]:
        """Return the pod's ports that the mesh's objects name by number."""
        return set()


class ServiceMesh(Product, ABC):
    layer: Layer
    sidecar: str
    """The name of its proxy's container."""
    helper_containers: tuple[str, ...]
    """The others that it adds to a pod."""
    label_domain: str
    """What the keys of the labels that it adds to pods have before the slash, at least as their ending."""
    opaque_app_protocols: tuple[str, ...] = ()
    """Its own values of appProtocol that declare plain TCP."""
    detection_seconds = 0
    """How long its proxy waits for a client's first bytes. Zero if it never gives up."""
    opaque_ports_annotation = ""
    """Lists the ports on which its proxy detects no protocol. Without one, a Service's appProtocol says so."""
    fetches_policy_late = False
    """Whether the first connection to a port that the pod doesn't declare may pass before the policy is known."""

    @abstractmethod
    def engine(self, inventory: Inventory, scope: Scope) -> MeshEngine: ...

    @abstractmethod
    def mode_of(self, pod: objects.Pod) -> Mesh | None:
        """Tell how a running pod is in this mesh, if it is."""

    @abstractmethod
    def intended_mode(self, pod: objects.Pod, namespace: objects.Meta) -> Mesh | None:
        """Tell how a manifest's pod will be put into this mesh, if it will."""

    @abstractmethod
    def opt_in(self, mode: Mesh) -> PodMarks:
        """Return what puts a pod into the mesh."""

    @abstractmethod
    def opt_out(self) -> PodMarks:
        """Return what keeps a pod out of it, whatever its namespace asks for."""

    @abstractmethod
    def read_proxy(self, pod: objects.Pod, namespace: objects.Meta, mode: Mesh) -> Proxy:
        """Read the proxy's settings: from the injected containers where there are any, else from annotations."""

    @abstractmethod
    def find_settings(self, pods: list[objects.Pod]) -> tuple[str, str]:
        """Return the namespace and name of the ConfigMap that holds the mesh's own settings."""

    @abstractmethod
    def read_settings(self, namespace: str, name: str, config_map: Fields) -> Item | None:
        """Read the mesh's own settings. None if the ConfigMap is another. Raises Malformed."""

    def check_annotations(self, annotations: Fields) -> None:
        """Raise Malformed for a mistake in a manifest's annotations that would change an answer."""

    def waypoint_of(self, service: objects.Meta, namespace: objects.Meta) -> str:
        """Name the shared proxy that calls to a Service go through, if there is one."""
        return ""

    def counters_port(self, proxy: Proxy) -> int:
        """Return the port on which agents can read the proxy's counters. Zero if they can't."""
        return 0
