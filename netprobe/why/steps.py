"""The steps of one path, each from a probe or from an evaluator."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

from netprobe.diagnose import enforcement
from netprobe.diagnose.case import Case
from netprobe.graph.paths import Path
from netprobe.graph.readings import is_refusal, reached_application
from netprobe.model import addresses, refs
from netprobe.model.flow import Answer, Ruling, Stage
from netprobe.model.inventory import Endpoint, Pod, Service, ServicePort, SourceKind
from netprobe.model.probe import Outcome, Phase, Probe, Protocol, ProxyReply, Result, host_port
from netprobe.model.question import Route, Step, StepResult
from netprobe.model.report import Basis
from netprobe.model.snapshot import Network, Role, Vantage
from netprobe.model.url import parse_url
from netprobe.why.advice import ASK_FOR_AN_ANSWER, Advice, OpenStep

OK, FAILED, UNKNOWN, UNTESTED = StepResult
MOST_ENDPOINTS = 8
EXCHANGES = ("tls", "http", "grpc")
STAGE_NAMES = {Stage.EGRESS: "egress-policy", Stage.INGRESS: "ingress-policy", Stage.MESH: "mesh"}
RESULTS = {Answer.DENY: FAILED, Answer.UNKNOWN: UNKNOWN, Answer.ALLOW: OK}
WHOSE = {
    ProxyReply.DENIED: ", the mesh proxy's own denial",
    ProxyReply.NO_ROUTE: ", from the mesh proxy, which has no route for it",
    ProxyReply.UPSTREAM_DOWN: ", from the mesh proxy, which can't reach the application",
    ProxyReply.OTHER: ", from the mesh proxy",
}
BARE = ", with nothing else, as Linkerd's proxy answers"


@dataclass
class Walker:
    case: Case
    route: Route
    pod: Pod | None
    vantage: Vantage | None
    is_replay: bool

    def __post_init__(self) -> None:
        case = self.case
        self.inside = bool(case.attached)
        every = (*case.paths, *case.guarded, *case.conditions.explained, *case.conditions.by_design)
        self.paths = case.attached or [one for one in every if one.check.source == self.vantage]
        self.has_unenforced_denial = False
        self.advice = Advice(
            pod=self.pod,
            is_attached=self.inside,
            has_agent=bool(self.vantage and case.index.answers(self.vantage)),
            is_replay=self.is_replay,
        )

    @property
    def has_probed(self) -> bool:
        """Whether any probe that the steps rest on was sent from where the source runs."""
        return any(path.attempts for path in (*self._to_the_target(), *(self._to_dns() if self.route.name else ())))

    def steps(self) -> Iterator[Step]:
        index, route = self.case.index, self.route
        service, port = index.services.get(route.server), index.port(route.server, route.port)
        whole = [path for path in self.paths if path.check.role is Role.TARGET and self._is_ours(path)]
        named = [path for path in whole if path.check.probe.protocol is Protocol.DNS] or whole
        whole = [path for path in whole if path.check.probe.protocol is not Protocol.DNS or not service]
        if route.name:
            yield self._name(named)
        yield self._policy(Stage.EGRESS)
        ours = [
            path for path in self.paths if (path.check.service, path.check.service_port) == (route.server, route.port)
        ]
        if service and port:
            direct = list(self._service(service, port, ours, whole))
            yield from direct
            yield from self._by_name(whole, any(step.result is FAILED for step in direct))
        else:
            yield self._connection("proxy" if _is_proxied(whole) else "endpoint", refs.short(route.server), whole)
        if self.pod and self.pod.has_proxy_variable and not self.inside:
            detail = "the source sets a proxy variable, which only a probe from inside it obeys"
            yield OpenStep("proxy", UNKNOWN, detail, Basis.API, to_test=self.advice.from_the_source())
        yield self._policy(Stage.INGRESS)
        yield self._policy(Stage.MESH)
        yield from self._exchange(whole or [path for path in ours if path.check.role is Role.ENDPOINT])

    def _to_the_target(self) -> list[Path]:
        return [path for path in self.paths if path.check.service == self.route.server or self._is_ours(path)]

    def _to_dns(self) -> list[Path]:
        dns = self.case.index.dns.ref if self.case.index.dns else None
        return [path for path in self.paths if path.check.service == dns and path.check.role is Role.CLUSTER_IP]

    def _is_ours(self, path: Path) -> bool:
        return self.inside or path.check.url in self.route.targets

    def _name(self, paths: list[Path]) -> Step:
        name = self.route.name
        denied = [
            one for one in self.case.judged if one.dependency.seen_in.kind is SourceKind.NAME_LOOKUP and one.denied
        ]
        if denied and not self.inside and (stage := denied[0].denied[0][1].stage):
            step = self._ruled(stage, denied[0].denied[0][1].ruling)
            if step.result is FAILED:
                return Step("name", FAILED, f"its DNS queries are denied: {step.detail}", Basis.PREDICTED)
        results = [
            (path, result) for path in paths for result in path.results if result.outcome is not Outcome.NOT_SENT
        ]
        if not results:
            return self._name_not_looked_up()
        if results[0][1].via:
            return Step("name", OK, f"{name}: the source leaves it to the proxy to look up", Basis.OBSERVED)
        for path, result in results:
            is_query = path.check.probe.protocol is Protocol.DNS
            if result.phase is Phase.RESOLVE or (is_query and not result.ok):
                if guard := self.case.guarded.get(path):
                    detail = f"{name}: netprobe's agent can't look it up: {guard.why}"
                    return OpenStep("name", UNTESTED, detail, to_test=self.advice.from_the_source())
                return Step("name", FAILED, f"{name}: {result.detail}", Basis.OBSERVED, _total(result))
        path, result = results[0]
        found = ", ".join(result.answers[:3]) or result.address
        ms = result.timings_ms.get(Phase.RESOLVE, _total(result))
        if self._lacks_resolver():
            detail = f"{name} is {found} to the cluster's DNS, which the source's dnsPolicy passes over"
            return OpenStep("name", UNKNOWN, detail, Basis.OBSERVED, ms, to_test=self.advice.from_the_source())
        return Step("name", OK, f"{name} is {found}", Basis.OBSERVED, ms)

    def _name_not_looked_up(self) -> Step:
        name, is_service = self.route.name, bool(self.route.port)
        if is_service and (to_dns := self._to_dns()):
            # A survey asks the cluster's DNS for one Service's name, which stands for all of them.
            step = self._connection("name", f"{name} wasn't looked up, but the cluster's DNS", to_dns)
            if step.result is not OK or not self._lacks_resolver():
                return step
        is_from_host = bool(self.vantage and self.vantage.network is Network.HOST)
        # Even a live survey looks up a Service's name only from the pod network.
        needs_source = self._lacks_resolver() or (is_service and is_from_host)
        to_test = self.advice.from_the_source() if needs_source else self.advice.unprobed()
        result = UNKNOWN if self._lacks_resolver() else UNTESTED
        return OpenStep("name", result, f"{name}: it wasn't looked up", to_test=to_test)

    def _lacks_resolver(self) -> bool:
        return bool(self.pod and self.pod.own_resolver and not self.inside and self.route.port)

    def _policy(self, stage: Stage) -> Step:
        asked = (one for one in self.case.judged if one.dependency.seen_in.kind is not SourceKind.NAME_LOOKUP)
        rulings = [judgement.rulings[stage] for one in asked for _, judgement in one.flows]
        if not self.case.has_rules:
            return Step(STAGE_NAMES[stage], OK, f"there is no {'mesh' if stage is Stage.MESH else 'policy'}", Basis.API)
        if rulings:
            return self._ruled(stage, min(rulings, key=lambda ruling: list(RESULTS).index(ruling.answer)))
        if self._source_got_through():
            return Step(STAGE_NAMES[stage], OK, "the probe was let through", Basis.OBSERVED)
        detail = "there is no pod or port to judge"
        return OpenStep(STAGE_NAMES[stage], UNTESTED, detail, to_test=self.advice.from_the_source())

    def _ruled(self, stage: Stage, ruling: Ruling) -> Step:
        name = STAGE_NAMES[stage]
        if ruling.denies and enforcement.is_void(stage, ruling, enforcement.records(self.case)):
            self.has_unenforced_denial = True
            return Step(name, OK, f"{ruling.why}, but that is not enforced", Basis.OBSERVED)
        if ruling.answer is not Answer.UNKNOWN:
            return Step(name, RESULTS[ruling.answer], ruling.why, Basis.PREDICTED)
        if self._source_got_through():
            return Step(name, OK, f"the probe was let through, though {ruling.why}", Basis.OBSERVED)
        return OpenStep(name, UNKNOWN, ruling.why, Basis.PREDICTED, to_test=self.advice.from_the_source())

    def _source_got_through(self) -> bool:
        """An agent can't stand in for a pod here. To a policy, a host's agent is the same as its node."""
        paths = self._to_the_target() if self.inside or not self.pod else []
        answered = any(reached_application(path.check, result) for path in paths for result in path.results)
        return answered and not any(path.failures for path in paths)

    def _service(self, service: Service, port: ServicePort, paths: list[Path], whole: list[Path]) -> Iterator[Step]:
        skip = str(service.skip or port.skip or "")
        for address in service.cluster_ips[:1]:
            through = [path for path in paths if path.check.role is Role.CLUSTER_IP]
            named = [path for path in whole if path.check.probe.host == address and not _is_proxied([path])]
            yield self._cluster_ip(service, port, address, through or named)
        if not port.endpoints and skip:
            yield OpenStep("endpoint", UNTESTED, skip, Basis.API, to_test=self.advice.from_the_source())
        elif not skip and not any(endpoint.ready for endpoint in port.endpoints):
            yield Step("endpoint", FAILED, "none is ready" if port.endpoints else "there is none", Basis.API)
        steps = []
        for endpoint in port.endpoints:
            step = self._endpoint(endpoint, port, paths, skip)
            if step.result is not UNTESTED or _may_get_the_call(endpoint, service, port):
                steps.append(step)
        # So that the ones which are left out can't change the verdict.
        steps.sort(key=lambda step: (step.result is not FAILED, step.result is OK))
        yield from steps[:MOST_ENDPOINTS]

    def _cluster_ip(self, service: Service, port: ServicePort, address: str, paths: list[Path]) -> Step:
        place = host_port(address, port.port)
        if not paths and (skip := service.skip or port.skip or port.skip_cluster_ip):
            to_test = self.advice.left_alone(place, port.protocol)
            return OpenStep("cluster-ip", UNTESTED, f"{place}: {skip}", to_test=to_test)
        node = self.vantage.node if self.vantage else ""
        if not paths and service.node_local and not any(end.ready and end.node == node for end in port.endpoints):
            detail = f"{place}: its traffic policy is Local, and the source's node has no ready endpoint"
            return OpenStep("cluster-ip", UNTESTED, detail, to_test=self.advice.left_alone(place, port.protocol))
        return self._connection("cluster-ip", place, paths)

    def _by_name(self, paths: list[Path], explained: bool) -> Iterator[Step]:
        """The client's own call may not take the Service's way: a proxy captures it, or the name leads elsewhere."""
        proxied = _is_proxied(paths)
        step = self._connection("proxy" if proxied else "connection", self.route.name or self.route.url, paths)
        if proxied or (step.result is FAILED and not explained):
            yield step

    def _endpoint(self, endpoint: Endpoint, port: ServicePort, paths: list[Path], skip: str) -> Step:
        def is_to_it(path: Path) -> bool:
            probe = path.check.probe
            return path.check.role is Role.ENDPOINT and (probe.host, probe.port) == (endpoint.address, endpoint.port)

        who = f" ({refs.split(endpoint.pod)[1]} on {endpoint.node})" if endpoint.pod else ""
        address, to_it = host_port(endpoint.address, endpoint.port), list(filter(is_to_it, paths))
        if not to_it and (reason := skip or ("" if endpoint.ready else "it isn't ready")):
            to_test = self.advice.left_alone(address, port.protocol)
            return OpenStep("endpoint", UNTESTED, f"{address}{who}: {reason}", to_test=to_test)
        step = self._connection("endpoint", f"{address}{who}", to_it)
        if step.result is UNTESTED and any(map(is_to_it, self.case.passing(Role.ENDPOINT, network=Network.HOST))):
            return replace(step, detail=f"{step.detail}. It answers a host, which doesn't test the way from the source")
        return step

    def _connection(self, name: str, place: str, paths: list[Path]) -> Step:
        results = [result for path in paths for result in path.results if result.outcome is not Outcome.NOT_SENT]
        if not results:
            return OpenStep(name, UNTESTED, f"{place}: it was not probed", to_test=self.advice.unprobed())
        if all(result.phase is Phase.RESOLVE for result in results):
            detail = f"{place}: its name wasn't resolved"
            return OpenStep(name, UNTESTED, detail, to_test="Give its address in place of its name.")
        if guard := next((self.case.guarded[path] for path in paths if path in self.case.guarded), None):
            kept = f"is kept out by {guard.by[0]}" if guard.denies else f"gets no way in, and {guard.why}"
            return OpenStep(name, UNTESTED, f"{place}: netprobe's agent {kept}", to_test=self.advice.from_the_source())
        bare = (Protocol.TCP, Protocol.DNS)
        failures = [
            one for path in paths for one in path.failures if not one.connected or path.check.probe.protocol in bare
        ]
        via = f" through the proxy {results[0].via}" if results[0].via else ""
        if failures:
            detail = f"{place}{via}: {failures[0].detail} ({len(failures)} of {len(results)} tries)"
            return Step(name, FAILED, detail, Basis.OBSERVED, _total(failures[0]))
        times = [one.round_trip_ms if one.round_trip_ms is not None else _total(one) for one in results]
        what = "a mesh proxy accepts the connection" if paths[0].check.meshed else "connected"
        return Step(name, OK, f"{place}{via}: {what}", Basis.OBSERVED, round(statistics.median(times), 3))

    def _exchange(self, paths: list[Path]) -> Iterator[Step]:
        """A survey that is replayed may have asked the server for something other than the URL, or for nothing."""
        heard = [(path, result) for path in paths for result in path.results if result.connected]
        if not heard:
            return
        said = list(self._worst_of(heard))
        asked = parse_url(self.route.url) if self.route.url else None
        if asked and asked.protocol in EXCHANGES and not any(step.result is FAILED for step in said):
            was_asked = any(_asks_the_same(path.check.probe, asked) for path, _ in heard)
            if not was_asked:
                to_test = self.advice.unprobed() if self.is_replay else self.advice.from_the_source()
                said = [OpenStep(asked.protocol.value, UNTESTED, f"{self.route.url} wasn't asked for", to_test=to_test)]
        yield from said

    def _worst_of(self, heard: list[tuple[Path, Result]]) -> Iterator[Step]:
        """Of what was said once connected."""
        # A gRPC port may have been tried both plain and with TLS.
        heard = [one for one in heard if one[0].check.probe.tls and one[1].status is not None] or heard
        path, result = min(heard, key=lambda one: (one[1] not in one[0].failures, one[1].ok))
        probe = path.check.probe
        if probe.tls:
            ms = result.timings_ms.get(Phase.TLS)
            if result.phase is Phase.TLS and not result.ok:
                if path in self.case.guarded:
                    to_test = self.advice.from_the_source()
                    yield OpenStep("tls", UNTESTED, result.detail, Basis.OBSERVED, ms, to_test=to_test)
                else:
                    yield Step("tls", FAILED, result.detail, Basis.OBSERVED, ms)
                return
            done = "the certificate is valid" if probe.verify else "the handshake completes; nothing was verified"
            yield Step("tls", OK, done, Basis.OBSERVED, ms)
        if probe.protocol in (Protocol.HTTP, Protocol.GRPC):
            yield self._answer(path, result)
        elif probe.protocol is Protocol.TCP and path.check.meshed and result.ok:
            if reached_application(path.check, result):
                yield Step("answer", OK, result.detail, Basis.OBSERVED, result.timings_ms.get(Phase.RESPONSE))
            else:
                detail = "nothing was heard from the application"
                yield OpenStep("answer", UNKNOWN, detail, Basis.OBSERVED, to_test=ASK_FOR_AN_ANSWER)

    def _answer(self, path: Path, result: Result) -> Step:
        check = path.check
        whose = WHOSE.get(result.proxy, BARE if check.meshed else "") if result.proxy else ""
        asked = f"GET {check.probe.subject or '/'}" if check.probe.protocol is Protocol.HTTP else "health check"
        detail, name = f"{asked}: {result.detail}{whose}", check.probe.protocol.value
        if not self.inside and (is_refusal(check, result) or path in self.case.guarded):
            detail = f"{detail}. That was to netprobe's agent, which has not the source's identity"
            return OpenStep(name, UNTESTED, detail, to_test=self.advice.from_the_source())
        erring = result.outcome is Outcome.NOT_SERVING or (bool(self.route.url) and (result.status or 0) >= 500)
        failed = result in path.failures or erring or (self.inside and is_refusal(check, result))
        ms = result.timings_ms.get(Phase.RESPONSE)
        if not failed and not result.ok and result.status is None:
            to_test = "Give a URL with the protocol that the port speaks, or tcp:// to test only the connection."
            return OpenStep(name, UNKNOWN, detail, Basis.OBSERVED, ms, to_test=to_test)
        return Step(name, FAILED if failed else OK, detail, Basis.OBSERVED, ms)


def _may_get_the_call(endpoint: Endpoint, service: Service, port: ServicePort) -> bool:
    """A Service sends nothing to a pod that isn't ready while another is, or to an address of the other IP version."""
    if service.cluster_ips and addresses.family(endpoint.address) != addresses.family(service.cluster_ips[0]):
        return False
    return endpoint.ready or not any(other.ready for other in port.endpoints)


def _asks_the_same(sent: Probe, asked: Probe) -> bool:
    if sent.protocol is not asked.protocol or sent.subject.removeprefix("/") != asked.subject.removeprefix("/"):
        return False
    return not asked.tls or (sent.tls and sent.verify)


def _is_proxied(paths: list[Path]) -> bool:
    return any(result.via for path in paths for result in path.results)


def _total(result: Result) -> float:
    return round(sum(result.timings_ms.values()), 3)
