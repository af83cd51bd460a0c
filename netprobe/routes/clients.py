"""The workloads' own connections as routes: from their sockets, their logs, and probes sent from inside them.

A policy may hide a path from the agents, but never from the client that it admits.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from netprobe.model import addresses, refs
from netprobe.model.flow import Answer
from netprobe.model.index import Index
from netprobe.model.inventory import OBSERVED, Dependency, LoggedFailure, Pod, Symptom
from netprobe.model.probe import Outcome, Phase, Probe, Protocol, Result
from netprobe.model.snapshot import Check, Observation, Role, Snapshot
from netprobe.model.sockets import REMEMBERED_SECONDS
from netprobe.routes.calls import vantage_of
from netprobe.routes.destinations import Destination, Destinations
from netprobe.routes.enforcement import Policies
from netprobe.routes.probe_route import FAILURES_IN_A_ROW, Excuse, ProbeRoute, tally
from netprobe.routes.socket_calls import MANY_PEERS, dialled

# An older success proves that the call exists, and not that it works now.
RECENT_SECONDS = 15
# A connection to a pod that has just been replaced sends its SYN again and again for this long.
SYN_PATIENCE_SECONDS = 130
MOST_FAILURES = 12
# A busy client loses a connection now and then.
LEAST_FAILING_SHARE = 0.2
OUTCOMES = {
    Symptom.REFUSED: Outcome.REFUSED,
    Symptom.CONNECT_TIMEOUT: Outcome.TIMEOUT,
    Symptom.NO_ROUTE: Outcome.NO_ROUTE,
}

CallKey = tuple[str, str, int]
"""A client workload, a server, and the port that it dials."""


@dataclass
class History:
    """What is known of one pod's connections to one server. Times are seconds ago."""

    pod: Pod
    destination: Destination
    address: str
    port: int
    worked: list[float] = field(default_factory=list)
    failed: list[float] = field(default_factory=list)
    unanswered_syns: int = 0
    failed_meanwhile: int = 0
    completed_meanwhile: int = 0
    logged: LoggedFailure | None = None

    @property
    def key(self) -> CallKey:
        return self.pod.workload, self.destination.server, self.destination.port

    @property
    def fails_rarely(self) -> bool:
        """Whether far more connections have worked than failed, while those that failed were waiting."""
        return self.failed_meanwhile < (self.failed_meanwhile + self.completed_meanwhile) * LEAST_FAILING_SHARE

    def add_log(self, logged: LoggedFailure, now: float) -> None:
        """An old line may tell of a fault that has been mended, so it counts only if the sockets still bear it out."""
        is_since_last_success = now - logged.last < min(self.worked, default=REMEMBERED_SECONDS)
        if logged.is_ongoing or (self.failed and is_since_last_success):
            both = [logged, *([self.logged] if self.logged else [])]
            self.logged = replace(max(both, key=lambda each: each.last), lines=sum(each.lines for each in both))


class Clients:
    def __init__(self, snapshot: Snapshot, index: Index) -> None:
        self._index, self._changed = index, set(snapshot.changed)
        self.histories = _histories(snapshot, index)
        self._among_many = {history.key for history in self.histories if _is_one_of_many(history, snapshot, index)}
        self._by_call: dict[CallKey, list[ProbeRoute]] = defaultdict(list)
        for history in self.histories:
            if route := self._route(history):
                self._by_call[history.key].append(route)
        for route in map(tally, snapshot.client_probes):
            if route.attempts and (pod := index.pods.get(route.check.client)):
                port = int(route.check.service_port.partition("/")[0])
                self._by_call[pod.workload, route.check.service, port].append(route)
        self.call_of = {route: key for key, routes in self._by_call.items() for route in routes}
        for route in self.call_of:
            if route.failures and self._changed & {route.check.client, route.check.service, route.check.pod}:
                route.excuse = Excuse.CHANGED
        self.routes = [route for route in self.call_of if not route.excuse]

    def of(self, client: str, server: str, port: int) -> list[ProbeRoute]:
        return self._by_call.get((client, server, port), [])

    def is_one_of_many(self, call: CallKey) -> bool:
        """Whether the call fails beside many like it that work, as some always do for a crawler or a monitor."""
        return call in self._among_many

    def dependencies(self, route: ProbeRoute) -> list[Dependency]:
        return _dependencies(self._index, self.call_of[route])

    def mark_blocked(self, policies: Policies, unknown_allows: bool) -> None:
        """Set `blocked_by` on each failing route that the policies deny, or may."""
        for route in self.routes:
            for dependency in self.dependencies(route) if route.failures else ():
                judged = policies.judged.get(dependency)
                for flow, judgement in judged.flows if judged else ():
                    ruling = judgement.of_network().ruling
                    is_denied = policies.denies(dependency, flow, judgement, judgement.of_network().stage)
                    if is_denied or (ruling.answer is Answer.UNKNOWN and not unknown_allows and not route.blocked_by):
                        route.blocked_by = ruling

    def _route(self, history: History) -> ProbeRoute | None:
        """None if the history says nothing of how the call fares now."""
        if history.pod.proxy and not history.logged:
            # Its own proxy accepts any connection.
            return None
        failed, worked_ago = list(history.failed), [] if history.pod.proxy else history.worked
        # A connection's SYNs are at least a second apart, so it began that much before it was last seen.
        began = [max(failed) + history.unanswered_syns / len(failed) - 1] if failed else []
        if history.logged:
            failed.append(max(self._index.inventory.taken - history.logged.last, 0))
        since = [age for age in worked_ago if age < max(*began, *failed, 0 if failed else RECENT_SECONDS, 0)]
        has_recovered = bool(failed and since) and max(since) < min(failed)
        is_failing_now = failed and not has_recovered and not history.fails_rarely
        failures = (self._failure(history),) * self._weight(history, since) if is_failing_now else ()
        passes = len(since) or int(history.fails_rarely)
        is_stray = len(failures) < FAILURES_IN_A_ROW and self.is_one_of_many(history.key)
        if not passes and (not failures or is_stray):
            return None
        check, worked = self._check(history), Result(Outcome.OK, Phase.CONNECT, connected=True)
        results = (*failures, *(worked,) * bool(passes))
        return ProbeRoute(Observation(check, again=results), check, failures, len(failures) + passes, retested=True)

    def _weight(self, history: History, successes: list[float]) -> int:
        """How many failed probes the history is worth. Fewer than three leave it in doubt."""
        lines = history.logged.lines if history.logged else 0
        attempts, signs = max(len(history.failed), lines), max(history.unanswered_syns, lines)
        if attempts == 1 and (successes or self._was_rolled_out(history.destination.server)):
            return 1
        return max(min(signs, MOST_FAILURES), 1)

    def _was_rolled_out(self, server: str) -> bool:
        index = self._index
        pods = index.selected(index.services[server]) if server in index.services else index.pods_of.get(server, ())
        return any(pod.ending or index.inventory.taken - pod.created < SYN_PATIENCE_SECONDS for pod in pods)

    def _failure(self, history: History) -> Result:
        logged = history.logged
        signs = [f"its sockets show {history.unanswered_syns} SYNs with no answer"] * bool(history.failed)
        if logged:
            signs.append(f"its log shows {logged.lines} failed connections ({OUTCOMES[logged.symptom]})")
        outcome = OUTCOMES[logged.symptom] if logged and not history.failed else Outcome.TIMEOUT
        return Result(outcome, Phase.CONNECT, ", and ".join(signs))

    def _check(self, history: History) -> Check:
        server, port, node, pod = history.destination
        if history.address in self._index.service_at:
            role = Role.CLUSTER_IP
        else:
            role = Role.ENDPOINT if node or pod else Role.TARGET
        is_service = server in self._index.services
        return Check(
            source=vantage_of(history.pod),
            role=role,
            probe=Probe(Protocol.TCP, history.address, history.port),
            node=node,
            service=server if is_service else "",
            service_port=f"{port}/TCP" if is_service else "",
            pod=pod,
            client=history.pod.ref,
        )


def is_failing(route: ProbeRoute) -> bool:
    """Whether a client's connections fail beyond chance."""
    return len(route.failures) >= max(FAILURES_IN_A_ROW, route.attempts * LEAST_FAILING_SHARE)


def is_in_doubt(route: ProbeRoute) -> bool:
    """Whether a client's latest connection failed, and none has been seen since."""
    return bool(route.failures) and not route.passes and not is_failing(route)


def calls_itself(route: ProbeRoute, index: Index) -> bool:
    """Whether the ClusterIP may lead back to the pod that dials it."""
    check = route.check
    port = index.port(check.service, check.service_port) if check.role is Role.CLUSTER_IP else None
    is_endpoint = port and any(endpoint.pod == check.client and endpoint.ready for endpoint in port.endpoints)
    return bool(is_endpoint) and not index.pods[check.client].host_network


def _is_one_of_many(history: History, snapshot: Snapshot, index: Index) -> bool:
    sockets = snapshot.sockets.get(history.pod.ref)
    if not sockets or not history.failed or history.address in index.service_at:
        return False
    if any(call.seen_in.kind not in OBSERVED for call in _dependencies(index, history.key)):
        return False
    working = [peer for peer in sockets.outbound if not peer.failed and (peer.sockets or peer.worked)]
    direct = [peer for peer in working if peer.address not in index.service_at]
    # A client that balances by itself goes on dialling a replica that has gone, and is none the worse.
    has_alternative = any(peer.port == history.port for peer in direct)
    is_inside = refs.kind(history.destination.server) != "url"
    return len(direct) >= MANY_PEERS or (has_alternative and (is_inside or len(history.failed) == 1))


def _dependencies(index: Index, key: CallKey) -> list[Dependency]:
    client, server, port = key
    known = (dependency for dependency in index.servers_of.get(client, ()) if dependency.server == server)
    is_headless = server in index.services and not index.services[server].cluster_ips
    return [dependency for dependency in known if dependency.port in (0, port) or is_headless]


def _histories(snapshot: Snapshot, index: Index) -> list[History]:
    """Only of the inventory's calls, which for `why` are just one."""
    destinations = Destinations(index, is_partial=bool(snapshot.namespaces))
    found: dict[tuple[str, Destination], History] = {}

    def history_of(pod: Pod, address: str, port: int, through_cluster_ip: bool = False) -> History:
        destination = destinations.of(pod, address, port, "TCP")
        service = index.services.get(destination.server)
        # A server sees its own address, whatever the client dialled.
        if through_cluster_ip and service and service.cluster_ips and (pod.ref, destination) not in found:
            destination = Destination(destination.server, destination.port)
            address, port = service.cluster_ips[0], destination.port
        return found.setdefault((pod.ref, destination), History(pod, destination, address, port))

    for pod, connections, at_server in sorted(dialled(snapshot, index), key=lambda seen: seen[2]):
        if connections.protocol == "TCP":
            history = history_of(pod, connections.address, connections.port, through_cluster_ip=at_server)
            history.worked = sorted({*history.worked, *connections.worked})
            history.failed += connections.failed
            history.unanswered_syns += connections.unanswered_syns
            history.failed_meanwhile += connections.failed_meanwhile
            history.completed_meanwhile += connections.completed_meanwhile
    for logged in index.inventory.logged_failures:
        client = index.pods.get(logged.pod)
        for address, port in _addresses_in(logged, index) if client and logged.symptom in OUTCOMES else ():
            if client and not client.ending:
                history = history_of(client, address, port)
                if logged.server and refs.kind(history.destination.server) == "url":
                    history.destination = history.destination._replace(server=logged.server)
                history.add_log(logged, index.inventory.taken)
    skipped = {service.ref for service in index.services.values() if service.skip}
    return [
        each for each in found.values() if each.destination.server not in skipped and _dependencies(index, each.key)
    ]


def _addresses_in(logged: LoggedFailure, index: Index) -> Iterable[tuple[str, int]]:
    """The address and TCP port that a log's line stands for, if there is just one."""
    service = index.services.get(logged.server)
    numbers = {port.port for port in service.ports} if service else set()
    port = logged.port or (numbers.pop() if len(numbers) == 1 else 0)
    protocols = {each.protocol for each in service.ports if each.port == port} if service else set()
    if not logged.server or not port or protocols == {"UDP"}:
        return []
    if not service or addresses.parse(logged.host):
        return [(logged.host, port)]
    if service.cluster_ips:
        return [(service.cluster_ips[0], port)]
    ready = [endpoint for each in service.ports for endpoint in each.endpoints if endpoint.ready]
    named = [endpoint for endpoint in ready if endpoint.hostname == logged.host.partition(".")[0]]
    return [(endpoint.address, port) for endpoint in (named or ready)[:1]]
