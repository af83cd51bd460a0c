"""Tells the faults that are a node's DNS cache's, although they look like its Service proxy's."""

from netprobe.diagnose.case import Case
from netprobe.localise.search import Fault
from netprobe.model.cluster_dns import is_node_cache
from netprobe.model.inventory import Pod
from netprobe.routes.components import Part


def cache_on(case: Case, node: str) -> Pod | None:
    pods = (pod for ref, pods in case.index.pods_of.items() if is_node_cache(ref) for pod in pods)
    return next((pod for pod in pods if pod.node == node and not pod.ending), None)


def faults_of_caches(case: Case) -> list[Fault]:
    """List those that fail only the DNS Service's ClusterIP, on a node where a cache stands in for it."""
    dns = case.index.dns
    return [
        fault
        for fault in case.faults_of(Part.SERVICE_PROXY, Part.HOST_INPUT)
        if dns and all(route.check.probe.host in dns.cluster_ips for route in fault.explains)
        if fault.explains and cache_on(case, fault.component.node)
    ]
