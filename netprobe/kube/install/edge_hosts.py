"""The ConfigMap of edge hosts. It holds only a hash of each host's token, so reading it gives no access."""

import hashlib
import hmac
import secrets

import msgspec

from netprobe.agent.identity import CREDENTIAL_FORMAT
from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Api
from netprobe.kube.install import names
from netprobe.kube.install.agent_discovery import NOT_INSTALLED_FIX
from netprobe.kube.inventory.nodes import read_node
from netprobe.model.probe import host_port
from netprobe.model.target import Chain
from netprobe.model.url import parse_url
from netprobe.parsing import objects

TOKEN_PREFIX = "edge:"
# A NodePort works on every node. A credential lists a few, in case one is down.
NODES_TO_OFFER = 3


class EdgeHost(msgspec.Struct, frozen=True):
    sha256: str
    targets: tuple[str, ...] = ()
    chains: tuple[Chain, ...] = ()
    """The gateways that some of its targets stand behind."""

    def holds(self, token: str) -> bool:
        return hmac.compare_digest(self.sha256.encode(), _digest(token).encode())


def read_edge_hosts(data: dict[str, str]) -> tuple[dict[str, EdgeHost], dict[str, str]]:
    """Parse the ConfigMap's data. Return the valid hosts, and the problem with each damaged entry, both by name."""
    hosts, damaged = {}, {}
    for name, entry in data.items():
        try:
            host = msgspec.json.decode(entry, type=EdgeHost)
            for url in (*host.targets, *(chain.url for chain in host.chains)):
                parse_url(url)
            hosts[name] = host
        except (msgspec.DecodeError, NetprobeError) as error:
            damaged[name] = f"its entry in the ConfigMap {names.EDGE} is damaged: {error}"
    return hosts, damaged


def name_in(token: str) -> str:
    return token.removeprefix(TOKEN_PREFIX).partition(":")[0]


class EdgeHostStore:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._namespace = namespace
        self._core = f"/api/v1/namespaces/{namespace}"

    async def entries(self) -> dict[str, str]:
        return await self._config_map(names.EDGE)

    async def draft(
        self, name: str, targets: tuple[str, ...], addresses: tuple[str, ...], chains: tuple[Chain, ...] = ()
    ) -> tuple[EdgeHost, bytes]:
        """Make a host's entry and its credential file. Nothing is stored yet."""
        authority = (await self._config_map(names.LINK)).get("ca.crt")
        if not authority:
            fix = f"Wait for it with: kubectl -n {self._namespace} rollout status deployment/{names.AGGREGATOR}"
            raise NetprobeError("the aggregator has not published its CA yet", fix)
        token = f"{TOKEN_PREFIX}{name}:{secrets.token_urlsafe(32)}"
        credential = {
            "format": CREDENTIAL_FORMAT,
            "token": token,
            "addresses": addresses or await self._exposed(),
            "authority": authority,
        }
        return EdgeHost(_digest(token), targets, chains), msgspec.json.format(msgspec.json.encode(credential)) + b"\n"

    async def save(self, name: str, host: EdgeHost | None) -> None:
        """Store the host's entry, or remove it if `host` is None."""
        entry = msgspec.json.encode(host).decode() if host else None
        await self._api.merge(f"{self._core}/configmaps/{names.EDGE}", {"data": {name: entry}})

    async def _config_map(self, name: str) -> dict[str, str]:
        found = await self._api.find(f"{self._core}/configmaps/{name}", objects.ConfigMap)
        if not found:
            raise NetprobeError(f"netprobe is not installed in the namespace {self._namespace}", NOT_INSTALLED_FIX)
        return found.data

    async def _exposed(self) -> list[str]:
        service = await self._api.find(f"{self._core}/services/{names.EDGE}", objects.Service)
        if not service:
            fix = "Install with --expose, or pass --aggregator HOST:PORT if you expose it in another way"
            raise NetprobeError("the aggregator can't be reached from outside the cluster", fix)
        port = service.spec.ports[0]
        if service.spec.type == "LoadBalancer":
            ingress = service.status.get("loadBalancer", {}).get("ingress", [])
            if not ingress:
                raise NetprobeError("the load balancer has no address yet", "Wait, or pass --aggregator HOST:PORT")
            return [host_port(entry.get("ip") or entry["hostname"], port.port or 0) for entry in ingress]
        hosts = []
        for node in await self._api.list_all("/api/v1/nodes", objects.Node):
            outside = [entry["address"] for entry in node.status.addresses if entry["type"] == "ExternalIP"]
            read = read_node(node, None, self._api.now())
            hosts += (outside or list(read.addresses))[:1] if read.ready == "True" and not read.unfit else []
        return [host_port(host, port.node_port) for host in hosts[:NODES_TO_OFFER]]


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
