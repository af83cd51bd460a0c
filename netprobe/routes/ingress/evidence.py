"""All that a snapshot shows of the ways in from outside: requests, certificates, and the URLs that the user named."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.model.index import Index
from netprobe.model.ingress import IngressRule
from netprobe.model.ingress_index import Entry, IngressIndex
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import Observation, Role, Snapshot
from netprobe.model.url import parse_url
from netprobe.routes.components import Component, Part
from netprobe.routes.ingress.requests import RuleRequests
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.probes import Probes


class IngressEvidence:
    def __init__(self, snapshot: Snapshot, index: Index, probes: Probes) -> None:
        self.index = IngressIndex(index)
        self.rules = [rule for rule in self.index.rules.values() if not rule.skip]
        self.from_outside = snapshot.from_outside
        by_rule: dict[str, list[Observation]] = defaultdict(list)
        for route in (*probes.of_role(Role.INGRESS), *probes.of_role(Role.BACKEND), *probes.of_role(Role.BACKEND_POD)):
            by_rule[route.check.rule].append(route.observation)
        changed = set(snapshot.changed)
        self._requests = {}
        for rule in self.index.rules.values():
            is_steady = changed.isdisjoint(backend.service for backend in rule.backends)
            self._requests[rule.id] = RuleRequests(rule, by_rule[rule.id] if is_steady else (), self.index)
        self._certificates: dict[tuple[str, int], list[Observation]] = defaultdict(list)
        for route in probes.of_role(Role.SITE_CERTIFICATE):
            self._certificates[route.check.probe.server_name, route.check.probe.port].append(route.observation)

        resolved = {url: set[str]() for url in (*snapshot.targets, snapshot.asked_url) if url}
        for route in probes.of_role(Role.TARGET):
            resolved.get(route.check.url, set()).update(result.address for result in route.results)
        resolved.get(snapshot.asked_url, set()).update(result.address for result in snapshot.from_outside)
        entries = {url: self.index.entry_of(parse_url(url), addresses) for url, addresses in resolved.items()}
        self.entries: dict[str, Entry] = {url: entry for url, entry in entries.items() if entry.is_known}
        """What each URL that the user named leads to, if it leads into the cluster."""

    def requests(self, rule: IngressRule) -> RuleRequests:
        return self._requests[rule.id]

    def certificates(self, rule: IngressRule) -> list[Observation]:
        """What each replica serves for the rule's host, of those that completed a handshake."""
        port = rule.listeners[0].port if rule.has_tls and rule.listeners else 0
        pods = {pod.ref for pod in self.index.replicas(rule)}
        fetched = (seen for seen in self._certificates.get((rule.request_host, port), ()) if seen.check.pod in pods)
        return sorted((seen for seen in fetched if seen.results[-1].valid_until), key=lambda seen: seen.check.pod)

    def urls_of(self, rule: IngressRule) -> list[str]:
        return [url for url, entry in self.entries.items() if entry.rule is rule]

    def failures(self) -> Iterator[ProbeRoute]:
        """For the localiser: the wrong answers, each testing the component that gave it."""
        for rule in self.rules:
            requests = self.requests(rule)
            for seen in (*requests.failing, *requests.faltering):
                yield _testing(seen, Component(Part.INGRESS_RULE, what=rule.id))
        for (host, _), fetched in self._certificates.items():
            for seen in fetched:
                if seen.again and all(result.outcome is Outcome.TLS_INVALID for result in seen.again):
                    yield _testing(seen, Component(Part.SITE_CERTIFICATE, what=host))


def _testing(seen: Observation, component: Component) -> ProbeRoute:
    return ProbeRoute(seen, seen.check, seen.results[-1:], attempts=1, retested=True, tests=(component,))
