"""Nodes whose new pods get no network, since the CNI's agent there no longer takes them in."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft, effects
from netprobe.diagnose.evidence import Fails, found
from netprobe.model import refs
from netprobe.model.report import Cause


def detect(case: Case) -> Iterator[Draft]:
    for is_cut_from_api, trouble in ((True, "can't reach the API server"), (False, "isn't ready")):
        nodes = {
            node: shut for node, shut in case.probes.shut_to_new_pods.items() if shut.is_cut_from_api is is_cut_from_api
        }
        if not nodes:
            continue
        place, first = case.place(nodes), min(nodes)
        troubled = case.troubled_pods({node: shut.cni_pod for node, shut in nodes.items()}, nodes)
        said = f"pods on {place.text} get no network, since {refs.short(nodes[first].cni_pod)} {trouble}"
        yield Draft(
            cause=Cause.FORWARDING_BROKEN,
            key=place.key,
            where=place.where,
            summary=f"New {said}. netprobe's own pod is one. Older pods keep the rules that they have.",
            evidence=[found(*troubled.values()), Fails([route for shut in nodes.values() for route in shut.routes])],
            symptoms=[f"new {said}"] * is_cut_from_api,
            next=case.commands.cni_logs(first),
            effects=effects(troubles=troubled),
            follows_from=[effects(breaks=[(refs.API_SERVICE, node)], disturbs=[node]) for node in nodes],
        )


DETECTORS = [detect]
