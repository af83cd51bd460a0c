"""Joins the clients' egress and the servers' ingress, for one server at a time."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.model.network_policy import Direction
from netprobe.policy.matrix.outcomes import Passage
from netprobe.policy.matrix.roster import Group, Roster, first_of, members
from netprobe.policy.matrix.sides import Side
from netprobe.policy.network import NetworkJudge


class Pairs:
    def __init__(self, judge: NetworkJudge, roster: Roster, with_ipv6: bool) -> None:
        self.egress = Side(Direction.EGRESS, judge, roster, with_ipv6)
        self.ingress = Side(Direction.INGRESS, judge, roster, with_ipv6)
        # Egress is known by client, and wanted by server. Each client treats most servers alike, so only the others
        # are turned around.
        self._usual: dict[Passage, Group] = defaultdict(int)
        exceptions: dict[tuple[Passage, Group], Group] = defaultdict(int)
        for view in dict.fromkeys(self.egress.view_of.values()):
            usual, *others = sorted(view.passages.items(), key=lambda entry: -entry[1].bit_count())
            self._usual[usual[0]] |= view.holders
            for entry in others:
                exceptions[entry] |= view.holders
        self._exceptions: dict[int, dict[Passage, Group]] = defaultdict(dict)
        self._excepted: dict[int, Group] = defaultdict(int)
        numbers = range(roster.everyone.bit_length())
        for (passage, servers), clients in exceptions.items():
            for server in members(servers, numbers):
                self._exceptions[server][passage] = self._exceptions[server].get(passage, 0) | clients
                self._excepted[server] |= clients

    def egress_to(self, server: int, clients: Group) -> Iterator[tuple[Group, Passage]]:
        """Group some clients by what their own policies make of their calls to one server."""
        while clients:
            passages = self.egress.view_of[first_of(clients)].passages
            passage = next(passage for passage, servers in passages.items() if servers >> server & 1)
            alike = self._usual[passage] & ~self._excepted[server] | self._exceptions[server].get(passage, 0)
            yield clients & alike, passage
            clients &= ~alike
