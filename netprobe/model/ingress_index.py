"""Look-ups into an inventory's ingress rules: whose requests each gets, and what an outside URL leads to."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.ingress import Backend, BackendProtocol, Exposure, IngressRule, PathMatch, best_match
from netprobe.model.inventory import Dependency, Endpoint, Pod, Service, ServicePort, Source, SourceKind
from netprobe.model.note import NoteKind
from netprobe.model.probe import GRPC_HEALTH, Probe, Protocol


class Entry(NamedTuple):
    """What a URL leads to from outside. Any part may be missing."""

    service: Service | None = None
    port: ServicePort | None = None
    node: str = ""
    """The node whose own address the URL dials."""
    rule: IngressRule | None = None
    of_host: tuple[IngressRule, ...] = ()
    """All the rules for its host, whatever their paths."""

    @property
    def is_known(self) -> bool:
        return bool(self.service or self.of_host)


class IngressIndex:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.rules = {rule.id: rule for rule in index.inventory.ingress_rules}
        self.of_owner: dict[str, list[IngressRule]] = defaultdict(list)
        self._of_host: dict[str, list[IngressRule]] = defaultdict(list)
        self._at_path: dict[tuple[str, str], list[IngressRule]] = defaultdict(list)
        for rule in self.rules.values():
            self._at_path[rule.host, rule.path.rstrip("/")].append(rule)
            self.of_owner[rule.owner].append(rule)
            self._of_host[rule.host].append(rule)

    def replicas(self, rule: IngressRule) -> list[Pod]:
        return replicas_of(self._index, rule)

    def port_of(self, backend: Backend) -> ServicePort | None:
        service = self._index.services.get(backend.service)
        ports = (port for port in (service.ports if service else ()) if port.protocol == "TCP")
        return next((port for port in ports if backend.port in (str(port.port), port.name)), None)

    def comparable_pods(self, rule: IngressRule, backend: Backend) -> list[Endpoint]:
        """An endpoint for each of its ready pods, if there are several and each may be sent the rule's GET."""
        port = self.port_of(backend) if backend.protocol and not (backend.protocol.is_grpc or rule.is_grpc) else None
        # A pod of a dual-stack Service is an endpoint twice.
        ends = reversed(port.endpoints) if port else ()
        by_pod = {end.pod: end for end in ends if end.ready and end.pod in self._index.pods}
        return [by_pod[pod] for pod in sorted(by_pod)] if len(by_pod) > 1 and not self.why_not_requested(rule) else []

    def strangers_in(self, backend: Backend) -> set[str]:
        """The pods that its Service selects, and that run another program than its own."""
        service = self._index.services.get(backend.service)
        workloads = service.strangers if service else ()
        return {pod.ref for workload in workloads for pod in self._index.pods_of.get(workload, ())}

    def calls_to(self, rule: IngressRule, backend: Backend) -> list[Dependency]:
        """The call that the rule has each of its controller's workloads make. One that no pod makes is its own."""
        if rule.skip or not (backend.is_missing or backend.service in self._index.services):
            return []
        (namespace, name), port = refs.split(backend.service), self.port_of(backend)
        number = port.port if port else int(backend.port) if backend.port.isdecimal() else 0
        is_refused = rule.is_refused or backend.lacks_grant or self.winner_over(rule)
        # An Ingress that is a canary leaves its requests to the main one while it has no backend.
        is_canary = rule.is_conditional and refs.kind(rule.owner) == "ingress"
        call = Dependency(
            client=rule.owner,
            server=backend.service if number and not backend.is_missing else "",
            seen_in=Source(SourceKind.INGRESS),
            port=number,
            by_name=False,
            over_http=backend.protocol is BackendProtocol.HTTP,
            host=f"{name}.{namespace}",
            protocol="TCP",
            declared_by=rule.owner,
            is_required=not (is_refused or is_canary or self.is_fallback(rule)),
        )
        workloads = rule.controller.workloads if port and not is_refused else ()
        return [replace(call, client=workload) for workload in workloads] or [call]

    def calls_of(self, *rules: IngressRule) -> set[Dependency]:
        return {call for rule in rules for backend in rule.backends for call in self.calls_to(rule, backend)}

    def fronts(self, rule: IngressRule) -> list[Service]:
        """The Services in front of its controller."""
        return [self._index.services[ref] for ref in rule.controller.services if ref in self._index.services]

    def front_ports(self, rule: IngressRule) -> list[tuple[Service, ServicePort]]:
        """The ports by which its requests come in from outside."""
        first = rule.listeners[0] if rule.listeners else None
        is_own = first and (first.has_tls or not rule.has_tls or first.service_port != 80)
        number = (first.service_port if first and is_own else 0) or (443 if rule.has_tls else 80)
        ports = ((each, self._index.port(each.ref, f"{number}/TCP")) for each in self.fronts(rule) if each.exposure)
        return [(service, port) for service, port in ports if port]

    def is_empty(self, backend: Backend) -> bool:
        """Whether the API shows that a backend has no ready endpoint, or doesn't exist."""
        service, port = self._index.services.get(backend.service), self.port_of(backend)
        if not service or service.skip:
            return backend.is_missing
        return not port or self.has_no_endpoint(port)

    def has_no_endpoint(self, port: ServicePort) -> bool:
        is_whole = not port.skip_cluster_ip and "endpointslices" not in self._index.inventory.unlisted
        return is_whole and not any(endpoint.ready for endpoint in port.endpoints)

    def why_not_requested(self, rule: IngressRule) -> str:
        """Why no request may be sent for a rule, whatever its controller. Empty if one may."""
        if rule.match is PathMatch.PATTERN and not rule.asked_path:
            return "its path is a pattern"
        if rule.is_grpc and not rule.takes_path(GRPC_HEALTH):
            return "it doesn't route gRPC's health check, which is all that netprobe sends"
        if rule.is_conditional:
            return "it takes only some of that path's requests"
        if not rule.asked_path and not self._gets_its_request(rule):
            return "another rule would take it"
        for backend in (backend for backend in rule.backends if not backend.is_missing):
            service, port = self._index.services.get(backend.service), self.port_of(backend)
            if not service:
                return "its backend is in a namespace that wasn't surveyed"
            is_opted_out = port and port.skip_cluster_ip and port.skip_cluster_ip.kind is NoteKind.POD_OPTED_OUT
            if why := service.skip or (port and (port.skip_cluster_ip if is_opted_out else port.skip)):
                return f"its backend is left alone: {why}"
        return "" if rule.backends or rule.asked_path else "it leads to no Service"

    def unserved_node(self, entry: Entry) -> str:
        """The node that a URL dials, if externalTrafficPolicy: Local has it drop what comes in there."""
        exposure = entry.service.exposure if entry.service else None
        served = {endpoint.node for endpoint in entry.port.endpoints if endpoint.ready} if entry.port else set()
        is_whole = entry.port and not entry.port.skip_cluster_ip
        return entry.node if exposure and exposure.is_local and is_whole and served and entry.node not in served else ""

    def is_fallback(self, rule: IngressRule) -> bool:
        """Controllers differ on what an Ingress's defaultBackend gets beside its rules, if anything."""
        return rule.match is PathMatch.DEFAULT and not rule.host and len(self.of_owner[rule.owner]) > 1

    def winner_over(self, rule: IngressRule) -> IngressRule | None:
        """The older rule of another object that claims the same host and path, and sends it elsewhere."""
        # A cloud makes a load balancer for each Ingress, or orders those that share one by its own annotations.
        if not _competes(rule) or (rule.controller.is_outside and rule.owner.startswith("ingress/")):
            return None
        same = (other for other in self._beside(rule) if (other.path, other.match) == (rule.path, rule.match))
        first = min(filter(_competes, same), key=lambda other: (other.created, other.owner), default=rule)
        is_elsewhere = self._destinations(first) != self._destinations(rule)
        return first if first.owner != rule.owner and is_elsewhere else None

    def wider_than(self, rule: IngressRule) -> list[IngressRule]:
        """The rules that would send its request to another backend, if the controller dropped it or its object."""
        host, path = rule.request_host, rule.request_path
        hosts = {rule.host, host, "", *(f"*{host[at:]}" for at, letter in enumerate(host) if letter == ".")}
        others = [
            other
            for claimed in sorted(hosts)
            for other in self._of_host.get(claimed, ())
            if other.id != rule.id and other.may_take_path(path) and other.takes_host(host)
            if not (other.is_refused or other.is_conditional) and _share_a_listener(rule, other)
        ]
        of_others = (other for other in others if other.owner != rule.owner)
        patterns = (other for other in others if other.match is PathMatch.PATTERN)
        found = filter(None, (best_match(others, host, path), best_match(of_others, host, path), *patterns))
        own = self._destinations(rule)
        return list({each.id: each for each in found if not self._destinations(each) <= own}.values())

    def _gets_its_request(self, rule: IngressRule) -> bool:
        """Whether a plain request for the rule's own host and path would be routed by it, and by no other."""
        if self.is_fallback(rule):
            return False
        return best_match(self._beside(rule), rule.request_host, rule.request_path) is rule

    def entry_of(self, probe: Probe, resolved: Collection[str] = ()) -> Entry:
        """`resolved` has the addresses that the URL's name was seen to have."""
        host = probe.host.lower().rstrip(".")
        dialled = {host, *resolved} - {""}
        service, port = self._exposed_at(dialled, probe.port)
        node = next((self._index.node_at[each] for each in sorted(dialled) if each in self._index.node_at), "")

        def is_behind(rule: IngressRule) -> bool:
            if service:
                return service.ref in rule.controller.services
            return not dialled.isdisjoint(rule.controller.addresses)

        def is_for_it(rule: IngressRule) -> bool:
            if not rule.takes_host(host) or (rule.host and addresses.parse(host)):
                return False
            # A rule with no host would claim every URL in the world.
            return is_behind(rule) or (bool(rule.host) and not (service and rule.controller.services))

        is_request = probe.protocol in (Protocol.HTTP, Protocol.GRPC, Protocol.TLS)
        candidates = list(filter(is_for_it, self.rules.values())) if is_request else []
        candidates = list(filter(is_behind, candidates)) or candidates
        # Of a redirect on the plain listener and the site on the other, the URL's scheme picks one.
        by_scheme = [rule for rule in candidates if rule.has_tls == probe.tls]
        path = GRPC_HEALTH if probe.protocol is Protocol.GRPC else probe.subject.partition("?")[0] or "/"
        is_routed = any(not rule.owner.startswith("ingress/") for rule in by_scheme)
        rule = (best_match(by_scheme, host, path) if is_routed else None) or best_match(candidates, host, path)
        if probe.protocol is Protocol.TLS:
            # A handshake has no path.
            rule = rule or next(iter(by_scheme or candidates), None)
        return Entry(service, port, node, rule, tuple(candidates))

    def _exposed_at(self, dialled: set[str], number: int) -> tuple[Service | None, ServicePort | None]:
        is_node = not dialled.isdisjoint(self._index.node_at)
        for service, exposure in self.exposed:
            for port in (port for port in service.ports if port.protocol == "TCP"):
                by_address = port.port == number and not dialled.isdisjoint(exposure.addresses)
                if by_address or (is_node and exposure.node_ports.get(port.key) == number):
                    return service, port
        return None, None

    @cached_property
    def exposed(self) -> list[tuple[Service, Exposure]]:
        return [(service, service.exposure) for service in self._index.services.values() if service.exposure]

    def _beside(self, rule: IngressRule) -> list[IngressRule]:
        """The rules on the same listener that could take its request, with itself. gRPC's has a path of its own."""
        rivals = self._of_host[rule.host] if rule.is_grpc else self._at_path[rule.host, rule.path.rstrip("/")]
        return [other for other in rivals if other is rule or _share_a_listener(rule, other)]

    def _destinations(self, rule: IngressRule) -> set[tuple[str, str]]:
        """One object may name a port that another gives by number."""
        return {(each.service, port.key if (port := self.port_of(each)) else each.port) for each in rule.backends}


def replicas_of(index: Index, rule: IngressRule) -> list[Pod]:
    """The controller's pods that are sent requests."""
    pods = (pod for workload in rule.controller.workloads for pod in index.pods_of.get(workload, ()))
    return sorted((pod for pod in pods if pod.ready and pod.addresses and not pod.ending), key=lambda pod: pod.name)


def _competes(rule: IngressRule) -> bool:
    is_on_purpose = rule.is_conditional or rule.is_ordered or rule.match is PathMatch.DEFAULT or not rule.backends
    return not is_on_purpose and not rule.is_refused


def _share_a_listener(rule: IngressRule, other: IngressRule) -> bool:
    ours, theirs = rule.controller, other.controller
    if not ours.workloads:
        return bool(ours.ref) and (ours.ref, ours.addresses, rule.has_tls) == (
            theirs.ref,
            theirs.addresses,
            other.has_tls,
        )
    return ours.workloads == theirs.workloads and not set(rule.listeners).isdisjoint(other.listeners)
