"""All that is known about one survey, for each family of causes to draw on."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from netprobe.diagnose.clues import Clue, find_clues
from netprobe.diagnose.commands import Commands
from netprobe.graph.components import Component, Part
from netprobe.graph.conditions import Conditions
from netprobe.graph.guards import excused_by_churn, guarded, mistaken
from netprobe.graph.localise import Fault, localise
from netprobe.graph.paths import Path, path_of, paths_of
from netprobe.graph.quality import unchanged
from netprobe.graph.reachability import probed
from netprobe.graph.readings import is_amiss
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency
from netprobe.model.labels import exact_labels
from netprobe.model.refs import AGENT_NAMESPACE
from netprobe.model.report import Cause, Finding
from netprobe.model.snapshot import Check, Network, Observation, Role, Snapshot
from netprobe.policy.agents import AgentJudge
from netprobe.policy.flows import judge_dependencies

ANYWHERE = ""
EVERYWHERE = "every-node"
Call = tuple[str, str]
"""A Service, and the node that it is called from."""


@dataclass
class Draft:
    """A finding, with what precedence needs to fold one under another."""

    finding: Finding
    breaks: set[Call] = field(default_factory=set)
    """The calls that fail because of it."""
    impairs: set[str] = field(default_factory=set)
    """The nodes whose pods' traffic it disturbs."""
    stops: set[str] = field(default_factory=set)
    """The nodes on which it keeps pods from running, or from being known to."""
    replaces: set[str] = field(default_factory=set)
    """The pods whose trouble it already tells of."""
    needs: list["Need"] = field(default_factory=list)
    """It is a consequence, and no finding of its own, if each of these is met by some other finding."""


@dataclass(frozen=True)
class Need:
    """Met by any one of its parts."""

    calls: frozenset[Call] = frozenset()
    impaired: str = ""
    stopped: str = ""
    pod: str = ""


@dataclass(frozen=True)
class Place:
    """A set of nodes, as a finding names it."""

    key: str
    where: tuple[str, ...]
    text: str


class Case:
    def __init__(
        self, snapshot: Snapshot, may_fail: Callable[[Check], bool] = lambda _: False, *, unknown_allows: bool = False
    ) -> None:
        """`may_fail` tells the checks whose failure the user intends, and that so accuse nothing."""
        self.snapshot = snapshot
        self._may_fail = may_fail
        self.index = Index(snapshot.inventory, snapshot.agents)
        self.commands = Commands(snapshot)
        self.every_path = everything = paths_of(probed(snapshot))
        # An edge host shares no component with the cluster's nodes.
        self.edge_paths = [path for path in everything if path.check.source.network is Network.EDGE]
        everything = [path for path in everything if path.check.source.network is not Network.EDGE]
        self.agents = AgentJudge(self.index, snapshot.agent_namespace or AGENT_NAMESPACE)
        self.has_rules = self.agents.judge.has_rules
        self.guarded = guarded(everything, self.index, self.agents, unknown_allows) if self.has_rules else {}
        self.judged = list(judge_dependencies(self.index, self.agents.judge))
        self.intended = {path for path in everything if path.failures and may_fail(path.check)}
        aside = {
            *self.guarded,
            *mistaken(everything),
            *excused_by_churn(everything, self.index),
            *self.intended,
        }
        self.conditions = Conditions(snapshot, self.index, [path for path in everything if path not in aside])
        self.paths = self.conditions.rest
        attachment = snapshot.attachment
        self.attached_pod = self.index.pods.get(attachment.pod) if attachment else None
        self.attached = list(map(path_of, attachment.observations)) if attachment else []
        self.clues = find_clues(snapshot, self.index)
        self._clues_on: dict[str, list[Clue]] = defaultdict(list)
        for clue in self.clues:
            self._clues_on[clue.node].append(clue)
        self.faults = localise(self.paths, self.index, self._hinted)

    def if_unknown_policies_allow(self) -> "Case":
        inventory = self.snapshot.inventory
        evaluated = replace(inventory, rules=replace(inventory.rules, unevaluated=()))
        return Case(replace(self.snapshot, inventory=evaluated), self._may_fail, unknown_allows=True)

    def faults_of(self, *parts: Part) -> list[Fault]:
        return [fault for fault in self.faults if fault.component.part in parts]

    def passing(self, *roles: Role, network: Network | None = None, touching: Collection[str] = ()) -> list[Path]:
        """The paths that never failed. With `touching`, only those from or to one of these nodes."""
        return [
            path
            for path in self.paths
            if not path.failures
            and path.check.role in roles
            and network in (None, path.check.source.network)
            and (not touching or path.check.source.node in touching or path.check.node in touching)
        ]

    def observed(self, role: Role) -> list[Observation]:
        """Those that nothing changed under."""
        return unchanged((one for one in self.snapshot.observations if one.check.role is role), self.snapshot.changed)

    def amiss(self, role: Role) -> list[Observation]:
        """Those that were amiss every time that they were tried again."""
        return [
            one for one in self.observed(role) if one.again and all(is_amiss(one.check, each) for each in one.again)
        ]

    def place(self, nodes: Iterable[str], by_label: bool = True) -> Place:
        """Two ends, of which only one is at fault, share a label by chance."""
        names = sorted(set(nodes))
        surveyed = (
            {vantage.node for vantage in self.index.agents} | set(names) if self.index.agents else self.index.nodes
        )
        noun = "node" if len(surveyed) >= len(self.index.nodes) else "surveyed node"
        labels = exact_labels(names, (node for node in self.index.nodes.values() if node.name in surveyed))
        labels = labels if by_label else []
        where = tuple(map(refs.node, names))
        if labels and len(names) > 1:
            label = f"label/{labels[0]}"
            return Place(label, (label, *where), f"{listed(names)} (every {noun} with {labels[0]})")
        if labels:
            return Place(where[0], (f"label/{labels[0]}", *where), f"{names[0]} (the only {noun} with {labels[0]})")
        if len(names) == len(surveyed) > 1:
            return Place(EVERYWHERE, where, f"all {len(names)} {noun}s")
        return Place(",".join(where), where, listed(names))

    def clients(self, service: str, ports: Collection[int] = ()) -> list[Dependency]:
        """Who is known to call the Service. With `ports`, who is known to call one of those."""
        known = self.index.services.get(service)
        whole = not ports or not known or all(port.port in ports for port in known.ports if not port.skip)
        return [edge for edge in self.index.clients_of.get(service, ()) if whole or edge.port in ports]

    def ailing(self, pods: dict[str, str], nodes: Iterable[str]) -> dict[str, str]:
        """What is wrong with the CNI's or the Service proxy's own pods on these nodes, by pod."""
        known = (self.index.pods.get(pods.get(node, "")) for node in sorted(nodes))
        return {
            pod.ref: f"{pod.name} on {pod.node} is not well: {pod.trouble.diagnostic}"
            for pod in known
            if pod and pod.trouble
        }

    def is_essential(self, service: str) -> bool:
        return service == refs.API_SERVICE or bool(self.index.dns and service == self.index.dns.ref)

    def _hinted(self, component: Component) -> bool:
        return any(clue.points_at(component) for clue in self._clues_on.get(component.node, ()))


def listed(names: Iterable[str], most: int = 5) -> str:
    names = sorted(set(names))
    return ", ".join(names) if len(names) <= most + 1 else f"{', '.join(names[:most])} and {len(names) - most} more"


def finding_id(cause: Cause, key: str) -> str:
    return f"{cause}:{key}"


def explained(faults: Iterable[Fault]) -> list[Path]:
    return list(dict.fromkeys(path for fault in faults for path in fault.explains))


def calls_of(paths: Iterable[Path]) -> set[Call]:
    return {(path.check.service, path.check.source.node) for path in paths if path.check.service}


def victims_of(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(
        sorted(
            {path.check.service or refs.url(path.check.url) for path in paths if path.check.service or path.check.url}
        )
    )
