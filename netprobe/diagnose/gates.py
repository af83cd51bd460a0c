"""Gateways with something known behind them or before them: declared hops, or a virtual node that isn't well."""

from dataclasses import dataclass, field
from http import HTTPStatus

from netprobe.diagnose.case import Case
from netprobe.diagnose.leftovers import is_repeated
from netprobe.graph.paths import Path
from netprobe.model.inventory import Node
from netprobe.model.probe import Outcome, Result
from netprobe.model.snapshot import Role
from netprobe.model.target import Hop
from netprobe.model.url import parse_url

NEEDS_TOKEN = "which proves only that it is reachable; give it a valid tokenFile with --config"


@dataclass
class Gate:
    url: str
    paths: list[Path]
    hops: dict[Hop, Path | None] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)

    @property
    def failing_hops(self) -> list[Path]:
        return [path for path in self.hops.values() if path and is_repeated(path)]

    @property
    def erring(self) -> list[Path]:
        """The paths on which it answers with a server's error."""
        return [path for path in self.paths if is_repeated(path) and all(map(_is_server_error, path.failures))]

    @property
    def is_well(self) -> bool:
        return any(_is_success(result) for path in self.paths for result in path.results)

    @property
    def reported(self) -> int:
        """The server's error that a virtual kubelet says it gets, unless netprobe's own probes know better."""
        if self.is_well or any(not path.passes for path in self.paths):
            return 0
        statuses = (node.gateway.status for node in self.nodes if node.gateway)
        return next((status for status in statuses if status >= HTTPStatus.INTERNAL_SERVER_ERROR), 0)


def gates(case: Case) -> list[Gate]:
    found: dict[str, Gate] = {}

    def gate(url: str, key: str) -> Gate:
        paths = [path for path in case.paths if path.check.role is Role.TARGET]
        ours = [path for path in paths if path.check.url == url]
        ours = ours or [path for path in paths if path.check.probe.address == parse_url(url).address]
        return found.setdefault(key, Gate(ours[0].check.url if ours else url, ours))

    from_edge = {Hop(path.check.url, path.check.source.node): path for path in case.edge_paths}
    for chain in case.snapshot.chains:
        gate(chain.url, chain.url).hops |= {hop: from_edge.get(hop) for hop in chain.hops}
    for node in case.index.nodes.values():
        if node.gateway and (url := node.gateway.url):
            same = (key for key in found if parse_url(key).address == parse_url(url).address)
            gate(url, next(same, url)).nodes.append(node)
    return list(found.values())


def _is_server_error(result: Result) -> bool:
    return result.outcome is Outcome.STATUS and (result.status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR


def _is_success(result: Result) -> bool:
    """A redirect is to a login page, and a bare connection shows as little."""
    return result.ok and HTTPStatus.OK <= (result.status or 0) < HTTPStatus.MULTIPLE_CHOICES
