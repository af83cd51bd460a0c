"""Ports that fail across nodes while others pass."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose import evidence, quality, whereabouts
from netprobe.diagnose.blame import blamed_nodes
from netprobe.diagnose.case import Case, Draft, calls_of, explained, finding_id, listed, victims_of
from netprobe.diagnose.naming import alternatives
from netprobe.diagnose.proxy import RULES
from netprobe.graph.components import FIRST_HIGH_PORT, LOW_PORTS, Part
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role


def drafts(case: Case) -> Iterator[Draft]:
    if not (faults := case.faults_of(Part.PORT)):
        return
    paths, ports = explained(faults), {fault.component.what for fault in faults}
    direct = [path for path in paths if path.check.role is Role.ENDPOINT]
    nodes = {
        node
        for port in ports
        for node in blamed_nodes([one for one in faults if one.component.what == port], case.index)[0]
    }
    place, services = case.place(nodes), sorted({path.check.service for path in direct})
    numbers, hosts = sorted({path.check.probe.port for path in direct}), {path.check.probe.host for path in direct}
    host, start = shlex.quote(min(hosts)), min(nodes)
    is_range = LOW_PORTS in ports and len(numbers) > 1
    # The rule may name a range or a protocol, and not the port.
    commands = [case.commands.on_node(start, f"{RULES} | grep -i -e dport -e drop -e reject | grep -v KUBE-")]
    names = {f"{path.check.probe.port}/{path.check.service_port.partition('/')[2].lower()}" for path in direct}
    subject = f"Ports {listed(names)} are" if len(names) > 1 else f"Port {min(names)} is"
    summary = f"{subject} blocked in traffic to or from {place.text}, while other ports pass."
    if all(name.endswith("/udp") for name in names) and nodes <= quality.without_udp(case):
        summary += " netprobe's own UDP echoes fail too, so suspect a rule on all UDP."
    elif is_range:
        summary += f" No port below {FIRST_HIGH_PORT} that was tried passes: suspect a rule that admits only high ones."
    elif len(hosts) == 1 and not _reach(case, hosts, nodes):
        summary += f" Only {min(hosts)} has that port, so it may be the address that is blocked."
        commands.append(case.commands.on_node(start, f"ip route get {host}; {RULES} | grep -wF {host}"))
    others, packets = case.passing(Role.POD_AGENT, network=Network.POD, touching=nodes), whereabouts.of(case, paths)
    # Firewalls close hosts' own ports on purpose all the time.
    on_hosts = all(path.check.probe.host in case.index.node_at for path in direct)
    matters = not on_hosts or any(case.clients(service) for service in services)
    finding = Finding(
        finding_id(Cause.PORT_FILTERED, place.key),
        Cause.PORT_FILTERED,
        Severity.ERROR if matters else Severity.WARNING,
        Basis.OBSERVED,
        (*place.where, *services),
        summary + packets.verdict,
        (*packets.lines, *evidence.fails(paths), *evidence.works(others, nodes)),
        (*evidence.given(others, "the overlay and forwarding, which carry other ports"), *packets.ruled_out),
        alternatives(faults, Cause.PORT_FILTERED),
        victims_of(paths),
        tuple(packets.next or commands),
    )
    yield Draft(finding, calls_of(paths))


def _reach(case: Case, hosts: set[str], nodes: set[str]) -> bool:
    return any(
        path.check.probe.host in hosts and path.check.source.node in nodes for path in case.passing(Role.ENDPOINT)
    )
