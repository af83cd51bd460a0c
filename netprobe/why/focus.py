"""Finds what a question names, and leaves out of the inventory the Services and dependencies that it doesn't."""

import difflib
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import urlsplit

from netprobe.errors import NetprobeError
from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import ASKED, Dependency, Endpoint, Inventory, Pod, Service, ServicePort
from netprobe.model.probe import Probe, Protocol, host_port
from netprobe.model.question import End, Question, Route
from netprobe.model.url import parse_url

UNSAFE_PORT = 3306


def focus(inventory: Inventory, question: Question, domain: str = "cluster.local") -> tuple[Inventory, Route]:
    index, source = Index(inventory), question.source
    senders = [] if source.kind == "node" else _pods(index, source)
    client = senders[0].workload if senders else refs.node(_node(index, source))
    service, port, url = _target(index, question, client)
    probe = parse_url(url) if url else None
    if service and port:
        port = _as_named(port, probe)
        service = replace(service, ports=service.ports if service.is_dns else (port,), asked=True)
        route = _to_service(index, client, service, port, url, domain)
    else:
        probe = parse_url(url)
        name = "" if addresses.parse(probe.host) else probe.host or probe.subject
        route = Route(client, refs.url(probe.address), name=name, url=url, targets=(url,))
    plain = probe if probe and not probe.tls else Probe(Protocol.TCP, "")
    is_http = plain.protocol is Protocol.HTTP
    number = port.port if port else probe.port if probe else 0
    edge = Dependency(
        client, route.server, ASKED, number, bool(route.name), is_http, plain.subject if is_http else "", route.name
    )
    kept = {one.ref: one for one in inventory.services if one.is_dns or one.ref == refs.API_SERVICE}
    kept |= {service.ref: service} if service else {}
    backends = {endpoint.pod for one in kept.values() for each in one.ports for endpoint in each.endpoints}
    pods = tuple(
        # A backend of the same workload stays, under another name so that it isn't taken for a sender.
        pod if pod.workload != client or pod in senders else replace(pod, workload=pod.ref)
        for pod in inventory.pods
        if pod.workload != client or pod in senders or pod.ref in backends
    )
    detours = tuple(one for one in inventory.detours if (one.client, one.server) == (client, route.server))
    return replace(inventory, pods=pods, services=tuple(kept.values()), dependencies=(edge,), detours=detours), route


def _target(index: Index, question: Question, client: str) -> tuple[Service | None, ServicePort | None, str]:
    target = question.target
    if target.kind == "node":
        node = index.nodes[_node(index, target)]
        if not node.addresses or not (target.port or "0").isdecimal():
            raise NetprobeError(f"the node {node.name} needs an address, and its port a number")
        return None, None, f"tcp://{host_port(node.addresses[0], int(target.port or node.kubelet_port))}"
    if target.kind == "url":
        probe = parse_url(target.name)
        service = index.service_named(probe.host, question.source.namespace)
        if not service or not service.ports or probe.protocol in (Protocol.ICMP, Protocol.DNS):
            return None, None, target.name
        protocol = "UDP" if probe.protocol is Protocol.UDP else "TCP"
        return service, _port(index, service, str(probe.port), client, protocol), target.name
    if target.kind != "service":
        service = _standing_for(index, target)
    elif not (service := index.services.get(refs.namespaced("service", target.namespace, target.name))):
        raise _missing(
            index, target, (one.name for one in index.services.values() if one.namespace == target.namespace)
        )
    return service, _port(index, service, target.port, client), ""


def _to_service(index: Index, client: str, service: Service, port: ServicePort, url: str, domain: str) -> Route:
    host = parse_url(url).host if url else ""
    if service.stands_for or addresses.parse(host):
        return Route(client, service.ref, port.key, url=url, targets=(url,) if url else ())
    name, targets = f"{service.name}.{service.namespace}.svc.{domain}", []
    known = [*service.cluster_ips, *(endpoint.address for endpoint in port.endpoints if endpoint.ready)]
    if known and index.dns and not service.skip:
        targets.append(f"dns://{name}" + ("?type=AAAA" if addresses.family(known[0]) == 6 else ""))
    # Plain HTTP and gRPC are asked of the ClusterIP and of each endpoint. A certificate is checked by name.
    if url and parse_url(url).tls and not service.skip:
        parts = urlsplit(url)
        reachable = host if "." in host else f"{host}.{service.namespace}.svc"
        targets.append(parts._replace(netloc=host_port(reachable, port.port)).geturl())
    return Route(client, service.ref, port.key, host or f"{service.name}.{service.namespace}.svc", url, tuple(targets))


def _as_named(port: ServicePort, probe: Probe | None) -> ServicePort:
    """A URL says what the port speaks, whatever is declared."""
    if not probe:
        return port
    if probe.protocol is Protocol.GRPC and not probe.tls:
        return replace(port, grpc_service=probe.subject, http_path=None)
    path = probe.subject if probe.protocol is Protocol.HTTP and not probe.tls else None
    return replace(port, grpc_service=None, http_path=path, app_protocol="tls" if probe.tls else port.app_protocol)


def _port(index: Index, service: Service, wanted: str, client: str, protocol: str = "") -> ServicePort:
    called = {edge.port for edge in index.clients_of.get(service.ref, ()) if edge.client == client}
    ports = sorted((one for one in service.ports if protocol in ("", one.protocol)), key=lambda one: one.protocol)
    if wanted:
        found = [one for one in ports if wanted in (str(one.port), one.name, "" if service.cluster_ips else one.target)]
    else:
        found = [one for one in ports if one.port in called] or ports
    if len({one.port for one in found}) == 1:
        return found[0]
    name, choices = refs.short(service.ref), ", ".join(dict.fromkeys(str(one.port) for one in service.ports))
    if not choices:
        raise NetprobeError(
            f"{name} declares no port" + (f": {service.skip}" if service.skip else ""), "Add :PORT, or give a URL"
        )
    if wanted:
        raise NetprobeError(f"{name} has no port {wanted}, so a call to it goes nowhere", f"Its ports are {choices}")
    raise NetprobeError(f"{name} has several ports", f"Add one of them, as in :{found[0].port}. It has {choices}")


def _standing_for(index: Index, end: End) -> Service:
    """A Service with no ClusterIP, whose endpoints are the pods that were named."""
    pods = _pods(index, end)
    first, workload = pods[0], index.workloads.get(pods[0].workload)
    declared = {end.port: int(end.port)} if end.port.isdecimal() else first.ports
    # What a real Service says of the port holds here too.
    known = {
        endpoint.port: port
        for service in index.services.values()
        for port in service.ports
        for endpoint in port.endpoints
        if endpoint.pod == first.ref and port.protocol == "TCP"
    }
    ports = []
    for name, number in declared.items():
        port = known.get(number) or ServicePort(number, first.protocols.get(name, "TCP"))
        unsafe = port.protocol != "TCP" or number == UNSAFE_PORT
        endpoints = (Endpoint(pod.addresses[0], number, pod.node, pod.ref, pod.ready) for pod in pods if pod.addresses)
        skip = port.skip or ("it isn't TCP, or is MySQL's, which blocks a host that keeps connecting" if unsafe else "")
        ports.append(replace(port, port=number, name=name, target=str(number), skip=skip, endpoints=tuple(endpoints)))
    kind = workload.kind.lower() if workload and end.kind != "pod" else "pod"
    ref = refs.namespaced(kind, end.namespace, end.name) if kind != "pod" else first.ref
    skip = "it is annotated netprobe/skip" if first.skip else ""
    return Service(end.namespace, end.name, ports=tuple(ports), skip=skip, stands_for=ref)


def _pods(index: Index, end: End) -> list[Pod]:
    here = index.pods_in[end.namespace]
    if end.kind == "pod":
        if not (pod := index.pods.get(refs.namespaced("pod", end.namespace, end.name))):
            raise _missing(index, end, (pod.name for pod in here))
        return [pod]
    ref = refs.namespaced("workload", end.namespace, end.name)
    workload, pods = index.workloads.get(ref), [pod for pod in index.pods_of.get(ref, ()) if not pod.ending]
    if workload and end.kind not in ("workload", workload.kind.lower()):
        raise NetprobeError(f"{refs.short(ref)} is a {workload.kind}", f"Write {workload.kind.lower()}/{end.name}")
    if not pods and (workload or ref in index.pods_of):
        why = f": {workload.failure}" if workload and workload.failure else ""
        raise NetprobeError(f"{refs.short(ref)} has no pods{why}", "`netprobe policy` judges its manifests without any")
    if not pods:
        raise _missing(index, end, (refs.split(pod.workload)[1] for pod in here))
    return pods


def _node(index: Index, end: End) -> str:
    if end.name not in index.nodes:
        raise _missing(index, end, index.nodes)
    return end.name


def _missing(index: Index, end: End, names: Iterable[str]) -> NetprobeError:
    kind = f"{end.kind}s" if end.kind in ("node", "service") else "pods"
    if refusal := index.inventory.unlisted.get(kind):
        return NetprobeError(f"can't list {kind}: {refusal}", "docs/permissions.md lists what a survey needs")
    near = difflib.get_close_matches(end.name, set(names), 1)
    place, hint = ("the cluster", "") if end.kind == "node" else (f"the namespace {end.namespace}", "Is -n right?")
    return NetprobeError(f"{place} has no {end.kind} {end.name!r}", f"Did you mean {near[0]}?" if near else hint)
