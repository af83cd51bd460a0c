"""Sets aside the failures that a network policy or a mesh causes on purpose, or may.

An agent has its own labels and identity, so its being denied says nothing about the user's workloads, and nothing
about a node. Where the policies' answer is unknown, a failure counts only if another agent got through the same way.
"""

from netprobe.graph.paths import Path
from netprobe.graph.readings import is_refusal
from netprobe.model import addresses
from netprobe.model.index import Index
from netprobe.model.probe import Phase, Protocol, host_port
from netprobe.model.survey import Check, Role
from netprobe.policy.agents import AgentJudge
from netprobe.policy.terms import Answer, Ruling, Stage

REFUSED_BY_PROXY = Ruling(Answer.UNKNOWN, "its mesh proxy refuses them")


def guarded(paths: list[Path], index: Index, agents: AgentJudge) -> dict[Path, Ruling]:
    """Each such path, with what guards it."""
    passing = [path.check for path in paths if path.passes]
    admitted = {_door(check) for check in passing if check.source.node != check.node}
    found = {
        path: ruling
        for path in paths
        if path.failures and (ruling := _guard(path, agents)) and (ruling.denies or _door(path.check) not in admitted)
    }
    hidden = {(path.check.probe.address, path.check.source.network): guard for path, guard in found.items()}
    for path in paths:
        check = path.check
        if path.failures and check.role is Role.CLUSTER_IP and path not in found:
            family = addresses.family(check.probe.host)
            for endpoint in index.backends(check.service, check.service_port, check.source.node, family):
                place = host_port(endpoint.address, endpoint.port)
                if guard := hidden.get((place, check.source.network)):
                    found.setdefault(path, guard)
    return found


def mistaken(paths: list[Path]) -> set[Path]:
    """A proxy fails a plain request to a server that wants TLS just as it does one to a server that is down."""
    secure = {(path.check.service, path.check.service_port) for path in paths if path.passes and path.check.probe.tls}
    return {
        path
        for path in paths
        if path.check.meshed and (path.check.service, path.check.service_port) in secure and not path.check.probe.tls
        if path.failures and all(failure.proxy for failure in path.failures)
    }


def _door(check: Check) -> tuple[object, ...]:
    """What a policy would treat alike."""
    if check.role is Role.POD_AGENT:
        return check.source.network, check.role
    return check.source.network, check.role, check.probe


def _guard(path: Path, agents: AgentJudge) -> Ruling | None:
    check = path.check
    if any(is_refusal(check, failure) for failure in path.failures):
        rulings = [*(one.rulings[Stage.MESH] for one in agents.of(check)), REFUSED_BY_PROXY]
    elif all(failure.connected for failure in path.failures):
        rulings = [one.rulings[Stage.MESH] for one in agents.of(check)]
    else:
        looks_up = check.probe.protocol is Protocol.DNS and not check.probe.host
        unresolved = looks_up or all(failure.phase is Phase.RESOLVE for failure in path.failures)
        rulings = [
            one.of_network().ruling for one in (agents.of_lookups(check.source) if unresolved else agents.of(check))
        ]
    return min((one for one in rulings if one.answer is not Answer.ALLOW), key=lambda one: not one.denies, default=None)
