"""Builds a call's route, and judges it. The map, `why`, the gate and `diff` all get their answers from here."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import SourceKind
from netprobe.model.question import StepKind, StepResult
from netprobe.model.report import Basis, Finding
from netprobe.model.snapshot import Network, Snapshot
from netprobe.routes.blame import Blame
from netprobe.routes.calls import Call
from netprobe.routes.clients import Clients
from netprobe.routes.components import EVERY_NODE
from netprobe.routes.enforcement import Policies
from netprobe.routes.ingress.evidence import IngressEvidence
from netprobe.routes.ingress.steps import OutsideSteps
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.probes import Aim, Probes
from netprobe.routes.route import Because, Route, Step
from netprobe.routes.steps.client import with_clients_own
from netprobe.routes.steps.connection import connection_steps
from netprobe.routes.steps.evidence import CallEvidence
from netprobe.routes.steps.exchange import exchange_steps
from netprobe.routes.steps.name import name_step
from netprobe.routes.steps.policy import dns_denial, evaluate, policy_steps
from netprobe.routes.udp import listens

STEP_ORDER = {kind: position for position, kind in enumerate(StepKind)}
# As an endpoint has it, if it is no node's.
OFF_THE_NODES = ""


class CallJudge:
    def __init__(
        self,
        snapshot: Snapshot,
        index: Index,
        probes: Probes,
        policies: Policies,
        clients: Clients,
        ingress: IngressEvidence,
        blame: Blame,
    ) -> None:
        self._snapshot, self._index, self._probes, self._policies = snapshot, index, probes, policies
        self._clients, self._blame = clients, blame
        self._answered = [route for route in clients.probed if route.passes and route.check.service]
        self._outside = OutsideSteps(index, ingress, probes, policies, blame)
        self._witnesses: dict[tuple[Aim, ...], ProbeRoute | None] = {}
        self._lookups_of = {
            dependency.client: judged
            for dependency, judged in policies.judged.items()
            if dependency.seen_in.kind is SourceKind.NAME_LOOKUP
        }

    def route(self, call: Call) -> Route:
        evidence = CallEvidence(call, self._index, self._probes, self._clients, self._blame)
        evaluated = evaluate(evidence, self._policies)
        steps = [
            *([self._name_step(evidence)] if call.name else []),
            *policy_steps(evidence, self._policies, evaluated),
            *connection_steps(evidence),
            *exchange_steps(evidence),
        ]
        for kind, finding in self._stops(evidence):
            steps = _stopped_by(steps, kind, finding, evidence.is_attached)
        steps += self._network_step(evidence, steps)
        steps = steps if evidence.is_attached else with_clients_own(steps, evidence)
        steps = self._outside.around(call, steps) if call.is_from_outside else steps
        probes = (*evidence.as_dialled, *(() if call.url and evidence.as_dialled else evidence.by_address))
        is_hidden = not probes or any(probe.was_kept_out for probe in probes)
        return Route(
            call,
            steps=tuple(sorted(steps, key=lambda step: STEP_ORDER[step.kind])),
            probes=probes,
            judgements=tuple(judgement for judged in evaluated for _, judgement in judged.flows),
            is_predicted_open=is_hidden and not call.is_from_node and self.is_server_alive(call),
        )

    def is_server_alive(self, call: Call) -> bool:
        if refs.kind(call.server) == "node":
            return self._index.answers_on(refs.short(call.server))
        port = self._index.port(call.server, call.port)
        # A port that is never probed, such as a UDP one, may be seen to be listened on.
        if (
            port
            and port.skip
            and any(listens(self._snapshot, end, port.protocol) for end in port.endpoints if end.ready)
        ):
            return True
        if any((route.check.service, route.check.service_port) == (call.server, call.port) for route in self._answered):
            return True
        return self.witness(call) is not None or any(url in self._snapshot.alive for url in call.targets)

    def witness(self, call: Call) -> ProbeRoute | None:
        """Any agent's probe that heard from the call's server."""
        aims = (*((refs.url(url), "") for url in call.targets), *([(call.server, call.port)] if call.server else []))
        if aims not in self._witnesses:
            probes = [probe for aim in aims for probe in self._probes.to(aim)]
            answered = next((probe for probe in probes if probe.passes and not probe.was_kept_out), None)
            # In a mesh nothing else may answer an agent. Only ready pods are probed, and a refusal comes from the pod.
            refused = (probe for probe in probes if probe.was_refused_by_mesh or probe.was_hung_up_on_by_mesh)
            self._witnesses[aims] = answered or next(refused, None)
        return self._witnesses[aims]

    def _name_step(self, evidence: CallEvidence) -> Step:
        dns, client = self._index.dns, evidence.call.client
        step, denial = name_step(evidence), dns_denial(self._policies, self._lookups_of.get(client))
        if not denial or not dns or (evidence.is_attached and not step.failed):
            return step
        findings = tuple(finding for _, finding in self._blame.stopping(client, dns.ref, 0))
        return replace(denial, findings=findings, basis=step.basis if evidence.is_attached else denial.basis)

    def _stops(self, evidence: CallEvidence) -> Iterator[tuple[StepKind, Finding]]:
        """The findings that stop the call where no agent's probe of it would show that, each with its step."""
        call = evidence.call
        host = call.dependency.host if call.dependency else ""
        for kind, finding in self._blame.stopping(call.client, call.server, call.number, host):
            if kind is not StepKind.NAME or call.name or not call.server:
                yield kind, finding
        # A DNS Service with no ready endpoint is sent no query.
        if call.name and call.pod and not call.pod.own_resolver and (dns := self._index.dns):
            yield from ((StepKind.NAME, finding) for finding in self._blame.servers.get(dns.ref, ()))
        # No agent stands in for the API server, for a workload on nodes that have none, or behind a policy.
        if all(probe.was_kept_out for probe in (*evidence.by_address, *evidence.as_dialled)):
            yield from ((StepKind.ENDPOINT, finding) for finding in self._blame.servers.get(call.server, ()))

    def _network_step(self, evidence: CallEvidence, steps: list[Step]) -> list[Step]:
        """A fault between the client's nodes and the server's, if the call's own probes don't show it."""
        blame = self._blame
        findings = list(self._on_its_nodes_and_links(evidence)) if blame.nodes or blame.links else []
        # Where a policy hides an endpoint from the agents, their probes of each other still test the way to its node.
        hidden = {step.endpoint.node for step in steps if step.endpoint and step.because is Because.AGENT_KEPT_OUT}
        for node in sorted(hidden):
            between = evidence.from_agents((refs.node(node), ""))
            findings += [
                blame.probes[probe.check] for probe in between if probe.failures and probe.check in blame.probes
            ]
        shown = {finding.id for step in steps for finding in step.findings}
        news = {finding.id: finding for finding in findings if finding.id not in shown}
        if not news:
            return []
        step = Step(StepKind.NETWORK, StepResult.FAILED, Because.FINDING, Basis.OBSERVED, findings=tuple(news.values()))
        return [replace(step, is_intermittent=blame.degrading.issuperset(news))]

    def _on_its_nodes_and_links(self, evidence: CallEvidence) -> Iterator[Finding]:
        call, blame = evidence.call, self._blame
        if evidence.port:
            there = {endpoint.node for endpoint in evidence.port.endpoints if endpoint.ready}
        else:
            there = {refs.short(call.server) if refs.kind(call.server) == "node" else OFF_THE_NODES}
        here = {vantage.node for vantage in call.vantages}
        for node in sorted((here | there) & blame.nodes.keys()) if here and there else ():
            yield from blame.nodes[node]
        # Links are measured between pods, which says nothing of a host's way out of the cluster.
        if all(vantage.network is Network.HOST for vantage in call.vantages):
            there -= {OFF_THE_NODES}
        for ends, findings in blame.links.items():
            if any(_is_on(ends, near, far) for near, far in ((here, there), (there, here))):
                yield from findings


def _is_on(link: frozenset[str], near: set[str], far: set[str]) -> bool:
    """Whether traffic from the near nodes to the far ones takes a link: one between two nodes, or any of one node."""
    starts = near if EVERY_NODE in link else link & near
    return any((far & link if len(link) == 2 else far) - {start} for start in starts)


def _stopped_by(steps: list[Step], kind: StepKind, finding: Finding, is_attached: bool) -> list[Step]:
    """The steps, with the finding attached to the one at which it stops the call."""
    if failed := next((step for step in steps if step.kind is kind and step.failed), None):
        # The finding may have seen what the step only predicts, as in a proxy's count of denials.
        basis = Basis.OBSERVED if finding.basis is Basis.OBSERVED and failed.ruling else failed.basis
        findings = failed.findings if finding in failed.findings else (*failed.findings, finding)
        return [replace(step, findings=findings, basis=basis) if step is failed else step for step in steps]
    # A denial may be of another port, and what is only predicted gives way to the client's own probe.
    is_denial = kind in (StepKind.EGRESS_POLICY, StepKind.INGRESS_POLICY, StepKind.MESH)
    if is_denial or (is_attached and finding.basis is not Basis.OBSERVED):
        return steps
    stopped = Step(kind, StepResult.FAILED, Because.FINDING, finding.basis, findings=(finding,))
    return [stopped, *(step for step in steps if step.kind is not kind or step.endpoint)]
