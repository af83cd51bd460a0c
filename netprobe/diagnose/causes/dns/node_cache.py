"""A node's DNS cache that has stopped answering. It takes the queries for the DNS Service's own ClusterIP."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.dns_caches import cache_on, faults_of_caches
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, Works, found
from netprobe.diagnose.wording import commonest, given, listed
from netprobe.localise.search import explained
from netprobe.model.report import Cause
from netprobe.model.snapshot import Role


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := faults_of_caches(case)):
        return
    routes, nodes = explained(faults), {fault.component.node for fault in faults}
    caches = {node: pod for node in sorted(nodes) if (pod := cache_on(case, node))}
    place, first = case.place(nodes), caches[min(caches)]
    behind = [
        route for route in case.passing(Role.ENDPOINT, touching=nodes) if route.check.service == routes[0].check.service
    ]
    troubled = case.troubled_pods({node: pod.ref for node, pod in caches.items()}, nodes)
    yield Draft(
        cause=Cause.DNS_SERVER_FAILING,
        key=place.key,
        where=[*place.where, *(pod.ref for pod in caches.values())],
        summary=f"Pods on {place.text} get no answer from their node's DNS cache, "
        f"{listed((pod.name for pod in caches.values()), 2)} ({commonest(routes)}).",
        faults=faults,
        evidence=[found(*troubled.values()), Fails(routes), Works(behind)],
        ruled_out=[*given(behind, "the cluster's DNS servers"), "the Service proxy, which these queries don't pass"],
        next=[case.commands.logs(first.ref), case.commands.about("delete", first.ref)],
        effects=effects(breaks=calls_of(routes), troubles=troubled),
    )


DETECTORS = [detect]
