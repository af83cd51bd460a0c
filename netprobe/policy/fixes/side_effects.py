"""What a fix lets through besides the calls that it is for. Policies can't always be written for one call alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

from netprobe.model import refs
from netprobe.model.flow import Answer, Flow, FlowEnd
from netprobe.model.inventory import Pod
from netprobe.policy.judge import Judge

MOST_CLIENTS, MOST_SERVERS, MOST_PORTS, MOST_NAMED = 60, 20, 4, 5
OTHER_PORTS = "other ports"


def side_effects(before: Judge, after: Judge, flows: list[Flow]) -> list[str]:
    """A sentence for each server that others can newly reach."""
    meant = {(_name(flow.client), _name(flow.server), flow.port) for flow in flows}
    opened: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for asked in {(_name(flow.client), _name(flow.server)): flow for flow in flows}.values():
        for flow, port in _nearby(before, asked):
            client, server = _name(flow.client), _name(flow.server)
            is_new = (client, server, flow.port) not in meant and client != server and before.judge(flow).ruling.denies
            if is_new and after.judge(flow).ruling.answer is Answer.ALLOW:
                opened[server, port][client] = None
    lines = [f"It also lets {_some(clients)} reach {server} on {port}." for (server, port), clients in opened.items()]
    return lines[:MOST_NAMED] + ["It lets more through than is listed here."] * bool(lines[MOST_NAMED:])


def _nearby(judge: Judge, flow: Flow) -> Iterator[tuple[Flow, str]]:
    """Other clients of the server, and other servers of the client. Every pair would cost too much."""
    homes = {end.pod.namespace for end in (flow.client, flow.server) if end.pod}
    workloads = {pod.workload: pod for pod in judge.inventory.pods if not pod.ending}
    others = [FlowEnd.of(pod) for pod in sorted(workloads.values(), key=lambda pod: pod.namespace not in homes)]
    pairs = [(client, flow.server) for client in (flow.client, *others[:MOST_CLIENTS], FlowEnd())]
    pairs += [(flow.client, server) for server in others[:MOST_SERVERS]]
    for client, server in pairs:
        for port, name in _ports(flow, server.pod).items():
            yield replace(flow, client=client, server=server, port=port, dialled_port=0, dialled_addresses=()), name


def _ports(flow: Flow, server: Pod | None) -> dict[int, str]:
    known = list(dict.fromkeys((flow.port, *(server.ports.values() if server else ()))))
    spare = next(port for port in count(1) if port not in known)
    return {port: f"port {port}" for port in known[:MOST_PORTS] if port} | {spare: OTHER_PORTS}


def _name(end: FlowEnd) -> str:
    if end.pod:
        return refs.short(end.pod.workload)
    return end.node or next(iter(end.addresses), "outside addresses")


def _some(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:MOST_NAMED]) + (" and others" if names[MOST_NAMED:] else "")
