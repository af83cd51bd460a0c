"""The steps of one path, each from a probe or from an evaluator."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from netprobe.diagnose import enforcement
from netprobe.diagnose.case import Case
from netprobe.graph.paths import Path
from netprobe.graph.readings import is_refusal, reached_application
from netprobe.model import refs
from netprobe.model.inventory import Endpoint, Pod, Service, ServicePort
from netprobe.model.probe import Outcome, Phase, Protocol, ProxyReply, Result
from netprobe.model.question import Route, Step, StepResult
from netprobe.model.report import Basis
from netprobe.model.survey import Network, Role, Vantage
from netprobe.policy.calls import IMPLIED_BY_NAME
from netprobe.policy.terms import Answer, Ruling, Stage

OK, FAILED, UNKNOWN, UNTESTED = StepResult
MOST_ENDPOINTS = 8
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

    def __post_init__(self) -> None:
        case = self.case
        self.inside = bool(case.attached)
        every = (*case.paths, *case.guarded, *case.conditions.explained, *case.conditions.by_design)
        self.paths = case.attached or [one for one in every if one.check.source == self.vantage]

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
            direct = list(self._service(service, port, ours))
            yield from direct
            yield from self._by_name(whole, any(step.result is FAILED for step in direct))
        else:
            yield self._connection("proxy" if _is_proxied(whole) else "endpoint", refs.short(route.server), whole)
        if self.pod and self.pod.has_proxy_variable and not self.inside:
            yield Step(
                "proxy", UNKNOWN, "the source sets a proxy variable, which netprobe's agent doesn't have", Basis.API
            )
        yield self._policy(Stage.INGRESS)
        yield self._policy(Stage.MESH)
        yield from self._exchange(whole or [path for path in ours if path.check.role is Role.ENDPOINT])

    def _is_ours(self, path: Path) -> bool:
        return self.inside or path.check.url in self.route.targets

    def _name(self, paths: list[Path]) -> Step:
        name = self.route.name
        denied = [one for one in self.case.judged if one.dependency.seen_in == IMPLIED_BY_NAME and one.denied]
        if denied and not self.inside and (stage := denied[0].denied[0][1].stage):
            step = self._ruled(stage, denied[0].denied[0][1].ruling)
            if step.result is FAILED:
                return Step("name", FAILED, f"its DNS queries are denied: {step.detail}", Basis.PREDICTED)
        dns = self.case.index.dns.ref if self.case.index.dns else None
        general = [path for path in self.paths if path.check.service == dns and path.check.role is Role.CLUSTER_IP]
        if not paths and general:
            return self._connection("name", f"{name} wasn't looked up, but the cluster's DNS", general)
        results = [
            (path, result) for path in paths for result in path.results if result.outcome is not Outcome.NOT_SENT
        ]
        if not results or results[0][1].via:
            why = "it is left to the proxy to look up" if results else "it wasn't looked up"
            return Step("name", UNKNOWN if self._lacks_resolver() else UNTESTED, f"{name}: {why}")
        for path, result in results:
            is_query = path.check.probe.protocol is Protocol.DNS
            if result.phase is Phase.RESOLVE or (is_query and not result.ok):
                if guard := self.case.guarded.get(path):
                    return Step("name", UNTESTED, f"{name}: netprobe's agent can't look it up: {guard.why}")
                return Step("name", FAILED, f"{name}: {result.detail}", Basis.OBSERVED, _total(result))
        path, result = results[0]
        found = ", ".join(result.answers[:3]) or result.address
        ms = result.timings_ms.get(Phase.RESOLVE, _total(result))
        if self._lacks_resolver():
            detail = f"{name} is {found} to the cluster's DNS, which the source's dnsPolicy passes over"
            return Step("name", UNKNOWN, detail, Basis.OBSERVED, ms)
        return Step("name", OK, f"{name} is {found}", Basis.OBSERVED, ms)

    def _lacks_resolver(self) -> bool:
        return bool(self.pod and self.pod.own_resolver and not self.inside and self.route.port)

    def _policy(self, stage: Stage) -> Step:
        asked = (one for one in self.case.judged if one.dependency.seen_in != IMPLIED_BY_NAME)
        rulings = [judgement.rulings[stage] for one in asked for _, judgement in one.calls]
        if not self.case.has_rules:
            return Step(STAGE_NAMES[stage], OK, f"there is no {'mesh' if stage is Stage.MESH else 'policy'}", Basis.API)
        if not rulings:
            return Step(STAGE_NAMES[stage], UNTESTED, "there is no pod or port to judge")
        return self._ruled(stage, min(rulings, key=lambda ruling: list(RESULTS).index(ruling.answer)))

    def _ruled(self, stage: Stage, ruling: Ruling) -> Step:
        if ruling.denies and enforcement.is_void(stage, ruling, enforcement.records(self.case)):
            return Step(STAGE_NAMES[stage], OK, f"{ruling.why}, but that is not enforced", Basis.OBSERVED)
        answered = any(reached_application(path.check, one) for path in self.case.attached for one in path.results)
        if ruling.answer is Answer.UNKNOWN and answered and not any(path.failures for path in self.case.attached):
            return Step(STAGE_NAMES[stage], OK, f"the probe was let through, though {ruling.why}", Basis.OBSERVED)
        return Step(STAGE_NAMES[stage], RESULTS[ruling.answer], ruling.why, Basis.PREDICTED)

    def _service(self, service: Service, port: ServicePort, paths: list[Path]) -> Iterator[Step]:
        skip = service.skip or port.skip
        for address in service.cluster_ips[:1]:
            through = [path for path in paths if path.check.role is Role.CLUSTER_IP]
            yield self._connection("cluster-ip", f"{address}:{port.port}", through, skip or port.skip_cluster_ip)
        if not port.endpoints:
            yield Step("endpoint", UNTESTED if skip else FAILED, skip or "there is none", Basis.API)
        steps = [self._endpoint(endpoint, paths, skip) for endpoint in port.endpoints]
        steps.sort(key=lambda step: (step.result is not FAILED, step.result is not OK))
        if steps and not skip and not any(endpoint.ready for endpoint in port.endpoints):
            yield Step("endpoint", FAILED, "none is ready", Basis.API)
        yield from steps[:MOST_ENDPOINTS]

    def _by_name(self, paths: list[Path], explained: bool) -> Iterator[Step]:
        """The client's own call may not take the Service's way: a proxy captures it, or the name leads elsewhere."""
        proxied = _is_proxied(paths)
        step = self._connection("proxy" if proxied else "connection", self.route.name or self.route.url, paths)
        if proxied or (step.result is FAILED and not explained):
            yield step

    def _endpoint(self, endpoint: Endpoint, paths: list[Path], skip: str) -> Step:
        def is_to_it(path: Path) -> bool:
            probe = path.check.probe
            return path.check.role is Role.ENDPOINT and (probe.host, probe.port) == (endpoint.address, endpoint.port)

        who = f" ({refs.split(endpoint.pod)[1]} on {endpoint.node})" if endpoint.pod else ""
        place, reason = f"{endpoint.address}:{endpoint.port}{who}", skip or ("" if endpoint.ready else "it isn't ready")
        step = self._connection("endpoint", place, list(filter(is_to_it, paths)), reason)
        own_host = [path for path in self.case.passing(Role.ENDPOINT, network=Network.HOST) if is_to_it(path)]
        if step.result is UNTESTED and own_host and not reason:
            return Step("endpoint", OK, f"{step.detail}. It answers its own host", Basis.PREDICTED)
        return step

    def _connection(self, name: str, place: str, paths: list[Path], reason: str = "") -> Step:
        results = [result for path in paths for result in path.results if result.outcome is not Outcome.NOT_SENT]
        if not results or all(result.phase is Phase.RESOLVE for result in results):
            return Step(name, UNTESTED, f"{place}: {reason or 'it was not probed'}")
        if guard := next((self.case.guarded[path] for path in paths if path in self.case.guarded), None):
            kept = f"is kept out by {guard.by[0]}" if guard.denies else f"gets no way in, and {guard.why}"
            return Step(name, UNTESTED, f"{place}: netprobe's agent {kept}")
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
        """The worst of what was said once connected."""
        heard = [(path, result) for path in paths for result in path.results if result.connected]
        if not heard:
            return
        # A gRPC port may have been tried both plain and with TLS.
        heard = [one for one in heard if one[0].check.probe.tls and one[1].status is not None] or heard
        path, result = min(heard, key=lambda one: (one[1] not in one[0].failures, one[1].ok))
        probe = path.check.probe
        if probe.tls:
            failed = result.phase is Phase.TLS and not result.ok
            done = "the certificate is valid" if probe.verify else "the handshake completes; nothing was verified"
            outcome = (UNTESTED if path in self.case.guarded else FAILED) if failed else OK
            yield Step(
                "tls", outcome, result.detail if failed else done, Basis.OBSERVED, result.timings_ms.get(Phase.TLS)
            )
            if failed:
                return
        if probe.protocol in (Protocol.HTTP, Protocol.GRPC):
            yield self._answer(path, result)
        elif probe.protocol is Protocol.TCP and path.check.meshed and result.ok:
            spoke = reached_application(path.check, result)
            silent = "nothing was heard from the application. Give an http:// or grpc:// URL to ask it for an answer"
            waited = result.timings_ms.get(Phase.RESPONSE) if spoke else None
            yield Step("answer", OK if spoke else UNKNOWN, result.detail if spoke else silent, Basis.OBSERVED, waited)

    def _answer(self, path: Path, result: Result) -> Step:
        check = path.check
        whose = WHOSE.get(result.proxy, BARE if check.meshed else "") if result.proxy else ""
        asked = f"GET {check.probe.subject or '/'}" if check.probe.protocol is Protocol.HTTP else "health check"
        detail, name = f"{asked}: {result.detail}{whose}", check.probe.protocol.value
        if not self.inside and (is_refusal(check, result) or path in self.case.guarded):
            return Step(name, UNTESTED, f"{detail}. That was to netprobe's agent, which has not the source's identity")
        erring = result.outcome is Outcome.NOT_SERVING or (bool(self.route.url) and (result.status or 0) >= 500)
        failed = result in path.failures or erring or (self.inside and is_refusal(check, result))
        unclear = not result.ok and result.status is None
        outcome = FAILED if failed else UNKNOWN if unclear else OK
        return Step(name, outcome, detail, Basis.OBSERVED, result.timings_ms.get(Phase.RESPONSE))


def _is_proxied(paths: list[Path]) -> bool:
    return any(result.via for path in paths for result in path.results)


def _total(result: Result) -> float:
    return round(sum(result.timings_ms.values()), 3)
