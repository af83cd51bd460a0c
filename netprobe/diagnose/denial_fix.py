"""The fix for a group of denials, with what it can't know."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.diagnose.case import Case
from netprobe.diagnose.denials import Denial
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.flow import Flow, Stage
from netprobe.model.inventory import Dependency
from netprobe.policy.fixes import write_fix
from netprobe.policy.flows import likely_ports, lookups_of


def fix_for(case: Case, denials: list[Denial]) -> str:
    shut_in = [denial for denial in denials if denial.stage is Stage.EGRESS]
    flows = [*(denial.flow for denial in denials), *_unproven_lookups(case, shut_in)]
    caveats = list(_calls_left_out(case, shut_in))
    for call in dict.fromkeys(denial.call for denial in denials):
        on_each_port = _on_each_port(case, call)
        if len(on_each_port) > 1:
            flows += [flow for denied in on_each_port.values() for flow in denied]
            caveats.append(
                f"Nothing shows which port of {refs.short(call.server)} {refs.short(call.client)} calls,"
                f" so this opens each: {', '.join(on_each_port)}. Remove those that it doesn't need."
            )
    return write_fix(case.policies.agents.judge, flows, dict.fromkeys(caveats))


def _on_each_port(case: Case, call: Dependency) -> dict[str, list[Flow]]:
    """Map each port that the call may mean to its denied flows.

    A call whose port is in doubt counts as allowed once any port is, so a fix for the wrong one would hide the fault.
    """
    service = case.index.services.get(call.server)
    ports = likely_ports(case.index, service, call) if service else []
    if len(ports) < 2:
        return {}
    found = {}
    for port in ports:
        judged = case.policies.on(replace(call, port=port.port, protocol=port.protocol))
        if judged and judged.denied:
            found[port.key] = [flow for flow, _ in judged.denied]
    return found


def _unproven_lookups(case: Case, shut_in: list[Denial]) -> Iterator[Flow]:
    """Yield the denied DNS queries of clients that are known only to dial addresses, as their sockets show no names."""
    for client in dict.fromkeys(denial.call.client for denial in shut_in):
        lookups = lookups_of(case.index, client)
        if lookups and lookups not in case.policies.judged and (judged := case.policies.on(lookups)):
            yield from (flow for flow, _ in judged.denied)


def _calls_left_out(case: Case, shut_in: list[Denial]) -> Iterator[str]:
    """Warn that an egress policy also stops the calls which nothing shows."""
    policies, selected = case.policies.agents.judge.network.policies, set[str]()
    for ref in dict.fromkeys(ref for denial in shut_in for ref in denial.ruling.by):
        subject = policies[ref].subject
        # An admin policy's subject may be the whole cluster, and it stops only what it names.
        pods = case.index.pods_in.get(subject.home, ()) if ref.count("/") > 1 else ()
        selected.update(pod.workload for pod in pods if subject.labels.matches(pod.labels) and not pod.host_network)
    if not selected:
        return
    yield (
        f"{listed(map(refs.short, selected))} may make calls that netprobe can't know of, such as to an address held in"
        " a Secret. Those stay blocked, so survey again once this is applied."
    )
    calls = (call for client in selected for call in case.index.servers_of.get(client, ()))
    if named := [call.server for call in calls if refs.kind(call.server) == "url" and call not in case.policies.judged]:
        yield f"It doesn't open {listed(map(refs.short, named))}, since no connection to that has been seen."
