"""Who may reach whom. Text and JSON are made one workload at a time, since they can run to gigabytes."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from netprobe.model import refs
from netprobe.model.flow import Answer, Ruling, Stage
from netprobe.model.network_policy import Direction
from netprobe.policy.matrix import Matrix
from netprobe.policy.matrix.address_ranges import ANY_ADDRESS, as_cidrs
from netprobe.policy.matrix.outcomes import Outcome
from netprobe.policy.matrix.port_sets import PortSet, by_protocol
from netprobe.policy.matrix.roster import Group, first_of, members
from netprobe.report.markdown_text import MOST_ROWS, table
from netprobe.report.text import port_ranges, printable, some_of

FROM, UNKNOWN_FROM = "from", "unknown from"
MESH_LABELS = {Answer.ALLOW: "mesh admits", Answer.DENY: "mesh denies", Answer.UNKNOWN: "mesh unknown"}


class _Row(NamedTuple):
    label: str
    peers: list[str]
    ports: str
    why: str


def as_text(matrix: Matrix) -> Iterator[str]:
    """List each workload's peers, with those that are treated alike on one line, so that runs can be diffed."""
    names = [printable(refs.short(ref)) for ref in matrix.workloads]
    for number in members(matrix.present, range(len(names))):
        lines = [names[number]]
        for label, peers, ports, why in _rows(matrix, number, names):
            lines.append(
                f"  {label:14}{', '.join(peers)}" + (ports and f": {ports}") + (why and f" ({printable(why)})")
            )
        yield "\n".join(lines) + "\n"


def as_markdown(matrix: Matrix) -> str:
    names = [refs.short(ref) for ref in matrix.workloads]
    rows = (
        (names[number], row.label, some_of(row.peers), row.ports, row.why)
        for number in members(matrix.present, range(len(names)))
        for row in _rows(matrix, number, names)
    )
    shown = list(islice(rows, MOST_ROWS))
    rest = "\n\nThere are more rows, which `--format text` lists." if next(rows, None) else ""
    return table(("Workload", "Direction", "Peers", "Ports", "Why"), shown) + rest


def _rows(matrix: Matrix, workload: int, names: list[str]) -> Iterator[_Row]:
    inside: dict[tuple[str, str, str], Group] = {}
    outside: dict[tuple[str, str, str], list[str]] = {}

    def add(key: tuple[str, str, str], peer: Group | str) -> None:
        inside[key] = inside.get(key, 0) | (0 if isinstance(peer, str) else peer)
        if isinstance(peer, str):
            outside.setdefault(key, []).append(refs.short(peer))

    clients = sorted(matrix.clients_of(workload), key=lambda part: first_of(part[0]))
    peers: list[tuple[str, Group | str, Outcome]] = [(FROM, group, outcome) for group, outcome in clients]
    for label, direction in (("to", Direction.EGRESS), (FROM, Direction.INGRESS)):
        peers += [(label, cidr, outcome) for cidr, outcome in as_cidrs(matrix.outside(workload, direction))]
    for label, peer, outcome in peers:
        if outcome.allowed:
            add((label, _ports(outcome.allowed), ""), peer)
    for label, peer, outcome in peers:
        if outcome.doubt:
            add((f"unknown {label}", _ports(outcome.unknown), outcome.doubt.why), peer)
    reaches = matrix.mesh_clients_of(workload)
    for group, port, ruling, stage in sorted(
        reaches, key=lambda each: (each.port, not each.clients, first_of(each.clients))
    ):
        speaks_for_itself = ruling.answer is Answer.ALLOW or (ruling.denies and stage is Stage.MESH)
        why = ", ".join(ruling.by[:1]) if speaks_for_itself else ruling.why
        add((MESH_LABELS[ruling.answer], f"TCP {port}", why), group or ANY_ADDRESS)
    if not any(label in (FROM, UNKNOWN_FROM) for label, _, _ in inside):
        yield _Row(FROM, ["no one else"], "", "")
    for key, group in inside.items():
        is_everyone = group.bit_count() == matrix.present.bit_count() - 1 > 1
        workloads = ["every other workload"] if is_everyone else members(group, names)
        yield _Row(key[0], [*workloads, *outside.get(key, ())], key[1], key[2])


@lru_cache(maxsize=4096)
def _ports(ports: PortSet) -> str:
    return port_ranges(by_protocol(ports))


def as_json(matrix: Matrix, before: dict[str, object], after: dict[str, object]) -> Iterator[str]:
    """Write one object, with a line for each pair. `before` and `after` are its other keys."""
    entries = _Entries(matrix)
    yield json.dumps(before, indent=2).removesuffix("\n}")
    for key, of_workload in (("allowed", entries.allowed), ("unknown", entries.unknown), ("mesh", entries.mesh)):
        yield f',\n  "{key}": ['
        separator = "\n"
        for piece in chain.from_iterable(map(of_workload, members(matrix.present, range(len(matrix.workloads))))):
            yield separator + piece
            separator = ",\n"
        yield "]" if separator == "\n" else "\n  ]"
    yield ","
    # With no encoder in C for indented text, this comes in many small pieces.
    yield from _without_opening(json.JSONEncoder(indent=2).iterencode(after))
    yield "\n"


def _without_opening(pieces: Iterator[str]) -> Iterator[str]:
    yield next(pieces).removeprefix("{")
    yield from pieces


class _Entries:
    """Encoding each of millions of pairs would take minutes. Those of a group differ only in `from`."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._openings = [_opening(ref) for ref in matrix.workloads]
        self._identities: list[str] = []

    def allowed(self, workload: int) -> Iterator[str]:
        for openings, target, outcome in self._outcomes(workload, lambda outcome: outcome.allowed):
            yield _lines(openings, _rest({"to": target, "ports": by_protocol(outcome.allowed)}))

    def unknown(self, workload: int) -> Iterator[str]:
        for openings, target, outcome in self._outcomes(workload, lambda outcome: outcome.unknown):
            ports = by_protocol(outcome.unknown)
            yield _lines(openings, _rest({"to": target, "ports": ports, **_reason(outcome.doubt)}))

    def mesh(self, workload: int) -> Iterator[str]:
        target = self._matrix.workloads[workload]
        for clients, port, ruling, _ in self._matrix.mesh_clients_of(workload):
            rest = _rest({"to": target, "port": port, "answer": ruling.answer, **_reason(ruling)})
            if not clients:
                yield _opening(ANY_ADDRESS) + rest
                continue
            self._identities = self._identities or [json.dumps(name)[1:-1] for name in self._matrix.identities]
            openings, identity = members(clients, self._openings), self._identities[first_of(clients)]
            # The ruling was worded for the first client, and each of the others has an identity of its own.
            if identity and identity in rest:
                start, _, end = rest.partition(identity)
                named = zip(openings, members(clients, self._identities), strict=True)
                yield ",\n".join([f"{opening}{start}{own}{end}" for opening, own in named])
            else:
                yield _lines(openings, rest)

    def _outcomes(
        self, workload: int, ports_of: Callable[[Outcome], PortSet]
    ) -> Iterator[tuple[list[str], str, Outcome]]:
        matrix, ref = self._matrix, self._matrix.workloads[workload]
        for clients, outcome in matrix.clients_of(workload):
            if ports_of(outcome):
                yield members(clients, self._openings), ref, outcome
        for direction in (Direction.EGRESS, Direction.INGRESS):
            for cidr, outcome in as_cidrs(matrix.outside(workload, direction)):
                source, target = (ref, cidr) if direction is Direction.EGRESS else (cidr, ref)
                if ports_of(outcome):
                    yield [_opening(source)], target, outcome


def _reason(ruling: Ruling | None) -> dict[str, object]:
    return {"by": ruling.by, "why": ruling.why} if ruling else {}


def _opening(source: str) -> str:
    return f'    {{"from": {json.dumps(source)}, '


def _rest(fields: dict[str, object]) -> str:
    return json.dumps(fields).removeprefix("{")


def _lines(openings: list[str], rest: str) -> str:
    return f"{rest},\n".join(openings) + rest
