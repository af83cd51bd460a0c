"""Sets aside a cluster DNS Service that pods don't depend on, as where a cloud answers their queries itself."""

from dataclasses import replace

from netprobe.model.cluster_dns import is_node_cache
from netprobe.model.inventory import Inventory, Service
from netprobe.model.note import Note, NoteKind
from netprobe.model.snapshot import Observation, Role, Snapshot
from netprobe.platforms import registry

CLOUD_RESOLVERS = {address for provider in registry.PROVIDERS for address in provider.own_resolvers}
DNS_ON_NODE = {provider.dns_on_node_label for provider in registry.PROVIDERS if provider.dns_on_node_label}


def with_idle_dns_set_aside(snapshot: Snapshot) -> Snapshot:
    inventory = snapshot.inventory
    dns = next((service for service in inventory.services if service.is_dns), None)
    asked = [seen for seen in snapshot.observations if seen.check.role is Role.RESOLVER] if dns else []
    if not dns or not asked:
        return snapshot
    is_empty = _is_meant_to_be_empty(dns, inventory)
    is_of_the_cloud = all(seen.check.probe.host in CLOUD_RESOLVERS for seen in asked)
    if not is_of_the_cloud and not (is_empty and _is_served_otherwise(inventory, asked)):
        return snapshot
    idle = replace(dns, is_dns=False, skip=Note(NoteKind.IDLE_DNS) if is_empty else dns.skip)
    services = tuple(idle if service is dns else service for service in inventory.services)
    return replace(snapshot, inventory=replace(inventory, services=services))


def _is_served_otherwise(inventory: Inventory, asked: list[Observation]) -> bool:
    if all(not DNS_ON_NODE.isdisjoint(node.labels.items()) for node in inventory.nodes):
        return True
    return any(result.ok for seen in asked for result in seen.results) and not _may_be_from_a_cache(inventory)


def _may_be_from_a_cache(inventory: Inventory) -> bool:
    """A cache goes on answering for a while without its upstream. But that may be the cloud, if it has a resolver."""
    tags = (provider.version_tag for provider in registry.PROVIDERS if provider.own_resolvers)
    has_cache = any(is_node_cache(workload.ref) for workload in inventory.workloads)
    return has_cache and not any(tag in inventory.platform.version for tag in tags)


def _is_meant_to_be_empty(dns: Service, inventory: Inventory) -> bool:
    if any(port.endpoints for port in dns.ports):
        return False
    has_pods = any(dns.selects(pod.namespace, pod.labels) and not pod.ending for pod in inventory.pods)
    wants_pods = any(
        workload.wanted and dns.selects(workload.namespace, workload.labels) for workload in inventory.workloads
    )
    return not has_pods and not wants_pods
