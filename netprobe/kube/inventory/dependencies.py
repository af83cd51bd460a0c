"""Works out whom a workload calls, from its arguments, environment and ConfigMaps."""

from dataclasses import replace

from netprobe.kube.inventory.clients import Client
from netprobe.kube.inventory.destinations import Destination, ListedServices, Resolver, offers_port
from netprobe.kube.inventory.named_hosts import Mention
from netprobe.kube.inventory.pod_addresses import PodAddresses
from netprobe.kube.inventory.setting_addresses import Address
from netprobe.model import addresses, refs, service_names
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Pod, Source

MAX_ADDRESSES = 500


def declared(client: Client, named: PodAddresses, index: Index, listed: ListedServices) -> set[Dependency]:
    pod, found = client.pod, set()
    resolver = Resolver(pod, client.raw.spec, index, listed)
    for address, seen_in, container, overrides in named.called[:MAX_ADDRESSES]:
        destination = resolver.destination(address.mention.host, address.mention.port)
        if destination and _is_a_call(address, destination, client, named.own_ports, index):
            call = dependency(pod, _with_offered_port(address, destination), destination, seen_in)
            found.add(replace(call, setting=address.setting, container=container, overrides=overrides))
    # `nslookup db` and `DB_HOST=db` say less than `db:5432` does of the same call.
    with_port = {(call.host, call.container) for call in found if call.port}
    return {call for call in found if call.port or call.overrides or (call.host, call.container) not in with_port}


def dependency(pod: Pod, mention: Mention, destination: Destination, seen_in: Source) -> Dependency:
    is_in_hosts_file = mention.host == "localhost" or addresses.parse(destination.alias_of)
    return Dependency(
        client=pod.workload,
        server=destination.server,
        seen_in=seen_in,
        port=mention.port,
        by_name=not addresses.parse(mention.host) and not is_in_hosts_file,
        over_http=mention.over_http,
        host=mention.host,
        protocol=mention.protocol,
        member=destination.member,
        alias_of=destination.alias_of,
    )


def _with_offered_port(address: Address, destination: Destination) -> Mention:
    offered = {port.port for port in destination.service.ports} if destination.service else set()
    fitting = offered.intersection(address.possible_ports)
    return address.mention._replace(port=fitting.pop()) if len(fitting) == 1 else address.mention


def _is_a_call(address: Address, destination: Destination, client: Client, own_ports: set[int], index: Index) -> bool:
    mention, pod = address.mention, client.pod
    if service := destination.service:
        # A program is often told its own address, to give to others. But a member's name is that of a peer.
        is_own = service.selects(pod.namespace, pod.labels) and pod.workload not in service.strangers
        if is_own and (not destination.member or _is_the_only_pod(destination.member, pod, index)):
            return False
        return mention.is_clear or offers_port(service, mention.port)
    if mention.may_be_secret:
        return False
    if destination.is_outside:
        # It is a Service's name if it says so, though of a namespace that wasn't read.
        is_an_address = mention.port or mention.scheme or "svc" in mention.host.split(".")
        return mention.is_clear and address.may_be_outside and bool(is_an_address)
    if destination.server:
        return destination.server != pod.workload and bool(mention.port)
    if addresses.is_loopback(destination.alias_of or mention.host):
        # On the host network, loopback leads to the node's other programs too.
        may_be_a_sidecar = not mention.port and len(client.raw.spec.containers) > 1
        is_own = pod.host_network or mention.port in own_ports or may_be_a_sidecar
        return not is_own and mention.is_clear and (address.is_address_like or bool(destination.alias_of))
    return _is_meant_as_a_host(address, pod, index) or bool(destination.alias_of)


def _is_meant_as_a_host(address: Address, pod: Pod, index: Index) -> bool:
    """Whether a name that leads nowhere is one that the pod would try."""
    host = address.mention.host
    # A pod finds its own name in /etc/hosts.
    if _is_the_only_pod(host, pod, index):
        return False
    is_a_member = service_names.has_ordinal(host) and refs.namespaced("pod", pod.namespace, host) in index.pods
    return address.mention.is_clear or is_a_member


def _is_the_only_pod(name: str, pod: Pod, index: Index) -> bool:
    return name == pod.name and len(index.pods_of.get(pod.workload, ())) <= 1
