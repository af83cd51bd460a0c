"""The probes that bear on one call, and the rule by which they decide a step."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.probe import Protocol, Result
from netprobe.model.question import StepKind, StepResult
from netprobe.model.report import Basis, Finding
from netprobe.model.snapshot import Role
from netprobe.policy.flows import is_member
from netprobe.routes.blame import Blame
from netprobe.routes.calls import Call
from netprobe.routes.clients import Clients
from netprobe.routes.probe_route import Excuse, ProbeRoute
from netprobe.routes.probes import Aim, Probes, aim_of
from netprobe.routes.route import Because, Step


class CallEvidence:
    def __init__(self, call: Call, index: Index, probes: Probes, clients: Clients, blame: Blame) -> None:
        self.call, self.index, self.blame, self._probes = call, index, blame, probes
        self.service, self.port = index.services.get(call.server), index.port(call.server, call.port)
        member = call.dependency.member if call.dependency else ""
        if member and self.port:
            self.port = replace(
                self.port, endpoints=tuple(end for end in self.port.endpoints if is_member(end, member))
            )
        own = clients.of(call.client, call.server, call.number)
        self.of_client = [route for route in own if route.check.source in call.vantages and self._is_on_its_way(route)]
        """The client's own connections."""
        self.is_attached = bool(probes.attached) and call.pod is probes.attached_pod
        """Whether the probes were sent from inside the client."""
        if self.is_attached:
            self.by_address = [probe for probe in probes.attached if probe.check.role is not Role.TARGET]
            to_urls = [probe for probe in probes.attached if probe.check.role is Role.TARGET]
        else:
            self.by_address = (
                self.from_agents((call.server, call.port)) if call.server and refs.kind(call.server) != "url" else []
            )
            to_urls = [probe for url in call.targets for probe in self.from_agents((refs.url(url), ""))]
        self.by_address = _usable(filter(self._is_on_its_way, self.by_address))
        """The probes of a Service's ClusterIP and endpoints, or of a node's pods."""
        queries = [probe for probe in to_urls if probe.check.probe.protocol is Protocol.DNS]
        self.as_dialled = _usable(probe for probe in to_urls if not self.service or probe not in queries)
        """The probes that make the call as the client does, by name or URL."""
        self.lookups = _usable(queries) or self.as_dialled

    def _is_on_its_way(self, route: ProbeRoute) -> bool:
        """Calls to different members of a Service share a server, as do all the calls that lead nowhere."""
        dependency, check = self.call.dependency, route.check
        if self.call.is_from_outside and check.role is Role.CLUSTER_IP and not check.client:
            return False
        if dependency and not dependency.server:
            return check.probe.host in (dependency.host, dependency.alias_of)
        if dependency and dependency.member and self.port:
            return any(endpoint.address == check.probe.host for endpoint in self.port.endpoints)
        return True

    def from_agents(self, aim: Aim) -> list[ProbeRoute]:
        return _usable(self._probes.between(self.call.vantages, aim))

    def is_confirmed(self, probe: ProbeRoute) -> bool:
        """Whether the probe's failure is beyond chance: a finding accounts for it, or it failed every retest."""
        if probe in self._probes.attached:
            return True
        if probe.blocked_by or probe.excuse in (Excuse.CHANGED, Excuse.CHURN, Excuse.NEW_POD):
            return False
        return probe.check in self.blame.probes or probe.always_fails

    def step_of(
        self, kind: StepKind, probes: list[ProbeRoute], fails_here: Callable[[ProbeRoute, Result], bool]
    ) -> Step:
        """Judge a step by its probes. `fails_here` tells its own failures from those of a later or an earlier step."""
        if not probes:
            return Step(kind, StepResult.UNTESTED, Because.NOT_PROBED)
        failures = {}
        for probe in probes:
            if not probe.blocked_by and (own := [each for each in probe.failures if fails_here(probe, each)]):
                failures[probe] = own[0]
        if failures:
            first = max(failures, key=self.is_confirmed)
            step = Step(kind, StepResult.FAILED, Because.PROBES_FAILED, Basis.OBSERVED, shown=failures[first])
            return self.as_failure(replace(step, probes=led_by(first, probes)), failures)
        if blocked := next((probe for probe in probes if probe.blocked_by), None):
            return Step(kind, StepResult.UNTESTED, Because.AGENT_KEPT_OUT, probes=led_by(blocked, probes))
        shown = probes[0].results[0]
        return Step(kind, StepResult.OK, Because.CONNECTED, Basis.OBSERVED, probes=tuple(probes), shown=shown)

    def as_failure(self, step: Step, failing: Iterable[ProbeRoute]) -> Step:
        """The step as failed, with the findings behind that, or as unknown if no failure is confirmed."""
        confirmed = list(filter(self.is_confirmed, failing))
        if not confirmed:
            return replace(step, result=StepResult.UNKNOWN, because=Because.FAILURE_UNCONFIRMED, is_intermittent=True)
        blamed = list(map(self._finding_for, confirmed))
        findings = {finding.id: finding for finding in blamed if finding}
        is_intermittent = all(blamed) and self.blame.degrading.issuperset(findings)
        return replace(
            step,
            result=StepResult.FAILED,
            findings=tuple(findings.values()),
            is_intermittent=is_intermittent and not any(probe.always_fails for probe in confirmed),
        )

    def _finding_for(self, probe: ProbeRoute) -> Finding | None:
        """Nothing is localised from inside a pod, so its probe fails by whatever fails the same one of the agent's."""
        if probe not in self._probes.attached:
            return self.blame.probes.get(probe.check)
        same = (
            each for each in self.from_agents(aim_of(probe.check)) if each.check.probe.host == probe.check.probe.host
        )
        return next(filter(None, (self.blame.probes.get(each.check) for each in same)), None)


def led_by(first: ProbeRoute, probes: Iterable[ProbeRoute]) -> tuple[ProbeRoute, ...]:
    return (first, *(probe for probe in probes if probe is not first))


def _usable(probes: Iterable[ProbeRoute]) -> list[ProbeRoute]:
    return [probe for probe in probes if probe.attempts and probe.excuse is not Excuse.WANTS_TLS]
