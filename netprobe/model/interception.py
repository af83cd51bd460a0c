"""Which proxies a call passes through."""

from netprobe.model.flow import Flow, FlowEnd
from netprobe.model.mesh import Proxy, among
from netprobe.model.network_policy import Block
from netprobe.model.policy_scope import holds


def server_proxy(flow: Flow) -> Proxy | None:
    proxy = flow.server.proxy
    return proxy if proxy and flow.protocol == "TCP" and not among(flow.port, proxy.skip_inbound) else None


def client_proxy(flow: Flow) -> Proxy | None:
    proxy = flow.client.proxy
    if not proxy or flow.protocol != "TCP" or among(flow.dialled_port or flow.port, proxy.skip_outbound):
        return None
    dialled = FlowEnd(addresses=flow.dialled_addresses) if flow.dialled_addresses else flow.server
    # A ClusterIP that isn't known is taken to be among them, since that is what they are set for.
    is_known = flow.dialled_addresses or flow.is_direct or flow.server.is_outside
    if proxy.only_subnets and is_known and not holds(map(Block, proxy.only_subnets), dialled):
        return None
    return None if holds(map(Block, proxy.skip_subnets), dialled) else proxy


def identity(flow: Flow) -> str:
    """Return the name that the server's proxy knows the client by. Empty if the call isn't mutual TLS."""
    near, far = client_proxy(flow), server_proxy(flow)
    return near.identity if near and far and near.mesh.layer is far.mesh.layer else ""


def who(flow: Flow) -> str:
    return f"the identity {name}" if (name := identity(flow)) else "a client with no mesh identity"
