"""The steps of a request from outside: those before the controller's own call to the backend, and the answer."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.flow import Answer
from netprobe.model.index import Index
from netprobe.model.ingress import IngressRule, PathMatch
from netprobe.model.inventory import Service, ServicePort
from netprobe.model.probe import Outcome, Phase, Protocol
from netprobe.model.question import StepKind, StepResult
from netprobe.model.report import Basis, Finding, Severity
from netprobe.model.snapshot import Observation, Role
from netprobe.model.url import parse_url
from netprobe.routes.blame import Blame
from netprobe.routes.calls import Call
from netprobe.routes.enforcement import Policies
from netprobe.routes.ingress.admission import denial_of_outside, ruling_on_outside
from netprobe.routes.ingress.evidence import IngressEvidence
from netprobe.routes.ingress.replies import ERRORS, Reply, replies_of, reply_of
from netprobe.routes.probe_route import tally
from netprobe.routes.probes import Probes
from netprobe.routes.route import Because, Step

POLICY_STEPS = (StepKind.EGRESS_POLICY, StepKind.INGRESS_POLICY, StepKind.MESH)


class OutsideSteps:
    def __init__(
        self, index: Index, ingress: IngressEvidence, probes: Probes, policies: Policies, blame: Blame
    ) -> None:
        self._index, self._ingress, self._probes, self._policies, self._blame = index, ingress, probes, policies, blame

    def around(self, call: Call, inner: list[Step]) -> list[Step]:
        """`inner` has the steps from the controller, or from the node that the request came in by, to the pod."""
        rule = call.rule
        # What comes from outside is sent to an endpoint, never to the ClusterIP.
        inner = [step for step in inner if call.server and step.kind is not StepKind.CLUSTER_IP]
        if not call.pod:
            inner = [*(step for step in inner if step.kind not in POLICY_STEPS), *self._admission(call)]
        steps = [*self._from_this_machine(call), *self._way_in(call)]
        if rule:
            matches, answer = Step(StepKind.RULE, StepResult.OK, Because.RULE_MATCHES, Basis.API), self._answer(rule)
            inner = _settled(inner, answer) if answer.because is Because.SERVED else inner
            steps += [self._controller(rule), *self._certificate(rule), matches, answer]
        elif (entry := self._ingress.entries.get(call.url)) and entry.of_host:
            may_match = any(each.match is PathMatch.PATTERN for each in entry.of_host)
            may_match |= any(result.ok for result in self._ingress.from_outside)
            result = StepResult.UNKNOWN if may_match else StepResult.FAILED
            steps.append(Step(StepKind.RULE, result, Because.NO_RULE, Basis.API))
        if any(step.because is Because.FROM_HERE and step.kind is StepKind.ANSWER for step in steps):
            # The URL's own answer says more than a request that couldn't be sent from inside.
            steps = [step for step in steps if step.because is not Because.NOT_REQUESTED]
        return [*self._with_findings(call, steps), *inner]

    def _with_findings(self, call: Call, steps: list[Step]) -> list[Step]:
        """A finding fails the step at which it stops the rule, its Services, or the URL."""
        keys = [refs.url(call.url), *(service.ref for service, _ in self._entry_ports(call))]
        stops: dict[StepKind, dict[str, Finding]] = {}
        for key in (*keys, *([call.rule.id] if call.rule else [])):
            for kind, finding in self._blame.entries.get(key, ()):
                stops.setdefault(kind, {})[finding.id] = finding
        for kind, by_id in stops.items():
            findings = tuple(by_id.values())
            if failed := next((step for step in steps if step.kind is kind and step.failed), None):
                failed.findings = findings
            else:
                stopped = Step(kind, StepResult.FAILED, Because.FINDING, findings[0].basis, findings=findings)
                steps = [*(step for step in steps if step.kind is not kind), stopped]
        return steps

    def _from_this_machine(self, call: Call) -> Iterator[Step]:
        """The machine may lack the resolver or the route that the site's users have, so silence proves nothing."""
        if not call.url or not self._ingress.from_outside:
            return
        probe, result = parse_url(call.url), self._ingress.from_outside[-1]

        def step(kind: StepKind, outcome: StepResult) -> Step:
            return Step(kind, outcome, Because.FROM_HERE, Basis.OBSERVED, shown=result)

        if result.phase is Phase.RESOLVE:
            yield step(StepKind.NAME, StepResult.UNKNOWN)
            return
        if result.address != probe.host:
            yield step(StepKind.NAME, StepResult.OK)
        if not result.connected:
            yield step(StepKind.ADDRESS, StepResult.FAILED if result.outcome is Outcome.REFUSED else StepResult.UNKNOWN)
            return
        yield step(StepKind.ADDRESS, StepResult.OK)
        if result.outcome is Outcome.TLS_INVALID:
            yield step(StepKind.CERTIFICATE, StepResult.FAILED)
        elif probe.protocol in (Protocol.HTTP, Protocol.GRPC):
            fails = reply_of(probe, result) in (*ERRORS, Reply.NOT_UNDERSTOOD) or result.outcome is Outcome.NOT_SERVING
            # Where the controller serves the request, a 404 comes from something else at that address.
            answers = self._ingress.requests(call.rule).passing if call.rule else []
            is_served = any(replies_of(seen) == {Reply.SUCCESS} for seen in answers)
            is_astray = is_served and reply_of(probe, result) is Reply.NOT_FOUND
            yield step(StepKind.ANSWER, StepResult.FAILED if fails or is_astray else StepResult.OK)

    def _way_in(self, call: Call) -> Iterator[Step]:
        was_dialled = any(result.phase is not Phase.RESOLVE for result in self._ingress.from_outside)
        ports = self._entry_ports(call)
        if call.rule and call.rule.controller.addresses and not (call.url and was_dialled):
            yield Step(StepKind.ADDRESS, StepResult.OK, Because.PUBLISHED, Basis.API)
        for service, port in ports:
            to_it = (probe for probe in self._probes.of_role(Role.NODE_PORT) if probe.check.service == service.ref)
            probes = [probe for probe in to_it if probe.check.service_port == port.key]
            findings = {found.id: found for probe in probes if (found := self._blame.probes.get(probe.check))}
            is_open = any(result.ok for probe in probes for result in probe.results)
            result = StepResult.FAILED if findings else StepResult.UNKNOWN if probes and not is_open else StepResult.OK
            step = Step(StepKind.LOAD_BALANCER, result, Because.EXPOSED, Basis.OBSERVED if probes else Basis.API)
            address = f"{service.ref}:{port.key}"
            yield replace(step, address=address, probes=tuple(probes), findings=tuple(findings.values()))

    def _entry_ports(self, call: Call) -> list[tuple[Service, ServicePort]]:
        entry = self._ingress.entries.get(call.url)
        if entry and entry.service and entry.port:
            return [(entry.service, entry.port)]
        return self._ingress.index.front_ports(call.rule) if call.rule else []

    def _admission(self, call: Call) -> Iterator[Step]:
        port = self._index.port(call.server, call.port)
        if not port or (call.rule and not call.rule.controller.is_outside):
            return
        if not self._policies.exist:
            yield Step(StepKind.INGRESS_POLICY, StepResult.OK, Because.NO_POLICY, Basis.API)
        elif ruling := ruling_on_outside(self._policies, self._index, port):
            is_denied = denial_of_outside(self._policies, self._index, port)
            passes = StepResult.UNKNOWN if ruling.answer is Answer.UNKNOWN else StepResult.OK
            because = Because.NOT_ENFORCED if ruling.denies and not is_denied else Because.RULING
            stops = self._blame.stopping(call.client, call.server, call.number) if is_denied else ()
            findings = tuple(finding for _, finding in stops)
            result = StepResult.FAILED if is_denied else passes
            yield Step(StepKind.INGRESS_POLICY, result, because, Basis.PREDICTED, ruling=ruling, findings=findings)

    def _controller(self, rule: IngressRule) -> Step:
        if rule.controller.is_outside:
            return Step(StepKind.CONTROLLER, StepResult.OK, Because.CONTROLLER_OUTSIDE, Basis.API)
        if self._ingress.index.replicas(rule):
            return Step(StepKind.CONTROLLER, StepResult.OK, Because.CONTROLLER_READY, Basis.API)
        return Step(StepKind.CONTROLLER, StepResult.UNKNOWN, Because.CONTROLLER_NOT_FOUND)

    def _certificate(self, rule: IngressRule) -> Iterator[Step]:
        fetched = self._ingress.certificates(rule)
        if not fetched and rule.has_tls and not rule.controller.is_outside:
            yield Step(StepKind.CERTIFICATE, StepResult.UNTESTED, Because.NOT_REQUESTED)
        elif fetched:
            seen = min(fetched, key=lambda seen: seen.results[-1].ok)
            step = _observed(StepKind.CERTIFICATE, StepResult.OK, Because.CERTIFICATE_SERVED, seen)
            # If this machine's own handshake worked, a CDN or a load balancer serves another certificate.
            is_hidden = not rule.expects_certificate and any(each.status for each in self._ingress.from_outside)
            if not seen.results[-1].ok and not is_hidden:
                step.findings = self._blamed([seen])
                is_error = any(finding.severity is Severity.ERROR for finding in step.findings)
                step.result = StepResult.FAILED if is_error or rule.asked_host else StepResult.UNKNOWN
            yield step

    def _answer(self, rule: IngressRule) -> Step:
        requests, kind = self._ingress.requests(rule), StepKind.GRPC if rule.is_grpc else StepKind.HTTP
        if bad := [*requests.failing, *requests.faltering]:
            step = _observed(kind, StepResult.FAILED, Because.CONTROLLER_ERROR, bad[0])
            return replace(step, shown=requests.errors_in(bad[0])[0], findings=self._blamed(bad))
        if len(requests.passing) < len(requests.by_replica):
            seen = next(seen for seen in requests.by_replica.values() if seen not in requests.passing)
            return _observed(kind, StepResult.UNKNOWN, Because.REQUEST_UNCLEAR, seen)
        if requests.passing:
            seen = min(requests.passing, key=lambda seen: replies_of(seen).isdisjoint(ERRORS))
            because = Because.SERVED if requests.reaches_application else Because.ANSWERED_BY_EITHER
            errs = not replies_of(seen).isdisjoint(ERRORS)
            # A page that the user asks about is held to its status. One that netprobe picked is no health check.
            result = StepResult.FAILED if errs and rule.asked_path else StepResult.OK
            is_in_doubt = Reply.NO_ANSWER in replies_of(seen) or seen.results[-1].loops
            if requests.possible_stand_ins and not errs and not is_in_doubt:
                return _observed(kind, StepResult.UNKNOWN, Because.MAY_BE_WIDER_RULE, seen)
            return _observed(kind, StepResult.UNKNOWN if is_in_doubt else result, because, seen)
        return Step(kind, StepResult.UNTESTED, Because.NOT_REQUESTED)

    def _blamed(self, observations: list[Observation]) -> tuple[Finding, ...]:
        findings = (self._blame.probes.get(seen.check) for seen in observations)
        return tuple({finding.id: finding for finding in findings if finding}.values())


def _observed(kind: StepKind, result: StepResult, because: Because, seen: Observation) -> Step:
    return Step(kind, result, because, Basis.OBSERVED, probes=(tally(seen),), shown=seen.results[-1])


def _settled(inner: list[Step], served: Step) -> list[Step]:
    """The controller's own call got through, which says more than agents that a policy keeps out."""
    is_doubtful = (StepResult.UNTESTED, StepResult.UNKNOWN)
    doubtful = dict.fromkeys(step.kind for step in inner if step.result in is_doubtful)
    kept = [step for step in inner if step.result not in is_doubtful]
    lacking = (kind for kind in doubtful if kind is not served.kind and all(step.kind is not kind for step in kept))
    return [*kept, *(Step(kind, StepResult.OK, Because.PASSED_ON, Basis.OBSERVED) for kind in lacking)]
