"""Finds the nodes whose CNI has stopped taking in new pods. A temporary agent is one, and says nothing of the older."""

from collections.abc import Iterable
from typing import NamedTuple

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.snapshot import Network, Vantage
from netprobe.platforms import registry
from netprobe.routes.probe_route import ProbeRoute


class ShutOut(NamedTuple):
    cni_pod: str
    is_cut_from_api: bool
    """Otherwise that pod isn't ready."""
    routes: list[ProbeRoute]
    """Those from and to the node's pod agent."""


def nodes_shut_to_new_pods(routes: Iterable[ProbeRoute], index: Index) -> dict[str, ShutOut]:
    platform = index.inventory.platform
    if not registry.pod_network(platform).opens_each_pod:
        return {}
    of_agent: dict[Vantage, list[ProbeRoute]] = {}
    cut_from_api = set()
    for route in routes:
        check = route.check
        for end in filter(None, (check.source, check.agent)):
            of_agent.setdefault(end, []).append(route)
        if check.service == refs.API_SERVICE and check.source.network is Network.HOST and not route.passes:
            cut_from_api.add(check.source.node)
    found = {}
    for node, ref in platform.cni_pods.items():
        own, pod = of_agent.get(Vantage(node, Network.POD), []), index.pods.get(ref)
        if own and not any(route.passes for route in own) and (node in cut_from_api or (pod and not pod.ready)):
            found[node] = ShutOut(ref, node in cut_from_api, own)
    return found
