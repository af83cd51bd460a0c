"""What expectations add to a survey: dependencies, probes, and failures that are intended."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from netprobe.gate.ends import Receiver, Resolved, resolve
from netprobe.model import refs
from netprobe.model.gate import URL, Expectation, Gate
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Inventory, SourceKind
from netprobe.model.messages import Order
from netprobe.model.question import End, Question
from netprobe.model.snapshot import Check, Network, Role, Snapshot, Vantage
from netprobe.plan import checks
from netprobe.plan.measurements import ECHOES, echo_beside
from netprobe.plan.sweep import is_probed, to_service, to_target
from netprobe.routes.probes import Aim, aim_of

# Of one workload's nodes. Those that a selector of nodes matches are all probed from.
MOST_PER_WORKLOAD = 20
MOST_NODES_REACHED = 20
MOST_WITNESSES = 20
# A bound takes many probes, so few nodes send them, and slowly.
MOST_MEASURING, SPACING = 10, 0.05
TRIES_FOR_LATENCY, FEWEST_FOR_LOSS, MOST_FOR_LOSS = 5, 20, 100


def prepared(inventory: Inventory, gate: Gate) -> Inventory:
    """With a dependency for each must-reach, and a stand-in for a Service where pods are named directly.

    The stand-ins of an earlier gate stay, since observations may name them.
    """
    dependencies = tuple(edge for edge in inventory.dependencies if edge.seen_in.kind is not SourceKind.EXPECTATION)
    if not gate.expectations:
        return replace(inventory, dependencies=dependencies)
    index = Index(replace(inventory, services=tuple(one for one in inventory.services if not one.stands_for)))
    services, added = {one.ref: one for one in inventory.services}, dict[Dependency, None]()
    for resolved in (resolve(index, expectation) for expectation in gate.expectations):
        for one in resolved.receivers:
            if one.service and one.port and one.service.stands_for:
                ports = {port.key: port for port in services.get(one.service.ref, replace(one.service, ports=())).ports}
                services[one.service.ref] = replace(
                    one.service, ports=tuple((ports | {one.port.key: one.port}).values())
                )
        for sender, receiver in resolved.pairs() if resolved.expectation.reach else ():
            if sender.is_workload and (edge := receiver.call_from(sender).dependency):
                added[edge] = None
    return replace(inventory, services=tuple(services.values()), dependencies=(*dependencies, *added))


def namespaces_named(gate: Gate) -> tuple[str, ...]:
    found = []
    for one in gate.expectations:
        question = Question(End("", "", one.source.namespace), End(one.target.kind, one.target.name))
        found += [one.target.namespace, *question.likely_namespaces]
    return tuple(dict.fromkeys(filter(None, found)))


def nodes_needed(inventory: Inventory, gate: Gate) -> list[str]:
    """One for each end of each expectation, then a second, and so on, so that a small sample serves them all."""
    index = Index(inventory)
    rows = [[node.name for node in inventory.nodes if one.matches(node.labels)] for one in gate.origins.values()]
    for resolved in (resolve(index, expectation) for expectation in gate.expectations):
        workloads = [[one.node for one in sender.vantages] for sender in resolved.senders if sender.is_workload]
        rows += workloads or [[refs.short(sender.ref) for sender in resolved.senders]]
        rows += [[end.node for end in one.port.endpoints] for one in resolved.receivers if one.port]
        rows.append([one.node for one in resolved.receivers])
    return list(dict.fromkeys(name for column in zip_longest(*rows) for name in column if name))


def with_expected(index: Index, gate: Gate, planned: dict[Check, Order]) -> dict[Check, Order]:
    orders = dict(planned)
    for expectation in gate.expectations:
        for check, tries in _checks(index, resolve(index, expectation)):
            if check not in orders or orders[check].attempts < tries:
                orders[check] = Order(check.probe, tries, SPACING)
    return orders


def urls_to_try_here(gate: Gate) -> list[str]:
    return list(
        dict.fromkeys(one.target.name for one in gate.expectations if one.alive_here and one.target.kind == URL)
    )


def may_fail(snapshot: Snapshot, index: Index, resolved: list[Resolved]) -> Callable[[Check], bool]:
    """A probe may fail if it must, or if it was sent only to see whether what must not be reached is alive."""
    wanted, closed = set[tuple[Vantage, Aim]](), set[tuple[Vantage, Aim]]()
    for one in resolved:
        for sender, receiver in one.pairs():
            # An agent isn't the workload, so its failure is still news to whoever else calls that Service.
            if one.expectation.reach or not (sender.is_workload and index.clients_of.get(receiver.ref)):
                (wanted if one.expectation.reach else closed).update((each, receiver.aim) for each in sender.vantages)
    needed = {key for _, key in wanted} | {(refs.url(url), "") for url in snapshot.targets}

    def tells(check: Check) -> bool:
        key, service = aim_of(check), index.services.get(check.service)
        if (check.source, key) in closed:
            return (check.source, key) not in wanted
        is_added = (check.role is Role.TARGET and not check.probe.found) or bool(service and service.stands_for)
        return is_added and key not in needed

    return tells


def _checks(index: Index, resolved: Resolved) -> Iterator[tuple[Check, int]]:
    expectation = resolved.expectation
    sources = list(
        dict.fromkeys(
            vantage
            for sender in resolved.senders
            for vantage in list(filter(index.answers, sender.vantages))[:MOST_PER_WORKLOAD]
        )
    )
    nodes = [one for one in resolved.receivers if one.node and index.answers_on(one.node)]
    for turn, source in enumerate(sources):
        share = [
            nodes[(turn * MOST_NODES_REACHED + step) % len(nodes)]
            for step in range(min(len(nodes), MOST_NODES_REACHED))
        ]
        for receiver in (*share, *(one for one in resolved.receivers if not one.node)):
            found = _to(index, source, receiver, turn)
            yield from _measured(found, expectation) if turn < MOST_MEASURING else ((check, 1) for check in found)
    # Others show that a URL is alive, or that it is the sender that is at fault. For pods, a sweep has its follow-ups.
    others = [one for one in index.sources if one not in sources]
    others.sort(key=lambda one: one.network is not Network.HOST)
    for receiver in (one for one in resolved.receivers if one.url and not expectation.reach):
        yield from ((check, 1) for check in list(to_target(index, receiver.url, others))[:MOST_WITNESSES])


def _to(index: Index, source: Vantage, receiver: Receiver, turn: int) -> list[Check]:
    if receiver.url:
        return list(to_target(index, receiver.url, [source]))
    if receiver.service:
        port = receiver.port
        return (
            list(to_service(index, source, receiver.service, port, turn))
            if port and is_probed(receiver.service, port)
            else []
        )
    if receiver.node == source.node:
        return []
    return list(checks.to_agent(index, source, Vantage(receiver.node, Network.POD)))


def _measured(found: Iterable[Check], expectation: Expectation) -> Iterator[tuple[Check, int]]:
    """A Service is measured through its ClusterIP, as its clients use it."""
    found, loss = list(found), expectation.max_loss
    has_cluster_ip = any(check.role is Role.CLUSTER_IP for check in found)
    # Enough that a path which is at the bound loses two.
    tries = 0 if loss is None else min(max(math.ceil(2 / max(loss, 0.001)), FEWEST_FOR_LOSS), MOST_FOR_LOSS)
    for check in found:
        if not expectation.has_bound or (has_cluster_ip and check.role is Role.ENDPOINT):
            yield check, 1
        elif check.role is Role.POD_AGENT:
            yield check, TRIES_FOR_LATENCY
            yield echo_beside(check), max(math.ceil(tries / ECHOES), 1)
        else:
            yield check, max(tries, TRIES_FOR_LATENCY)
