"""Keeps the picture of the cluster and its agents current, and each agent supplied with its plan."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from netprobe.aggregator.admission import Admission
from netprobe.aggregator.leases import Leases
from netprobe.aggregator.recheck import changed_between
from netprobe.aggregator.roster import Roster, edge_agent
from netprobe.aggregator.switchboard import Switchboard
from netprobe.cluster import names
from netprobe.cluster.edge_hosts import read_register
from netprobe.cluster.installed import Placed, read_named, read_placements, read_targets
from netprobe.cluster.inventory import InventoryReader
from netprobe.cluster.mirror import Mirror
from netprobe.cluster.reviews import Reviews
from netprobe.errors import NetprobeError
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Gap, Inventory
from netprobe.model.link import ROUND_SECONDS, Duty
from netprobe.model.messages import Order
from netprobe.model.survey import Agent, AgentState, Check, Network, Vantage
from netprobe.model.target import Chain
from netprobe.plan.duties import duties
from netprobe.plan.lookups import looked_up
from netprobe.plan.sweep import from_edge_hosts, sweep

SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 1.0
# Grace periods run out without any object changing.
REREAD_SECONDS = 5
# On a large cluster a step takes long. Resting this many times as long leaves the CPU to the agents' messages.
REST = 4
CHANGE_MEMORY_SECONDS = 120

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scene:
    index: Index
    agents: tuple[Agent, ...] = ()
    targets: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    chains: tuple[Chain, ...] = ()
    orders: dict[Check, Order] = field(default_factory=dict)
    duties: dict[Vantage, dict[Check, Duty]] = field(default_factory=dict)


class Planner:
    def __init__(
        self, mirror: Mirror, reviews: Reviews, admission: Admission, switchboard: Switchboard, namespace: str
    ) -> None:
        self._mirror, self._reviews, self._admission, self._switchboard = mirror, reviews, admission, switchboard
        self._namespace = namespace
        self._roster = Roster()
        self._lock = asyncio.Lock()
        self._inventory = Inventory()
        self._placements: dict[Vantage, Placed] = {}
        self._targets: tuple[str, ...] = ()
        self._gaps: list[Gap] = []
        self._read = (-1, 0.0)
        self._basis: object = None
        self.scene = Scene(Index(self._inventory))
        self.leases = Leases()
        self.changed: dict[str, float] = {}
        """When each node, pod and Service last changed."""
        self.ready = asyncio.Event()

    async def run(self, nudged: asyncio.Event) -> None:
        while True:
            nudged.clear()
            began = time.process_time()
            await self.refresh()
            await asyncio.sleep(max(SHORTEST_PAUSE, REST * (time.process_time() - began)))
            with suppress(TimeoutError):
                await asyncio.wait_for(nudged.wait(), LONGEST_PAUSE)

    async def refresh(self) -> Scene:
        async with self._lock:
            changes, when = self._read
            if changes != self._mirror.changes or time.monotonic() - when > REREAD_SECONDS:
                self._read = self._mirror.changes, time.monotonic()
                try:
                    await self._read_cluster()
                except NetprobeError as error:
                    log.warning("can't read the cluster: %s", error.message)
            await self._plan()
            return self.scene

    async def _read_cluster(self) -> None:
        mirror, namespace = self._mirror, self._namespace
        read_config = False
        with suppress(NetprobeError):
            read_config = await mirror.recall("may read config", self._reviews.may_read_config, 15)
        before, after = self._inventory, await InventoryReader(mirror, (), namespace, read_config).read()
        placements = await read_placements(mirror, namespace, [node.name for node in after.nodes if not node.unfit])
        targets, gaps = read_targets(await read_named(mirror, namespace, names.TARGETS), namespace)
        hosts, damaged = read_register(await read_named(mirror, namespace, names.EDGE))
        now = time.monotonic()
        self.changed = {ref: when for ref, when in self.changed.items() if now - when < CHANGE_MEMORY_SECONDS}
        if before.taken:
            self.changed |= dict.fromkeys((*changed_between(before, after), *changed_between(after, before)), now)
        self._inventory, self._placements, self._targets = after, placements, targets
        self._gaps = [
            *gaps,
            *(Gap(refs.node(node.name), node.unfit) for node in after.nodes if node.unfit),
            *(Gap(refs.edge(name), why) for name, why in damaged.items()),
        ]
        self._admission.pods = {placed.pod: vantage for vantage, placed in placements.items() if placed.pod}
        self._admission.edge_hosts = hosts
        self.leases.note(after.nodes, now)
        self.ready.set()

    async def _plan(self) -> None:
        inventory, contacts = self._inventory, self._switchboard.contacts
        agents = self._agents()
        own_targets = {name: host.targets for name, host in self._admission.edge_hosts.items()}
        scene = self.scene
        if inventory is not scene.index.inventory or agents != scene.agents:
            scene = replace(scene, index=Index(inventory, agents), agents=agents)
        chains = dict.fromkeys(chain for host in self._admission.edge_hosts.values() for chain in host.chains)
        scene = replace(scene, targets=self._targets, gaps=tuple(self._gaps), chains=tuple(chains))
        nodes = [(node.name, node.addresses, node.kubelet_port, node.edge, node.gateway) for node in inventory.nodes]
        wires = [contact.wire for contact in contacts.values()]
        proxies = [(pod.ref, pod.proxy) for pod in inventory.pods if pod.proxy]
        services = inventory.services, inventory.dependencies, looked_up(scene.index)
        if (basis := (nodes, services, proxies, agents, self._targets, own_targets, wires)) != self._basis:
            orders = await asyncio.to_thread(sweep, scene.index, self._targets)
            orders |= from_edge_hosts(scene.index, own_targets)
            scene = replace(scene, orders=orders, duties=await asyncio.to_thread(duties, scene.index, orders))
            self._basis = basis
            for vantage, contact in contacts.items():
                if scene.index.answers(vantage):
                    contact.assign(scene.duties.get(vantage, {}), ROUND_SECONDS)
        self.scene = scene

    def _agents(self) -> tuple[Agent, ...]:
        contacts, now = self._switchboard.contacts, time.monotonic()
        for vantage, contact in list(contacts.items()):
            if not self._admission.still_holds(contact.caller):
                self._switchboard.dismiss(contact, "its pod is gone, or its credential was revoked")
                if vantage not in self._placements:
                    del contacts[vantage]
        doubtful = {node.name for node in self._inventory.nodes if node.ready != "True"}
        agents = self._roster.agents(self._placements, contacts, doubtful, now)
        was_silent = {agent.vantage for agent in self.scene.agents if agent.state is AgentState.SILENT}
        back = [agent for agent in agents if agent.vantage in was_silent and agent.state is AgentState.ANSWERED]
        self.leases.excuse((agent.vantage.node for agent in back), now)
        if self._mirror.behind:
            self.leases.excuse((node.name for node in self._inventory.nodes), now)
        heard = {vantage.node: contact for vantage, contact in contacts.items() if vantage.network is Network.EDGE}
        agents += [edge_agent(name, heard.get(name)) for name in self._admission.edge_hosts]
        return tuple(sorted(agents, key=lambda agent: agent.vantage))
