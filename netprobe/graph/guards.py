"""Sets aside the failures that a network policy or a mesh causes on purpose, or may.

An agent has its own labels and identity, so its being denied says nothing about the user's workloads, and nothing
about a node. Where the policies' answer is unknown, a failure counts only if another agent got through the same way.
"""

from netprobe.graph.paths import Path
from netprobe.graph.readings import is_refusal
from netprobe.model import addresses
from netprobe.model.flow import Answer, Ruling, Stage
from netprobe.model.index import Index
from netprobe.model.probe import Phase, Protocol, host_port
from netprobe.model.snapshot import Check, Network, Role
from netprobe.policy.agents import AgentJudge

REFUSED_BY_PROXY = Ruling(Answer.UNKNOWN, "its mesh proxy refuses them")
# With two of three endpoints gone, one path in 17,000 fails as many by chance.
TRIES_UNDER_CHURN = 24


def guarded(paths: list[Path], index: Index, agents: AgentJudge, unknown_allows: bool) -> dict[Path, Ruling]:
    """Maps each failing path to the ruling that may have blocked the agent.

    With `unknown_allows`, a policy that only may deny a pod agent excuses nothing. It still excuses a host, whose
    source address isn't known, and which policies that go by address commonly keep out.
    """
    passing = [path.check for path in paths if path.passes]
    admitted = {_door(check) for check in passing if check.source.node != check.node}
    reached = {(check.source, check.probe.address, check.service_port) for check in passing}
    found = {}
    for path in paths:
        check, ruling = path.check, _guard(path, agents) if path.failures else None
        if not ruling:
            continue
        is_refused = any(is_refusal(check, failure) for failure in path.failures)
        is_assumed_open = unknown_allows and check.source.network is Network.POD and not is_refused
        # A policy sees a ClusterIP's packets only once they are addressed to an endpoint.
        backends = _backends(check, index)
        reaches_backends = backends and all((check.source, one, check.service_port) in reached for one in backends)
        if ruling.denies or not (is_assumed_open or reaches_backends or _door(check) in admitted):
            found[path] = ruling
    hidden = {(path.check.probe.address, path.check.source.network): guard for path, guard in found.items()}
    for path in paths:
        for backend in _backends(path.check, index) if path.failures else ():
            if guard := hidden.get((backend, path.check.source.network)):
                found.setdefault(path, guard)
    return found


def _backends(check: Check, index: Index) -> list[str]:
    """The addresses, with ports, that a probe of a ClusterIP may end up at."""
    if check.role is not Role.CLUSTER_IP:
        return []
    endpoints = index.backends(check.service, check.service_port, check.source.node, addresses.family(check.probe.host))
    return [host_port(endpoint.address, endpoint.port) for endpoint in endpoints]


def mistaken(paths: list[Path]) -> set[Path]:
    """A proxy fails a plain request to a server that wants TLS just as it does one to a server that is down."""
    secure = {(path.check.service, path.check.service_port) for path in paths if path.passes and path.check.probe.tls}
    return {
        path
        for path in paths
        if path.check.meshed and (path.check.service, path.check.service_port) in secure and not path.check.probe.tls
        if path.failures and all(failure.proxy for failure in path.failures)
    }


def excused_by_churn(paths: list[Path], index: Index) -> set[Path]:
    """A ClusterIP with an endpoint that is coming or going is at fault only where it fails every one of many probes."""
    return {
        path
        for path in paths
        if path.failures and index.may_drop_some(path.check) and (path.passes or path.attempts < TRIES_UNDER_CHURN)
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
