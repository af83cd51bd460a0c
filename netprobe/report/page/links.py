"""What the page's script shows when a link is selected: its state, and as many of its probes as there is room for."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

import networkx as nx

from netprobe.graph.marks import MARK_RANKS, ProbeMark, marks_of
from netprobe.model.analysis import State
from netprobe.model.probe import Protocol
from netprobe.model.snapshot import Check, Network, Observation, Role
from netprobe.report.outline import STATE_WORDS
from netprobe.report.sketch.wires import Wire
from netprobe.report.text import printable

MOST_LETTERS = 300
SENDERS = {Network.POD: "pod on", Network.HOST: "host", Network.EDGE: "edge host"}
AIMS = {
    Role.POD_AGENT: "agent's pod",
    Role.HOST_AGENT: "host's agent",
    Role.GATEWAY: "pod gateway",
    Role.CLUSTER_IP: "ClusterIP",
    Role.ECHO: "train of datagrams",
    Role.FULL_SIZE: "full-size packets",
    Role.NODE_PORT: "NodePort",
    Role.LOOKUP: "look-up",
}


def link_data(graph: nx.DiGraph[str], wire: Wire, findings: Mapping[str, int], most_probes: int) -> dict[str, Any]:
    edges = [graph.edges[pair] for pair in wire.pairs]
    seen = chain.from_iterable(edge["observations"] for edge in edges)
    return {
        "kind": wire.kind,
        "state": wire.state,
        "words": words_for(wire.state, wire.has_failed),
        "paths": len(edges),
        "alike": wire.states.count(wire.state),
        "findings": [findings[key] for key in wire.findings if key in findings],
        "why": _cut(edges[0]["why"]),
        "checks": sum(len(edge["observations"]) for edge in edges),
        "probes": list(map(_probe, islice(seen, most_probes))),
    }


def words_for(state: State, has_failed: bool) -> str:
    if has_failed and state in (State.OK, State.UNTESTED):
        return "some probes failed"
    return "not tested" if state is State.UNTESTED else STATE_WORDS[state]


def latency(graph: nx.DiGraph[str], wire: Wire) -> float | None:
    """None where a fault loses probes: the time of those that took another way would hide that."""
    edges = [graph.edges[pair] for pair, state in zip(wire.pairs, wire.states, strict=True) if state is wire.state]
    times = [edge["ms"] for edge in edges if "ms" in edge and (wire.state is State.UNTESTED or not edge["failed"])]
    return float(statistics.median(times)) if times else None


def milliseconds(time: float) -> str:
    return "<0.01" if time < 0.005 else f"{time:.{2 if time < 1 else 1 if time < 10 else 0}f}"


def _probe(seen: Observation) -> list[object]:
    """From, to, what it is, its mark, and what came of it."""
    check, marks = seen.check, marks_of(seen)
    mark = min(marks, key=MARK_RANKS.__getitem__)
    result, sent = seen.results[marks.index(mark)], len(marks) - marks.count(ProbeMark.NOT_SENT)
    times = [one.round_trip_ms for one in seen.results if one.round_trip_ms is not None]
    losses = [one.loss for one in seen.results if one.loss is not None]
    parts = [f"{result.outcome} {marks.count(mark)}/{sent}" if sent else result.outcome]
    parts += [f"{milliseconds(statistics.median(times))} ms"] if times else []
    parts += [f"{statistics.mean(losses):.0%} lost"] if any(losses) else []
    parts += [result.detail] * (bool(result.detail) and not result.ok)
    parts += ["a wrong answer"] * (check.role is Role.LOOKUP and result.ok and mark is ProbeMark.FAILED)
    aim = AIMS.get(check.role, str(check.role)) + (f" on {check.node}" if check.node else "")
    sender = f"{SENDERS[check.source.network]} {check.source.node}"
    return [_cut(sender), _cut(_address(check)), _cut(aim), mark, _cut(", ".join(parts))]


def _address(check: Check) -> str:
    probe = check.probe
    return check.url or f"{probe.protocol}://{probe.address}" + (
        f"/{probe.subject}" if probe.protocol is Protocol.DNS else ""
    )


def _cut(text: str) -> str:
    return printable(text if len(text) <= MOST_LETTERS else f"{text[:MOST_LETTERS]}…")
