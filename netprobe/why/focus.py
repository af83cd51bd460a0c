"""Leaves out of the inventory the Services and dependencies that a question doesn't name."""

from dataclasses import replace
from urllib.parse import urlsplit

from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Inventory, Service, ServicePort, Source, SourceKind
from netprobe.model.probe import Probe, Protocol, host_port
from netprobe.model.question import Question, Route
from netprobe.model.url import parse_url
from netprobe.why.ends import node_named, pods_named, port_named, service_named, url_of_node


def focus(inventory: Inventory, question: Question, domain: str = "cluster.local") -> tuple[Inventory, Route]:
    index, source = Index(inventory), question.source
    senders = [] if source.kind == "node" else pods_named(index, source)
    client = senders[0].workload if senders else refs.node(node_named(index, source))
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
        client,
        route.server,
        Source(SourceKind.QUESTION),
        number,
        bool(route.name),
        is_http,
        plain.subject if is_http else "",
        route.name,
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
    detours = tuple(one for one in inventory.proxied_calls if (one.client, one.server) == (client, route.server))
    return replace(
        inventory, pods=pods, services=tuple(kept.values()), dependencies=(edge,), proxied_calls=detours
    ), route


def _target(index: Index, question: Question, client: str) -> tuple[Service | None, ServicePort | None, str]:
    target = question.target
    if target.kind == "node":
        return None, None, url_of_node(index, target)
    if target.kind == "url":
        probe = parse_url(target.name)
        service = index.service_named(probe.host, question.source.namespace)
        if not service or not service.ports or probe.protocol in (Protocol.ICMP, Protocol.DNS):
            return None, None, target.name
        protocol = "UDP" if probe.protocol is Protocol.UDP else "TCP"
        return service, port_named(index, service, str(probe.port), client, protocol), target.name
    service = service_named(index, target)
    return service, port_named(index, service, target.port, client), ""


def _to_service(index: Index, client: str, service: Service, port: ServicePort, url: str, domain: str) -> Route:
    host = parse_url(url).host if url else ""
    # A node doesn't use the cluster's DNS, so unless a URL gives a name it dials the Service's address.
    if service.stands_for or addresses.parse(host) or (refs.kind(client) == "node" and not url):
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
