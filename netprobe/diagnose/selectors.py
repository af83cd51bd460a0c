"""Services that don't fit their pods. The API alone shows these."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from netprobe.diagnose import evidence
from netprobe.diagnose.case import ANYWHERE, Case, Draft, finding_id, listed
from netprobe.model import refs
from netprobe.model.inventory import Service, Workload
from netprobe.model.report import Basis, Cause, Finding, Severity

# Controllers add these to each pod, so a pod template lacks them.
ADDED_LABELS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "job-name",
    "batch.kubernetes.io/",
)
# Without these lists, a Service that is scaled to zero looks like one that selects nothing.
NEEDED_LISTS = {"pods", "deployments", "statefulsets", "daemonsets"}
NEAR_ENOUGH = 0.6


def drafts(case: Case) -> Iterator[Draft]:
    if NEEDED_LISTS & case.index.inventory.unlisted.keys():
        return
    for service in case.index.services.values():
        if service.skip or not service.selector or service.ref in case.snapshot.changed:
            continue
        pods = case.index.selected(service)
        if not pods and not templates(case, service):
            yield _selector_mismatch(case, service)
        elif ready := [pod for pod in pods if pod.ready and not pod.ending]:
            declared = {name for pod in ready for name in pod.ports}
            if missing := [
                port for port in service.ports if not port.target.isdecimal() and port.target not in declared
            ]:
                summary = (
                    f"{refs.short(service.ref)} sends to the port named {listed(port.target for port in missing)}, "
                    f"but its pods declare {listed(declared) or 'no ports'}."
                )
                ports = [port.port for port in missing]
                yield _draft(case, Cause.SERVICE_PORT_MISMATCH, service, summary, [], ports)


def templates(case: Case, service: Service) -> list[Workload]:
    """The workloads whose pods the Service would select, if they had any."""
    wanted = {item for item in service.selector.items() if not item[0].startswith(ADDED_LABELS)}
    return [
        workload
        for workload in case.index.workloads_in.get(service.namespace, ())
        if service.selector and wanted <= workload.labels.items()
    ]


def _selector_mismatch(case: Case, service: Service) -> Draft:
    summary = f"The selector of {refs.short(service.ref)}, {_text(service.selector)}, matches no pod."
    candidates = {pod.workload: pod.labels for pod in case.index.pods_in[service.namespace] if not pod.ending}
    scores = {ref: _likeness(service, ref, labels) for ref, labels in sorted(candidates.items())}
    facts = [f"the namespace {service.namespace} has no pod with labels like these"]
    if case.snapshot.redacted:
        # Aliases all look alike.
        facts = []
    elif scores and scores[nearest := max(scores, key=scores.__getitem__)] >= NEAR_ENOUGH:
        labels = candidates[nearest]
        differing = {key: labels[key] for key, value in service.selector.items() if labels.get(key, value) != value}
        own = {key: value for key, value in labels.items() if not key.endswith("-hash")}
        summary += f" The nearest are the pods of {refs.split(nearest)[1]}, with {_text(differing or own)}."
        facts = [f"the pods of {refs.short(nearest)} are labelled {_text(own)}"]
    return _draft(case, Cause.SERVICE_SELECTOR_MISMATCH, service, summary, facts, [])


def _likeness(service: Service, workload: str, labels: dict[str, str]) -> float:
    def alike(one: str, other: str) -> float:
        return SequenceMatcher(None, one, other).ratio()

    matches = [
        max((alike(key, name) / 4 + alike(value, text) * 3 / 4 for name, text in labels.items()), default=0)
        for key, value in service.selector.items()
    ]
    return sum(matches) / len(matches) + (refs.split(workload)[1] == service.name) / 2


def _draft(case: Case, cause: Cause, service: Service, summary: str, facts: list[str], ports: list[int]) -> Draft:
    clients = case.clients(service.ref, ports)
    pods = case.commands.kubectl("-n", service.namespace, "get", "pods", "--show-labels")
    edit = case.commands.about("edit", service.ref)
    finding = Finding(
        finding_id(cause, service.ref),
        cause,
        Severity.ERROR if clients or service.is_dns else Severity.WARNING,
        Basis.API,
        (service.ref,),
        summary,
        (
            *evidence.found("that port has no endpoints" if ports else "it has no endpoints", *facts),
            *evidence.callers(clients),
        ),
        ("the network, since there is no endpoint to send to",),
        explains=tuple(edge.client for edge in clients),
        next=(edit,) if ports else (pods, edit),
    )
    return Draft(finding, {(service.ref, ANYWHERE)})


def _text(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items())) or "no labels"
