"""The names and addresses that a responder may paste into the page's search, as from a log or an alert."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.probe import host_port
from netprobe.model.snapshot import Snapshot
from netprobe.report.page.limits import cut


class SearchTerms:
    def __init__(self, snapshot: Snapshot) -> None:
        self._index = Index(snapshot.inventory, snapshot.agents)
        self._claims = defaultdict(list)
        for rule in snapshot.inventory.ingress_rules:
            self._claims[rule.owner].append(rule.claim)

    def of(self, members: Iterable[str], most: int) -> list[str]:
        """Return the terms for a box with these members. The search matches any part of a term."""
        services_first = sorted(members, key=lambda ref: refs.kind(ref) != "service")
        terms = dict.fromkeys(islice((term for ref in services_first for term in self._of(ref)), most))
        return list(map(cut, terms))

    def _of(self, ref: str) -> Iterator[str]:
        index = self._index
        if service := index.services.get(ref):
            full_name = f"{service.name}.{service.namespace}.svc.{index.cluster_domain}"
            for host in (full_name, *service.cluster_ips, *(service.exposure.addresses if service.exposure else ())):
                yield from [host_port(host, port.port) for port in service.ports] or [host]
            yield from (host_port(each.address, each.port) for port in service.ports for each in port.endpoints)
        elif refs.kind(ref) == "node" and refs.short(ref) in index.nodes:
            yield from index.nodes[refs.short(ref)].addresses
        yield from self._claims.get(ref, ())
        for pod in index.pods_of.get(ref, ()):
            yield from () if pod.ending else (pod.name, *pod.addresses)
