"""What a fix lets through besides the calls that it is for. Policies can't always be written for one call alone."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from netprobe.model.flow import Answer, Flow, FlowEnd
from netprobe.model.inventory import Pod
from netprobe.policy.fixes.network import is_to_cluster_dns
from netprobe.policy.fixes.wording import MOST_NAMED, full_name, some
from netprobe.policy.judge import Judge

MOST_CALLS, MOST_CLIENTS, MOST_SERVERS, MOST_PORTS = 20, 60, 20, 4
OTHER_PORTS = "other ports"


def side_effects(before: Judge, after: Judge, flows: list[Flow]) -> list[str]:
    """A sentence for each server that others can newly reach. DNS is opened to all on purpose."""
    meant = {(full_name(flow.client), full_name(flow.server), flow.port) for flow in flows}
    dns = {(full_name(flow.server), flow.port) for flow in flows if is_to_cluster_dns(before, flow)}
    others = (flow for flow in flows if (full_name(flow.server), flow.port) not in dns)
    calls = list({(full_name(flow.client), full_name(flow.server)): flow for flow in others}.values())
    opened: dict[tuple[str, str], list[str]] = defaultdict(list)
    for asked in calls[:MOST_CALLS]:
        for flow, port in _nearby(before, asked):
            client, server = full_name(flow.client), full_name(flow.server)
            if (client, server, flow.port) in meant or (server, flow.port) in dns or client == server:
                continue
            if before.judge(flow).ruling.denies and after.judge(flow).ruling.answer is Answer.ALLOW:
                opened[server, port].append(client)
    lines = [f"It also lets {some(clients)} reach {server} on {port}." for (server, port), clients in opened.items()]
    if lines[MOST_NAMED:]:
        return [*lines[:MOST_NAMED], "It lets more through than is listed here."]
    if calls[MOST_CALLS:]:
        lines.append(f"It allows all {len(calls)} calls. What else it lets through was checked around {MOST_CALLS}.")
    return lines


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
