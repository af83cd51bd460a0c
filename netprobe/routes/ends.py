"""Finds the pods, nodes, Services and ports that the user has named, or says what is wrong with the name."""

from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import urlsplit

from netprobe.errors import NetprobeError
from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import Endpoint, Pod, Service, ServicePort
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import Protocol, host_port
from netprobe.model.question import End
from netprobe.model.spelling import nearest
from netprobe.model.url import parse_url

UNSAFE_PORT = 3306


def service_named(index: Index, end: End) -> Service:
    """For a pod or a workload, what stands for one."""
    if end.kind != "service":
        return _standing_for(index, end)
    if not (service := index.services.get(refs.namespaced("service", end.namespace, end.name))):
        ours = (other for other in index.services.values() if other.namespace == end.namespace and not other.stands_for)
        raise _missing(index, end, (other.name for other in ours))
    return service


def service_at(index: Index, url: str, namespace: str, client: str = "") -> tuple[Service, ServicePort] | None:
    """The Service and port that a URL leads to from the namespace, if it leads to one."""
    probe = parse_url(url)
    service = index.service_named(probe.host, namespace)
    if not service or not service.ports or probe.protocol in (Protocol.ICMP, Protocol.DNS):
        return None
    protocol = "UDP" if probe.protocol is Protocol.UDP else "TCP"
    return service, port_named(index, service, str(probe.port), client, protocol)


def as_agents_dial_it(url: str, namespace: str, member: str = "") -> str:
    """The URL with a Service's short name qualified, since the agents are in another namespace than the client."""
    probe = parse_url(url)
    if "." in probe.host.removeprefix(f"{member}.") or addresses.parse(probe.host):
        return url
    return urlsplit(url)._replace(netloc=host_port(f"{probe.host}.{namespace}.svc", probe.port)).geturl()


def url_of_node(index: Index, end: End) -> str:
    node = index.nodes[node_named(index, end)]
    if not node.addresses or not (end.port or "0").isdecimal():
        raise NetprobeError(f"the node {node.name} needs an address, and its port a number")
    return f"tcp://{host_port(node.addresses[0], int(end.port or node.kubelet_port))}"


def port_named(index: Index, service: Service, wanted: str, client: str, protocol: str = "") -> ServicePort:
    called = {edge.port for edge in index.clients_of.get(service.ref, ()) if edge.client == client}
    ports = sorted((port for port in service.ports if protocol in ("", port.protocol)), key=lambda port: port.protocol)
    if wanted:
        found = [
            port for port in ports if wanted in (str(port.port), port.name, "" if service.cluster_ips else port.target)
        ]
    else:
        found = [port for port in ports if port.port in called] or ports
    if len({port.port for port in found}) == 1:
        return found[0]
    name, choices = refs.short(service.ref), ", ".join(dict.fromkeys(str(port.port) for port in service.ports))
    if not choices:
        raise NetprobeError(
            f"{name} declares no port" + (f": {service.skip}" if service.skip else ""), "Add :PORT, or give a URL"
        )
    if other := next((port for port in service.ports if str(port.port) == wanted), None):
        raise NetprobeError(f"port {wanted} of {name} is {other.protocol} only, so a {protocol} call goes nowhere")
    if wanted:
        raise NetprobeError(f"{name} has no port {wanted}, so a call to it goes nowhere", f"Its ports are {choices}")
    raise NetprobeError(f"{name} has several ports", f"Add one of them, as in :{found[0].port}. It has {choices}")


def _standing_for(index: Index, end: End) -> Service:
    """A Service with no ClusterIP, whose endpoints are the pods that were named."""
    pods = pods_named(index, end)
    first, workload = pods[0], index.workloads.get(pods[0].workload)
    # What a real Service says of the port holds here too.
    known = {
        endpoint.port: port
        for service in index.services.values()
        for port in service.ports
        for endpoint in port.endpoints
        if endpoint.pod == first.ref and port.protocol == "TCP"
    }
    served = {str(number): number for number in known if number not in first.ports.values()}
    declared = {end.port: int(end.port)} if end.port.isdecimal() else first.ports | served
    ports = []
    for name, number in declared.items():
        port = known.get(number) or ServicePort(number, first.protocols.get(name, "TCP"))
        unsafe = port.protocol != "TCP" or number == UNSAFE_PORT
        endpoints = (Endpoint(pod.addresses[0], number, pod.node, pod.ref, pod.ready) for pod in pods if pod.addresses)
        skip = port.skip or (Note(NoteKind.UNSAFE_PORT) if unsafe else None)
        ports.append(replace(port, port=number, name=name, target=str(number), skip=skip, endpoints=tuple(endpoints)))
    kind = workload.kind.lower() if workload and end.kind != "pod" else "pod"
    ref = refs.namespaced(kind, end.namespace, end.name) if kind != "pod" else first.ref
    skip = Note(NoteKind.OPTED_OUT) if first.skip else None
    return Service(end.namespace, end.name, ports=tuple(ports), skip=skip, stands_for=ref)


def pods_named(index: Index, end: End) -> list[Pod]:
    here = index.pods_in[end.namespace]
    if end.kind == "pod":
        if not (pod := index.pods.get(refs.namespaced("pod", end.namespace, end.name))):
            raise _missing(index, end, (pod.name for pod in here))
        return [pod]
    ref = refs.namespaced("workload", end.namespace, end.name)
    workload, pods = index.workloads.get(ref), [pod for pod in index.pods_of.get(ref, ()) if not pod.ending]
    if not pods and workload and workload.template:
        pods = [workload.template]
    if workload and end.kind not in ("workload", workload.kind.lower()):
        raise NetprobeError(f"{refs.short(ref)} is a {workload.kind}", f"Write {workload.kind.lower()}/{end.name}")
    if not pods and (workload or ref in index.pods_of):
        why = f": {workload.failure}" if workload and workload.failure else ""
        raise NetprobeError(f"{refs.short(ref)} has no pods{why}", "`netprobe policy` needs only its manifests")
    if not pods:
        raise _missing(index, end, (refs.split(pod.workload)[1] for pod in here))
    return pods


def node_named(index: Index, end: End) -> str:
    if end.name not in index.nodes:
        raise _missing(index, end, index.nodes)
    return end.name


def _missing(index: Index, end: End, names: Iterable[str]) -> NetprobeError:
    kind = f"{end.kind}s" if end.kind in ("node", "service") else "pods"
    if refusal := index.inventory.unlisted.get(kind):
        return NetprobeError(f"can't list {kind}: {refusal}", "docs/permissions.md lists what a survey needs")
    near = nearest(end.name, names)
    place, hint = (
        ("the cluster", "")
        if end.kind == "node"
        else (f"the namespace {end.namespace}", "Is that the right namespace?")
    )
    return NetprobeError(f"{place} has no {end.kind} {end.name!r}", f"Did you mean {near}?" if near else hint)
