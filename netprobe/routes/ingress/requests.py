"""Tells a controller's own errors from its application's answers.

Their statuses and even their bodies can be the same. So a doubtful request is also sent straight to the backend, and
to the controller's other replicas, and the answers are compared.
"""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from netprobe.model.ingress import Backend, BackendProtocol, IngressRule
from netprobe.model.ingress_index import IngressIndex
from netprobe.model.probe import Result
from netprobe.model.snapshot import Observation, Role
from netprobe.platforms import registry
from netprobe.routes.ingress.backend_pods import PodAnswers
from netprobe.routes.ingress.replies import AMBIGUOUS, UNROUTED, Reply, protocol_of, replies_of, reply_of
from netprobe.routes.probe_route import FAILURES_IN_A_ROW


class Origin(Enum):
    """Whose answer a result is."""

    APPLICATION = auto()
    CONTROLLER_ERROR = auto()
    EITHER = auto()
    """No fault shows in it, but it doesn't show that the application was reached."""
    NOBODY = auto()
    """The controller wasn't reached, or hung up, as on a client that owes it a PROXY header or a certificate."""


class Mismatch(NamedTuple):
    backend: Backend
    spoken: BackendProtocol
    """What the backend does answer."""
    failing: Observation
    working: Observation


class RuleRequests:
    """The requests that were sent for one rule."""

    def __init__(self, rule: IngressRule, observations: Iterable[Observation], ingress: IngressIndex) -> None:
        self.rule, self._ingress = rule, ingress
        self.sent = list(observations)
        self.by_replica: dict[str, Observation] = {}
        """The one that counts, by the controller's pod."""
        requests = (seen for seen in self.sent if seen.check.role is Role.INGRESS)
        for seen in sorted(requests, key=lambda seen: (seen.check.probe.tls != rule.has_tls, seen.check.source)):
            # After a redirect or a 404 from the plain listener, the TLS one is asked. It may not have the rule.
            is_telling = not replies_of(seen) & UNROUTED
            plain = self.by_replica.get(seen.check.pod)
            if not plain or (is_telling and replies_of(plain) <= {Reply.REDIRECT, Reply.NOT_FOUND}):
                self.by_replica[seen.check.pod] = seen

    def to_backend(self, backend: Backend) -> dict[BackendProtocol, Observation]:
        return {protocol_of(seen.check.probe): seen for seen in self._sent_to(backend, Role.BACKEND)}

    def of_pods(self, backend: Backend) -> PodAnswers:
        """Empty if they were compared for another rule."""
        each = sorted(self._sent_to(backend, Role.BACKEND_POD), key=lambda seen: seen.check.pod)
        return PodAnswers(each, self._ingress.strangers_in(backend) if each else ())

    def _sent_to(self, backend: Backend, role: Role) -> list[Observation]:
        if not (direct := [seen for seen in self.sent if seen.check.role is role]):
            return []
        port = self._ingress.port_of(backend)
        ends = {(endpoint.address, endpoint.port) for endpoint in (port.endpoints if port else ()) if endpoint.ready}
        return [seen for seen in direct if (seen.check.probe.host, seen.check.probe.port) in ends]

    def backends_answer(self, backend: Backend) -> Observation | None:
        """What the backend itself makes of the request, in the controller's protocol or, if that isn't known, any."""
        direct = self.to_backend(backend)
        if backend.protocol:
            return direct.get(backend.protocol)
        return min(direct.values(), key=lambda seen: not is_understood(seen), default=None)

    @cached_property
    def comparable_answers(self) -> list[Observation]:
        """A backend that is sent HTTP/2 is asked for its health, which says nothing of a GET."""
        answers = filter(None, map(self.backends_answer, self.rule.backends))
        return [seen for seen in answers if protocol_of(seen.check.probe).is_grpc == self.rule.is_grpc]

    @cached_property
    def mismatch(self) -> Mismatch | None:
        """A backend that doesn't speak what the controller speaks to it, and does speak something else."""
        for backend in self.rule.backends:
            direct = self.to_backend(backend)
            failing = direct.get(backend.protocol) if backend.protocol else None
            if not failing or not replies_of(failing) <= {Reply.NOT_UNDERSTOOD, Reply.BAD_REQUEST}:
                continue
            # Many TLS servers answer plain text with a 400. Only a change of TLS makes that a mismatch.
            is_status = Reply.BAD_REQUEST in replies_of(failing)
            for protocol in BackendProtocol:
                working = direct.get(protocol)
                is_in_question = not is_status or (protocol.has_tls and not failing.check.probe.tls)
                if working and is_in_question and working.results[-1].status is not None and is_understood(working):
                    return Mismatch(backend, protocol, failing, working)
        return None

    @cached_property
    def lacks_backend(self) -> bool:
        """Whether the API shows that a backend has nothing for the controller to send to."""
        return any(backend.lacks_grant or self._ingress.is_empty(backend) for backend in self.rule.backends)

    def origin_of(self, seen: Observation, result: Result) -> Origin:
        reply = reply_of(seen.check.probe, result)
        if reply in (Reply.NOT_UNDERSTOOD, Reply.UNREACHED):
            return Origin.NOBODY
        if reply is Reply.SUCCESS:
            return Origin.APPLICATION
        if reply is Reply.REFUSED or (reply in AMBIGUOUS and self.mismatch):
            return Origin.CONTROLLER_ERROR
        direct = self.comparable_answers
        alike = [each for answer in direct for each in answer.results if each.status == result.status]
        if alike and any(reply in replies_of(answer) for answer in direct):
            return self._origin_of_404(result, alike) if reply is Reply.NOT_FOUND else Origin.APPLICATION
        if reply is Reply.NOT_FOUND and self.rule.may_rewrite and not self.lacks_backend:
            # The backend was asked for another path than it got, so only the body can tell that this is its answer.
            is_foreign = result.size is not None and self._origin_of_404(result, []) is Origin.APPLICATION
            if is_foreign and not any(map(_succeeds, self.by_replica.values())):
                return Origin.APPLICATION
        if reply not in AMBIGUOUS:
            return Origin.EITHER
        if reply in (Reply.GATEWAY_ERROR, Reply.NO_ANSWER):
            return Origin.CONTROLLER_ERROR
        # A backend may redirect or refuse a request that hasn't come through its proxy, so only a success tells.
        is_served_there = len(direct) == len(self.rule.backends) > 0 and all(map(_succeeds, direct))
        is_served_beside = len(self.rule.backends) == 1 and any(map(_succeeds, self.by_replica.values()))
        is_disproved = reply is not Reply.BAD_REQUEST and (is_served_there or is_served_beside or self.lacks_backend)
        return Origin.CONTROLLER_ERROR if is_disproved else Origin.EITHER

    def _origin_of_404(self, result: Result, of_backends: list[Result]) -> Origin:
        """Many an API has nothing at its rule's own path. Then only the length of the body tells the two apart."""
        own_sizes = registry.ingress_controller(self.rule.controller.product).not_found_bytes
        if not own_sizes or self.rule.is_grpc:
            return Origin.EITHER
        if result.size not in own_sizes:
            return Origin.APPLICATION
        return Origin.EITHER if any(each.size == result.size for each in of_backends) else Origin.CONTROLLER_ERROR

    def origins(self, seen: Observation) -> set[Origin]:
        return {self.origin_of(seen, result) for result in seen.results}

    def errors_in(self, seen: Observation) -> list[Result]:
        return [result for result in seen.results if self.origin_of(seen, result) is Origin.CONTROLLER_ERROR]

    @cached_property
    def failing(self) -> list[Observation]:
        """Of the replicas that give an error of their own on every retest."""
        retested = (seen for seen in self.by_replica.values() if len(seen.again) >= FAILURES_IN_A_ROW)
        return [seen for seen in retested if self.origins(seen) == {Origin.CONTROLLER_ERROR}]

    @cached_property
    def faltering(self) -> list[Observation]:
        """Of those that give one on some retests."""
        retested = (seen for seen in self.by_replica.values() if len(seen.again) >= FAILURES_IN_A_ROW)
        return [seen for seen in retested if seen not in self.failing and self.errors_in(seen)]

    @cached_property
    def passing(self) -> list[Observation]:
        return [seen for seen in self.by_replica.values() if self.origins(seen) <= {Origin.APPLICATION, Origin.EITHER}]

    @property
    def is_served(self) -> bool:
        """Whether every replica that was asked gives a success, as one does that wakes a backend from zero."""
        return bool(self.by_replica) and all(map(_succeeds, self.by_replica.values()))

    @property
    def reaches_application(self) -> bool:
        return any(self.origins(seen) == {Origin.APPLICATION} for seen in self.passing)

    @cached_property
    def possible_stand_ins(self) -> list[IngressRule]:
        """The wider rules whose backends may have given what passes for this one's answer."""
        wider = self._ingress.wider_than(self.rule) if self.reaches_application else []
        return [rule for rule in wider if not all(self._answers_otherwise(rule, each) for each in rule.backends)]

    def _answers_otherwise(self, wider: IngressRule, backend: Backend) -> bool:
        """A backend may redirect or refuse a request that hasn't come through its proxy, so only a 404 tells."""
        through = {reply for seen in self.passing for reply in replies_of(seen)}
        if self._ingress.is_empty(backend):
            return Reply.SUCCESS in through
        direct = self.backends_answer(backend)
        if not direct or wider.may_rewrite or any(result.proxy for result in direct.results):
            return False
        if Reply.NOT_FOUND in through:
            return through == {Reply.NOT_FOUND} and _succeeds(direct)
        return replies_of(direct) == {Reply.NOT_FOUND}


def is_understood(seen: Observation) -> bool:
    return not replies_of(seen) <= {Reply.NOT_UNDERSTOOD, Reply.BAD_REQUEST}


def _succeeds(seen: Observation) -> bool:
    return replies_of(seen) == {Reply.SUCCESS}
