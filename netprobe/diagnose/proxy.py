"""Faults that a node has in calling out: to ClusterIPs, or to the API server."""

import shlex
from collections.abc import Iterable, Iterator

from netprobe.diagnose import evidence, whereabouts
from netprobe.diagnose.case import Case, Draft, calls_of, explained, finding_id, listed, victims_of
from netprobe.diagnose.naming import alternatives
from netprobe.graph.components import Part
from netprobe.graph.localise import Fault
from netprobe.graph.paths import Path
from netprobe.model import addresses, refs
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role

BRIDGE_NETFILTER = "net/bridge/bridge-nf-call-iptables"
RULES = "{ sudo nft list ruleset; sudo iptables-save; }"


def drafts(case: Case) -> Iterator[Draft]:
    proxies = case.faults_of(Part.PROXY)
    bridged = {fault.component.node for fault in proxies} - {
        fault.component.node for fault in proxies if not _is_bridged(case, fault)
    }
    if faults := [fault for fault in proxies if fault.component.node in bridged]:
        yield _bridge(case, faults)
    if faults := [fault for fault in proxies if fault.component.node not in bridged]:
        yield _service_proxy(case, faults)
    if faults := case.faults_of(Part.API_PATH):
        yield api_server(case, faults)


def proxy_health(case: Case, nodes: Iterable[str]) -> list[str]:
    """kube-proxy fails its own health check once a change has waited too long to be applied."""
    states = {node: facts.proxy_health for node in sorted(nodes) if (facts := case.index.facts(node, Network.HOST))}
    return [
        f"kube-proxy on {node} has stopped syncing: its health check gives {'HTTP ' * state.isdecimal()}{state}"
        for node, state in states.items()
        if state not in ("", "200")
    ][:2] or _absent_proxies(case, states)


def _absent_proxies(case: Case, states: dict[str, str]) -> list[str]:
    elsewhere = any(agent.facts and agent.facts.proxy_health == "200" for agent in case.index.agents.values())
    absent = [node for node, state in states.items() if not state]
    return [f"no kube-proxy answers on {listed(absent)}, as it does on other nodes"] if absent and elsewhere else []


def _who(paths: list[Path], place: str) -> str:
    networks = {path.check.source.network for path in paths}
    return f"Pods on {place}" if Network.POD in networks else f"Host-network programs on {place}"


def _service_proxy(case: Case, faults: list[Fault]) -> Draft:
    everything = explained(faults)
    paths = [path for path in everything if path.check.role is Role.CLUSTER_IP]
    nodes, services = {fault.component.node for fault in faults}, {path.check.service for path in paths}
    place, first = case.place(nodes), paths[0].check
    senders = {(path.check.source, path.check.service) for path in paths}
    direct = [path for path in case.passing(Role.ENDPOINT) if (path.check.source, path.check.service) in senders]
    elsewhere = [path for path in case.passing(Role.CLUSTER_IP) if path.check.service in services]
    sometimes = "sometimes " if all(fault.loss is not None for fault in faults) else ""
    ailing = case.ailing(case.index.inventory.platform.proxy_pods, nodes)
    pattern = f"-F -B2 -A2 {shlex.quote(first.probe.host)}"
    finding = Finding(
        finding_id(Cause.SERVICE_PROXY_BROKEN, place.key),
        Cause.SERVICE_PROXY_BROKEN,
        Severity.ERROR,
        Basis.OBSERVED,
        (*place.where, *(services if len(services) == 1 else ())),
        f"{_who(paths, place.text)} {sometimes}{evidence.verb(paths)} {evidence.receivers(paths)}"
        + (", although the endpoints answer directly." if direct else "."),
        (
            *evidence.found(*ailing.values())[:2],
            *evidence.found(*proxy_health(case, nodes)),
            *evidence.fails(paths),
            *evidence.works(direct, most=1),
            *evidence.works(elsewhere),
        ),
        ("the endpoints and the way to them", "DNS, since the probes use addresses") if direct else (),
        alternatives(faults, Cause.SERVICE_PROXY_BROKEN),
        victims_of(everything),
        (
            *case.commands.proxy_logs(first.source.node),
            case.commands.on_node(first.source.node, f"{RULES} | grep {pattern}"),
        ),
    )
    return Draft(finding, calls_of(paths), replaces=set(ailing))


def _is_bridged(case: Case, fault: Fault) -> bool:
    """Whether only ClusterIPs with a backend on the client's own bridge fail, on a node that filters no bridge."""
    node = fault.component.node
    facts = case.index.facts(node, Network.HOST)
    if not facts or not facts.sysctls or facts.sysctls.get(BRIDGE_NETFILTER) == "1":
        return False
    return bool(case.index.gateway(node, fault.component.family)) and all(
        check.source.network is Network.POD
        and any(
            endpoint.node == node and endpoint.address not in case.index.node_at
            for endpoint in case.index.backends(
                check.service, check.service_port, node, addresses.family(check.probe.host)
            )
        )
        for check in (path.check for path in fault.explains)
        if check.role is Role.CLUSTER_IP
    )


def _bridge(case: Case, faults: list[Fault]) -> Draft:
    paths, nodes = explained(faults), {fault.component.node for fault in faults}
    place = case.place(nodes)
    others = [path for path in case.passing(Role.CLUSTER_IP, network=Network.POD) if path.check.source.node in nodes]
    finding = Finding(
        finding_id(Cause.BRIDGE_NETFILTER_OFF, place.key),
        Cause.BRIDGE_NETFILTER_OFF,
        Severity.ERROR,
        Basis.OBSERVED,
        place.where,
        f"Pods on {place.text} can't use a ClusterIP that leads to their own node, as bridged replies skip the "
        "Service proxy's rules.",
        (
            *evidence.found(*(_bridge_setting(case, node) for node in sorted(nodes)[:3])),
            *evidence.fails(paths),
            *evidence.works(others),
        ),
        ("the Service proxy, whose other ClusterIPs work",) if others else (),
        explains=victims_of(paths),
        next=(
            case.commands.on_node(
                min(nodes), "sudo modprobe br_netfilter; sudo sysctl -w net.bridge.bridge-nf-call-iptables=1"
            ),
        ),
    )
    return Draft(finding, calls_of(paths))


def _bridge_setting(case: Case, node: str) -> str:
    facts = case.index.facts(node, Network.HOST)
    value = facts.sysctls.get(BRIDGE_NETFILTER) if facts else None
    return f"net.bridge.bridge-nf-call-iptables={value} on {node}" if value else f"br_netfilter isn't loaded on {node}"


def api_server(case: Case, faults: list[Fault]) -> Draft:
    paths = explained(faults)
    direct = [path for path in paths if path.check.role is Role.ENDPOINT]
    nodes = {path.check.source.node for path in direct}
    place, first = case.place(nodes), direct[0].check
    host = shlex.quote(first.probe.host)
    passing = [path for path in case.passing(Role.ENDPOINT) if path.check.service == refs.API_SERVICE]
    hosts = any(path.check.source.network is Network.HOST and path.check.source.node in nodes for path in passing)
    pods_only = all(path.check.source.network is Network.POD for path in direct)
    finding = Finding(
        finding_id(Cause.APISERVER_UNREACHABLE, place.key),
        Cause.APISERVER_UNREACHABLE,
        Severity.ERROR,
        Basis.OBSERVED,
        place.where,
        f"{_who(direct, place.text)} {evidence.verb(direct)} the API server's own address "
        f"{listed(path.check.probe.address for path in direct)}"
        + (", although their hosts reach it." if hosts and pods_only else "."),
        (*evidence.fails(paths), *whereabouts.of(case, paths).lines, *evidence.works(passing)),
        (
            "the Service proxy, since the endpoint fails by its own address",
            *evidence.given(passing, "the API server itself, which answers others"),
            *evidence.given(case.passing(Role.POD_AGENT, network=Network.POD, touching=nodes), "the overlay"),
        ),
        alternatives(faults, Cause.APISERVER_UNREACHABLE),
        victims_of(paths),
        (
            case.commands.on_node(
                first.source.node,
                f"ip route get {host}; {RULES} | grep -iF -e {host} -e {first.probe.port} -e masquerade",
            ),
        ),
    )
    return Draft(finding, calls_of(paths))
