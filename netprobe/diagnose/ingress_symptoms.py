"""What the causes of the ingress layer share: a draft about some rules, with what their requests showed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.wording import service_name
from netprobe.model import refs
from netprobe.model.ingress import GATEWAY_GROUP, IngressRule
from netprobe.model.question import StepKind
from netprobe.model.snapshot import Observation
from netprobe.routes.components import Part
from netprobe.routes.ingress.wording import request_of


def stopping(case: Case, rules: Sequence[IngressRule], step: StepKind, draft: Draft) -> Draft:
    """Complete a draft that stops these rules at a step: their failing requests and URLs are its own."""
    ids = {rule.id for rule in rules}
    failing = ((rule, case.ingress.requests(rule).failing or case.ingress.requests(rule).faltering) for rule in rules)
    urls = (refs.url(url) for rule in rules for url in case.ingress.urls_of(rule))
    return replace(
        draft,
        faults=[fault for fault in case.faults_of(Part.INGRESS_RULE) if fault.component.what in ids],
        symptoms=[tally_of(rule, observations) for rule, observations in failing if observations],
        explains=[*draft.explains, *(rule.owner for rule in rules), *urls],
        stopped_entries=[(rule.id, step) for rule in rules],
    )


def tally_of(rule: IngressRule, observations: Sequence[Observation]) -> str:
    """As in `GET http://shop.example/ through edge-0: HTTP 502 Bad Gateway 3/3`."""
    way = f"{len(observations)} replicas" if observations[1:] else refs.split(observations[0].check.pod)[1]
    return f"{request_of(rule, observations[0].check.probe)} through {way}: {_counted(observations)}"


def straight_to_pod(rule: IngressRule, seen: Observation) -> str:
    """As in `GET /cart straight to web-0 on node-1: HTTP 200 OK 4/4`."""
    return (
        f"GET {rule.request_path} straight to {refs.split(seen.check.pod)[1]} on {seen.check.node}: {_counted([seen])}"
    )


def _counted(observations: Sequence[Observation]) -> str:
    results = [result for seen in observations for result in seen.results]
    counts = Counter(result.detail or result.outcome for result in results).most_common()
    return ", ".join(f"{detail} {count}/{len(results)}" for detail, count in counts)


def subject(ref: str) -> str:
    """The start of a sentence, as in `The Ingress shop/web`."""
    name = service_name(ref)
    return name[0].upper() + name[1:]


def kubectl_on(case: Case, verb: str, ref: str) -> str:
    """By the kind's full name, since meshes have kinds called Gateway and HTTPRoute too."""
    kind, (namespace, name) = refs.kind(ref), refs.split(ref)
    if kind == "ingress":
        return case.commands.about(verb, ref)
    return case.commands.kubectl("-n", namespace, verb, f"{kind}s.{GATEWAY_GROUP}/{name}")
