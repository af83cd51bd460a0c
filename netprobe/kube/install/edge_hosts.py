"""The register of edge hosts. It holds a hash of each one's token, so reading it admits no one."""

import hashlib
import hmac
import secrets

import msgspec

from netprobe.agent.identity import CREDENTIAL_FORMAT
from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Api
from netprobe.kube.install import names
from netprobe.kube.inventory.nodes import read_node
from netprobe.model.probe import host_port
from netprobe.model.target import Chain
from netprobe.model.url import parse_url
from netprobe.parsing import objects

TOKEN_PREFIX = "edge:"
# Any node's port leads to the aggregator. A few are enough to outlast one that is down.
NODES_TO_OFFER = 3


class EdgeHost(msgspec.Struct, frozen=True):
    sha256: str
    targets: tuple[str, ...] = ()
    chains: tuple[Chain, ...] = ()
    """The gateways that some of its targets stand behind."""

    def holds(self, token: str) -> bool:
        return hmac.compare_digest(self.sha256.encode(), _digest(token).encode())


def read_register(data: dict[str, str]) -> tuple[dict[str, EdgeHost], dict[str, str]]:
    """The hosts, and what is wrong with each entry that isn't one."""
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


class Register:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._namespace = namespace
        self._core = f"/api/v1/namespaces/{namespace}"

    async def entries(self) -> dict[str, str]:
        return await self._config_map(names.EDGE)

    async def draft(
        self, name: str, targets: tuple[str, ...], addresses: tuple[str, ...], chains: tuple[Chain, ...] = ()
    ) -> tuple[EdgeHost, bytes]:
        """An entry, and the credential that goes with it. Nothing is stored yet."""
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

    async def store(self, name: str, host: EdgeHost | None) -> None:
        """None removes it."""
        entry = msgspec.json.encode(host).decode() if host else None
        await self._api.merge(f"{self._core}/configmaps/{names.EDGE}", {"data": {name: entry}})

    async def _config_map(self, name: str) -> dict[str, str]:
        found = await self._api.find(f"{self._core}/configmaps/{name}", objects.ConfigMap)
        if not found:
            fix = "Pass --agent-namespace if it is elsewhere, or install it with: netprobe install --image IMAGE"
            raise NetprobeError(f"netprobe is not installed in the namespace {self._namespace}", fix)
        return found.data

    async def _exposed(self) -> list[str]:
        service = await self._api.find(f"{self._core}/services/{names.EDGE}", objects.Service)
        if not service:
            fix = "Install with --expose, or pass --aggregator HOST:PORT if you lead to it in another way"
            raise NetprobeError("the aggregator can't be reached from outside the cluster", fix)
        port = service.spec.ports[0]
        if service.spec.type == "LoadBalancer":
            ingress = service.status.get("loadBalancer", {}).get("ingress", [])
            if not ingress:
                raise NetprobeError("the load balancer has no address yet", "Wait, or pass --aggregator HOST:PORT")
            return [host_port(one.get("ip") or one["hostname"], port.port or 0) for one in ingress]
        hosts = []
        for node in await self._api.list_all("/api/v1/nodes", objects.Node):
            outside = [entry["address"] for entry in node.status.addresses if entry["type"] == "ExternalIP"]
            read = read_node(node, None, self._api.now())
            hosts += (outside or list(read.addresses))[:1] if read.ready == "True" and not read.unfit else []
        return [host_port(host, port.node_port) for host in hosts[:NODES_TO_OFFER]]


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
