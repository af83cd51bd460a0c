"""Compares two matrices: which pairs and ports the policies have opened, and which they have closed."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from netprobe.model.call_changes import PairChange, PairChanges
from netprobe.model.flow import Answer
from netprobe.model.inventory import Inventory
from netprobe.model.network_policy import Direction
from netprobe.policy.matrix import Matrix
from netprobe.policy.matrix.address_ranges import Ranges, as_cidrs, names_ipv6, side_by_side
from netprobe.policy.matrix.mesh import MeshReach
from netprobe.policy.matrix.outcomes import CLOSED, Outcome
from netprobe.policy.matrix.port_sets import PortSet, by_protocol, merged, position_of, without
from netprobe.policy.matrix.roster import Group, members, overlay


class _Shift(NamedTuple):
    is_opening: bool
    is_certain: bool
    ports: PortSet


def matrices(old: Inventory, new: Inventory) -> tuple[Matrix, Matrix]:
    workloads = sorted({pod.workload for pod in (*old.pods, *new.pods)})
    with_ipv6 = names_ipv6(old.rules) or names_ipv6(new.rules)
    return Matrix(old, workloads, with_ipv6), Matrix(new, workloads, with_ipv6)


def pair_changes(old: Matrix, new: Matrix) -> PairChanges:
    """A workload that only one has is taken to reach nothing in the other. Pairs that change alike share an entry."""
    names = new.workloads
    inside: dict[tuple[_Shift, Group], Group] = defaultdict(int)
    outside: dict[tuple[_Shift, Direction, tuple[str, ...]], Group] = defaultdict(int)
    for server in range(len(names)):
        for shift, clients in _shifts_of_clients(old, new, server).items():
            inside[shift, clients] |= 1 << server
        for direction in Direction:
            for shift, cidrs in _shifts_outside(old, new, server, direction).items():
                outside[shift, direction, tuple(cidrs)] |= 1 << server
    found = []
    for shift, clients, servers in _joined(inside):
        pairs = clients.bit_count() * servers.bit_count() - (clients & servers).bit_count()
        found.append((shift, tuple(members(clients, names)), tuple(members(servers, names)), pairs))
    for (shift, direction, ranges), group in outside.items():
        workloads = tuple(members(group, names))
        sources, targets = (workloads, ranges) if direction is Direction.EGRESS else (ranges, workloads)
        found.append((shift, sources, targets, len(sources) * len(targets)))
    entries: dict[bool, list[PairChange]] = {True: [], False: []}
    for shift, sources, targets, pairs in sorted(
        found, key=lambda entry: (not entry[0].is_certain, entry[2], entry[1])
    ):
        ports = by_protocol(shift.ports)
        entries[shift.is_opening].append(
            {"from": sources, "to": targets, "ports": ports, "certain": shift.is_certain, "pairs": pairs}
        )
    return PairChanges(opened=tuple(entries[True]), closed=tuple(entries[False]))


def _joined(inside: dict[tuple[_Shift, Group], Group]) -> Iterator[tuple[_Shift, Group, Group]]:
    """Where all of a group may now reach each other, each server's clients differ only in leaving itself out."""
    mutual: dict[tuple[_Shift, Group], Group] = defaultdict(int)
    for (shift, clients), servers in inside.items():
        if servers.bit_count() == 1:
            mutual[shift, clients | servers] |= servers
        else:
            yield shift, clients, servers
    for (shift, clients), servers in mutual.items():
        yield shift, clients & ~servers if servers.bit_count() == 1 else clients, servers


def _shifts_of_clients(old: Matrix, new: Matrix, server: int) -> dict[_Shift, Group]:
    found: dict[_Shift, Group] = defaultdict(int)
    before = [*_past_the_mesh(old, server), (new.present & ~old.present & ~(1 << server), CLOSED)]
    for clients, was, now in overlay(before, _past_the_mesh(new, server)):
        for shift in _shifts(was, now or CLOSED):
            found[shift] |= clients
    return found


def _past_the_mesh(matrix: Matrix, server: int) -> list[tuple[Group, Outcome]]:
    parts = matrix.clients_of(server)
    answers: dict[int, dict[Answer, Group]] = defaultdict(lambda: defaultdict(int))
    for reach in matrix.mesh_clients_of(server):
        answers[reach.port][reach.ruling.answer] |= reach.clients
    for port, groups in answers.items():
        layer = [(clients, answer) for answer, clients in groups.items()]
        parts = [(clients, _with_answer(outcome, port, answer)) for clients, outcome, answer in overlay(parts, layer)]
    return parts


@lru_cache(maxsize=4096)
def _with_answer(outcome: Outcome, port: int, answer: Answer | None) -> Outcome:
    if answer is None:
        return outcome
    own = ((position_of("TCP", port),) * 2,)
    allowed, unknown = without(outcome.allowed, own), without(outcome.unknown, own)
    return Outcome(
        merged(allowed + own) if answer is Answer.ALLOW else allowed,
        merged(unknown + own) if answer is Answer.UNKNOWN else unknown,
    )


def _shifts_outside(old: Matrix, new: Matrix, workload: int, direction: Direction) -> dict[_Shift, list[str]]:
    before, after = _outside(old, workload, direction), _outside(new, workload, direction)
    found: dict[_Shift, list[str]] = defaultdict(list)
    if before == after:
        return found
    ranges = side_by_side(before, after)
    for shift in dict.fromkeys(shift for _, both in ranges for shift in _shifts(*both)):
        marked = [(start, shift in _shifts(*both)) for start, both in ranges]
        found[shift] = [cidr for cidr, has_shifted in as_cidrs(marked) if has_shifted]
    return found


def _outside(matrix: Matrix, workload: int, direction: Direction) -> Ranges[Outcome]:
    ranges = matrix.outside(workload, direction) or [((4, 0), CLOSED)]
    refusals: list[MeshReach] = []
    if direction is Direction.INGRESS:
        refusals = [reach for reach in matrix.mesh_clients_of(workload) if not reach.clients and reach.ruling.denies]
    for refusal in refusals:
        ranges = [(start, _with_answer(outcome, refusal.port, Answer.DENY)) for start, outcome in ranges]
    return ranges


@lru_cache(maxsize=16384)
def _shifts(was: Outcome, now: Outcome) -> tuple[_Shift, ...]:
    """A port that comes into doubt, or out of it, may have changed."""
    found = []
    for is_opening, less, more in ((True, was, now), (False, now, was)):
        possible = merged(less.allowed + less.unknown)
        surely_less, surely_more = without(less.allowed, less.unknown), without(more.allowed, more.unknown)
        certain = without(surely_more, possible)
        perhaps = merged(without(merged(more.allowed + more.unknown), possible) + without(surely_more, surely_less))
        found += [_Shift(is_opening, True, certain), _Shift(is_opening, False, without(perhaps, certain))]
    return tuple(shift for shift in found if shift.ports)
