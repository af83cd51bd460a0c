"""Plans the requests through ingress controllers. A page is no health check, so each rule gets as few as will do."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import addresses
from netprobe.model.index import Index
from netprobe.model.ingress import Backend, BackendProtocol, IngressRule, Listener
from netprobe.model.ingress_index import IngressIndex
from netprobe.model.inventory import Endpoint, Pod
from netprobe.model.probe import Probe, Protocol
from netprobe.model.snapshot import NODE_NETWORKS, Check, Network, Observation, Role, Vantage
from netprobe.plan.checks import RETESTS, families
from netprobe.routes.ingress.replies import Reply, replies_of
from netprobe.routes.ingress.requests import RuleRequests, is_understood

# An application's page may take longer than a health check would.
REQUEST_TIMEOUT = 3.0
MOST_RULES, MOST_REPLICAS, MOST_STAND_INS = 300, 8, 3
# A replica that is out of date lacks the newest rules. The older ones are each asked of one replica.
RULES_ON_EVERY_REPLICA = 20
MOST_PODS_RETESTED = 4
NOTHING_TO_COMPARE = {Reply.SUCCESS, Reply.NOT_UNDERSTOOD, Reply.REFUSED, Reply.UNREACHED}


def requested_rules(ingress: IngressIndex) -> list[IngressRule]:
    newest_first = sorted(ingress.rules.values(), key=lambda rule: (-rule.created, rule.owner, rule.id))
    return [rule for rule in newest_first if not rule.skip and not rule.is_refused][:MOST_RULES]


def ingress_checks(index: Index) -> Iterator[Check]:
    ingress, certified = IngressIndex(index), set[tuple[str, str, int]]()
    for turn, rule in enumerate(requested_rules(ingress)):
        is_requested = not ingress.why_not_requested(rule)
        if rule.controller.is_outside and is_requested:
            for backend in rule.backends:
                if backend.protocol:
                    yield from _to_backend(index, ingress, rule, backend, backend.protocol)
        replicas = _replicas(ingress, rule) if rule.listeners else []
        if replicas and (turn >= RULES_ON_EVERY_REPLICA or len(replicas) > MOST_REPLICAS):
            count = 1 if turn >= RULES_ON_EVERY_REPLICA else MOST_REPLICAS
            replicas = [replicas[(turn * count + step) % len(replicas)] for step in range(count)]
        for pod in replicas:
            listener = rule.listeners[0]
            yield from _through(index, rule, pod, listener) if is_requested else ()
            served = (pod.ref, rule.request_host, listener.port)
            if rule.has_tls and listener.has_tls and served not in certified:
                certified.add(served)
                yield from _for_certificate(index, rule, pod, listener)


def counter_checks(index: Index) -> Iterator[Check]:
    """The pages on which the controllers count their answers."""
    ingress = IngressIndex(index)
    counting = (rule for rule in ingress.rules.values() if rule.controller.metrics_port and not rule.skip)
    for rule in {rule.controller.workloads: rule for rule in counting}.values():
        for pod in _replicas(ingress, rule)[:MOST_REPLICAS]:
            port = rule.controller.metrics_port
            probe = Probe(Protocol.REQUESTS, pod.addresses[0], port, "/metrics", timeout=REQUEST_TIMEOUT)
            for source in _sender(index, pod.node, probe.host):
                yield Check(source, Role.COUNTERS, probe, pod.node, pod=pod.ref)


def ingress_follow_ups(index: Index, seen: dict[Check, Observation]) -> dict[Check, int]:
    by_rule = defaultdict(list)
    for observation in seen.values() if index.inventory.ingress_rules else ():
        if observation.check.rule:
            by_rule[observation.check.rule].append(observation)
    ingress, tries = IngressIndex(index), dict[Check, int]()
    for rule_id, observations in by_rule.items():
        if not (rule := ingress.rules.get(rule_id)):
            continue
        requests = RuleRequests(rule, observations, ingress)
        tries |= {check: 1 for check in _to_stand_ins(index, ingress, requests) if check not in seen}
        tries |= {each.check: RETESTS - len(each.again) for each in _pods_to_ask_again(requests)}
        if any(replies_of(each) != {Reply.SUCCESS} for each in observations if each.check.role is not Role.BACKEND_POD):
            direct = [check for check in _to_backends(index, ingress, requests) if check not in seen]
            tries |= dict.fromkeys(direct, 1)
            # Until a backend has answered, the error may be the application's own, which gets no retest.
            if not direct or any(each.check.role is Role.BACKEND for each in observations):
                erring = (each for each in requests.by_replica.values() if requests.errors_in(each))
                tries |= {each.check: RETESTS - len(each.again) for each in erring}
                tries |= {check: 1 for check in _other_ways(index, ingress, requests) if check not in seen}
    return tries


def _pods_to_ask_again(requests: RuleRequests) -> Iterator[Observation]:
    """Those that fail where another serves, and that one, in case all of them fail now and then."""
    for answers in map(requests.of_pods, requests.rule.backends):
        if answers.erring and answers.control:
            yield from (*answers.erring[:MOST_PODS_RETESTED], answers.control)


def _to_backends(index: Index, ingress: IngressIndex, requests: RuleRequests) -> Iterator[Check]:
    rule, answers = requests.rule, requests.by_replica.values()
    if rule.controller.is_outside or any(not replies_of(each) <= NOTHING_TO_COMPARE for each in answers):
        for backend in rule.backends:
            first = backend.protocol or BackendProtocol.of(has_tls=False, is_grpc=rule.is_grpc)
            direct = requests.to_backend(backend).get(first)
            # Other protocols are tried only on a port that doesn't answer the one that it is said to speak.
            for protocol in BackendProtocol if direct and not is_understood(direct) else [first]:
                yield from _to_backend(index, ingress, rule, backend, protocol)


def _to_stand_ins(index: Index, ingress: IngressIndex, requests: RuleRequests) -> Iterator[Check]:
    """The same request, straight to the backends that would get it if the controller had dropped the rule."""
    rule = requests.rule
    for wider in requests.possible_stand_ins[:MOST_STAND_INS]:
        if wider.may_rewrite or (wider.skip and not wider.is_only_a_rival):
            continue
        for backend in (backend for backend in wider.backends if _may_be_asked(index, ingress, backend)):
            protocol = backend.protocol or BackendProtocol.of(has_tls=False, is_grpc=rule.is_grpc)
            if protocol.is_grpc == rule.is_grpc:
                yield from _to_backend(index, ingress, rule, backend, protocol)


def _may_be_asked(index: Index, ingress: IngressIndex, backend: Backend) -> bool:
    port = ingress.port_of(backend)
    return port is not None and not (index.services[backend.service].skip or port.skip or port.skip_cluster_ip)


def _other_ways(index: Index, ingress: IngressIndex, requests: RuleRequests) -> Iterator[Check]:
    """The same request, through the controller's other replicas or its other listener."""
    rule, answers = requests.rule, list(requests.by_replica.values())
    erring = [each for each in answers if requests.errors_in(each)]
    for pod in _replicas(ingress, rule)[:MOST_REPLICAS] if erring else ():
        yield from _through(index, rule, pod, rule.listeners[0])
    # The controller may send all plain requests to its TLS listener, or have the rule only there.
    for answer in answers if not rule.has_tls and not rule.asked_path else ():
        replies, replica = replies_of(answer), index.pods.get(answer.check.pod)
        if replica and (replies == {Reply.REDIRECT} or (replies == {Reply.NOT_FOUND} and answer in erring)):
            for listener in rule.listeners[1:]:
                yield from _through(index, rule, replica, listener)


def _replicas(ingress: IngressIndex, rule: IngressRule) -> list[Pod]:
    return [pod for pod in ingress.replicas(rule) if not pod.skip]


def _through(index: Index, rule: IngressRule, pod: Pod, listener: Listener) -> Iterator[Check]:
    protocol = BackendProtocol.of(has_tls=listener.has_tls, is_grpc=rule.is_grpc)
    probe = _request(rule, pod.addresses[0], listener.port, protocol)
    for source in _sender(index, pod.node, probe.host):
        yield Check(source, Role.INGRESS, probe, pod.node, rule.owner, pod=pod.ref, rule=rule.id)


def _for_certificate(index: Index, rule: IngressRule, pod: Pod, listener: Listener) -> Iterator[Check]:
    probe = Probe(Protocol.TLS, pod.addresses[0], listener.port, tls=True, verify=False)
    probe = replace(probe, server_name=rule.request_host, fetch_chain=True)
    for source in _sender(index, pod.node, probe.host):
        yield Check(source, Role.SITE_CERTIFICATE, probe, pod.node, rule.owner, pod=pod.ref)


def _to_backend(
    index: Index, ingress: IngressIndex, rule: IngressRule, backend: Backend, protocol: BackendProtocol
) -> Iterator[Check]:
    port = ingress.port_of(backend)
    ready = [endpoint for endpoint in (port.endpoints if port else ()) if endpoint.ready]
    for end in sorted(ready, key=lambda end: not index.answers(Vantage(end.node, Network.HOST)))[:1]:
        yield from to_endpoint(index, rule, end, protocol)


def to_endpoint(index: Index, rule: IngressRule, end: Endpoint, protocol: BackendProtocol) -> Iterator[Check]:
    probe = _request(rule, end.address, end.port, protocol)
    # Without this, many applications only redirect to HTTPS.
    probe = replace(probe, headers=(*probe.headers, ("X-Forwarded-Proto", "https" if rule.has_tls else "http")))
    for source in _sender(index, end.node, end.address):
        yield Check(source, Role.BACKEND, probe, end.node, rule.owner, pod=end.pod, rule=rule.id)


def _request(rule: IngressRule, address: str, port: int, protocol: BackendProtocol) -> Probe:
    host = rule.request_host
    return Probe(
        Protocol.GRPC if protocol.is_grpc else Protocol.HTTP,
        address,
        port,
        subject="" if protocol.is_grpc else rule.request_path,
        tls=protocol.has_tls,
        verify=False,
        timeout=REQUEST_TIMEOUT,
        server_name=host,
        headers=(("Host", host),) if host else (),
    )


def _sender(index: Index, node: str, address: str) -> list[Vantage]:
    """The pod's own host if it can be had: no policy keeps that out, and no link between nodes is in the way."""
    nearest = [*(Vantage(node, network) for network in reversed(NODE_NETWORKS)), *index.sources[:2]]
    able = (each for each in nearest if index.answers(each) and addresses.family(address) in families(index, each))
    return list(able)[:1]
