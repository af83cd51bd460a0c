"""Pods whose look-ups of an existing Service keep failing. Nearly always another finding says why, and this folds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import failed, found
from netprobe.diagnose.harm import logged_as, without_dns
from netprobe.model import refs
from netprobe.model.inventory import Pod
from netprobe.model.logged import LoggedFailure, Symptom
from netprobe.model.question import StepKind
from netprobe.model.report import Cause, Severity
from netprobe.model.snapshot import DNS_CACHE_SECONDS
from netprobe.routes.blame import Stop

Lines = list[tuple[Pod, LoggedFailure]]
# A query that went to the pod before is logged only once the resolver has given up on it.
RESOLVER_PATIENCE_SECONDS = 20


def detect(case: Case) -> Iterator[Draft]:
    index, failing = case.index, defaultdict[str, Lines](list)
    for logged in index.inventory.logged_failures:
        pod, service = index.pods.get(logged.pod), index.services.get(logged.server)
        if logged.symptom is not Symptom.LOOKUP_FAILED or not logged.is_ongoing or logged.lines < 2:
            continue
        if not pod or pod.ending or not service or service.ref in case.snapshot.changed:
            continue
        is_settled = index.inventory.taken - service.created > DNS_CACHE_SECONDS
        is_whole = service.cluster_ips or all(each.ready and not each.ending for each in index.selected(service))
        if is_settled and is_whole and not service.skip:
            failing[pod.workload].append((pod, logged))
    for workload, lines in failing.items():
        yield _allowing_for_new_dns_pods(case, _draft(case, workload, lines), lines)


def _draft(case: Case, workload: str, lines: Lines) -> Draft:
    pods, (first, logged) = [pod for pod, _ in lines], lines[0]
    stops = [(workload, each.server) for _, each in lines]
    return Draft(
        cause=Cause.POD_NETWORK_BROKEN,
        key=f"{workload}:dns",
        where=[workload],
        summary=f"{refs.short(workload)} can't look up {logged.host}, although that Service exists and the "
        "cluster's DNS answers netprobe's agents. Suspect its own resolv.conf, or a firewall rule on its queries.",
        evidence=[
            failed(*(logged_as(case, *line) for line in lines[:2])),
            found(f"{first.name} is on {first.node}"),
        ],
        alternatives=[Cause.DNS_POLICY_WRONG],
        witnesses=[pod.ref for pod in pods],
        next=[case.commands.about("exec", first.ref, "--", "cat", "/etc/resolv.conf")],
        stopped_calls=[Stop(client, server, StepKind.NAME) for client, server in stops],
        effects=effects(troubles=[pod.ref for pod in pods]),
        follows_from=[
            without_dns(case, pods)
            | effects(stops=stops, breaks=all_calls_to(*(server for _, server in stops)), troubles=[first.ref])
        ],
    )


def _allowing_for_new_dns_pods(case: Case, draft: Draft, lines: Lines) -> Draft:
    """Restarting the DNS pods is the first thing that many try, and it loses a few queries."""
    latest, host = max((logged.last, logged.host) for _, logged in lines)
    serving = case.index.selected(case.index.dns) if case.index.dns else ()
    if not (new := [pod for pod in serving if latest - pod.created < RESOLVER_PATIENCE_SECONDS]):
        return draft
    doubt = (
        f"{refs.short(draft.where[0])} failed to look up {host} just as the cluster's DNS pods were replaced. "
        "That may be all there is to it: survey again in a minute."
    )
    causes = draft.follows_from[0] | effects(names=[pod.workload for pod in new])
    return replace(
        draft,
        severity=Severity.WARNING,
        summary=doubt,
        doubt=doubt,
        follows_from=[causes],
        next=[case.commands.logs(lines[0][0].ref)],
    )


DETECTORS = [detect]
