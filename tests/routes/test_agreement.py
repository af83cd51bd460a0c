"""The map, `why`, the gate, `diff` and the pictures never disagree about a call, on any recording."""

import random
from dataclasses import replace
from itertools import product

import pytest

from netprobe.analysis import analyse
from netprobe.gate.changes import changes
from netprobe.model import refs
from netprobe.model.gate import Expectation, Gate
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Source, SourceKind
from netprobe.model.question import End, read_question
from netprobe.report.application.graph import application_of
from netprobe.routes.topology import topology
from netprobe.why.answer import answer_about
from netprobe.why.focus import focus_snapshot
from tests.reports.samples import NAMES, analysed

MADE_UP_CALLS = 3
# Each call takes several analyses, and a scenario fares much the same on another CNI.
ONE_OF_EACH_SCENARIO = sorted({name.partition("@")[0]: name for name in reversed(NAMES)}.values())
STOPPED = {"broken", "denied", "predicted"}


def calls_of(snapshot, seed):
    """The recording's own calls by name to Services, and a seeded few that no workload of it makes."""
    index = Index(snapshot.inventory)
    clients = sorted({pod.workload for pod in index.pods.values() if not pod.ending})
    ports = {
        service.ref: service.ports[0].port
        for service in index.services.values()
        if len({port.port for port in service.ports}) == 1 and not service.is_dns
    }
    known = {(call.client, call.server) for call in snapshot.inventory.dependencies if call.by_name}
    by_address = {(call.client, call.server) for call in snapshot.inventory.dependencies if not call.by_name}
    pairs = [(client, server) for client in clients for server in sorted(ports) if (client, server) not in by_address]
    chosen = {*random.Random(seed).sample(pairs, min(MADE_UP_CALLS, len(pairs))), *known.intersection(pairs)}
    return [(client, server, ports[server]) for client, server in sorted(chosen)]


def with_call(snapshot, client, server, port):
    """The call as a client's log would tell of it, in place of what else is known of it."""
    host = ".".join((*reversed(refs.split(server)), "svc"))
    others = (call for call in snapshot.inventory.dependencies if (call.client, call.server) != (client, server))
    call = Dependency(client, server, Source(SourceKind.LOG), port, host=host)
    return replace(snapshot, inventory=replace(snapshot.inventory, dependencies=(*others, call)))


def expecting(snapshot, client, server, port, reach):
    (client_namespace, client_name), (namespace, name) = refs.split(client), refs.split(server)
    ends = End("workload", client_name, client_namespace), End("service", name, namespace, str(port))
    gate = replace(snapshot.gate, expectations=(Expectation("the call", *ends, reach=reach),))
    return analyse(replace(snapshot, gate=gate)).report.gate.expectations[0]


@pytest.mark.parametrize("name", ONE_OF_EACH_SCENARIO)
def test_every_view_gives_a_call_the_same_state(name):
    recorded = analysed(name).snapshot
    for client, server, port in calls_of(recorded, name):
        snapshot, call = with_call(recorded, client, server, port), (client, server)
        analysis = analyse(snapshot)
        graph = topology(analysis)
        edge = graph.edges[call]
        is_stopped, works = edge["state"] in STOPPED, edge["state"] == "ok"

        answer = answer_about(
            *focus_snapshot(snapshot, read_question(client, f"{server}:{port}", "default")), is_replay=True
        )
        assert any(step.result == "failed" for step in answer.steps) == is_stopped, call
        assert answer.verdict == "broken" or not is_stopped, call
        assert answer.verdict != "healthy" or works, call

        # An expectation with no bound lets loss and delay by.
        is_only_lossy = {key.partition(":")[0] for key in edge["findings"]} in ({"packet-loss"}, {"slow-link"})
        must_reach = expecting(snapshot, client, server, port, reach=True)
        assert is_only_lossy or (must_reach.result == "failed") == is_stopped, call
        assert must_reach.result == "passed" or not works, call
        assert not works or expecting(snapshot, client, server, port, reach=False).result != "passed", call

        paths = {reach.to: reach for reach in analysis.report.paths}
        assert (server in paths and client in paths[server].open) == works, call
        assert (server in paths and client in paths[server].broken + paths[server].denied) == is_stopped, call

        on_the_map = application_of(analysis, graph).calls
        drawn = [each for each in on_the_map if client in each.caller.members and server in each.callee.members]
        assert any(each.status.fails for each in drawn) or not is_stopped, call


@pytest.mark.parametrize("name", NAMES)
def test_every_view_gives_a_call_to_a_target_the_same_state(name):
    """From each node's host, whose agent is the client itself."""
    snapshot = replace(analysed(name).snapshot, gate=Gate())
    hosts = {seen.check.source.node for seen in snapshot.observations if seen.check.source.network == "host"}
    graph = topology(analysed(name))
    for url, node in product(snapshot.targets, sorted(hosts)):
        answer = answer_about(*focus_snapshot(snapshot, read_question(f"node/{node}", url, "default")), is_replay=True)
        is_stopped = any(step.result == "failed" for step in answer.steps)
        gate = Gate((Expectation("the call", End("node", node), End("url", url)),))
        [checked] = analyse(replace(snapshot, gate=gate)).report.gate.expectations
        assert (checked.result == "failed") == is_stopped, (node, url)
        assert not is_stopped or graph.edges[f"node/{node}", f"url/{url}"]["state"] != "ok", (node, url)


def test_the_calls_cover_every_state():
    """Or the first property could hold for want of cases."""
    states = set()
    for name in ("healthy", "selector-typo", "worker-denied-by-mesh", "worker-not-meshed", "rollout"):
        recorded = analysed(name).snapshot
        for client, server, port in calls_of(recorded, name):
            states.add(topology(analyse(with_call(recorded, client, server, port))).edges[client, server]["state"])
    assert states == {*STOPPED, "ok", "untested"}


def test_diff_closes_a_call_whose_name_stops_resolving():
    closed = changes(analysed("healthy").report, analysed("dns-replica-deaf").report).closed
    assert ("service/shop/ledger", ("workload/shop/catalog",)) in [(turn.to, turn.sources) for turn in closed]
