"""Turns the question into a call, and narrows the inventory to the Services and pods that bear on it."""

from dataclasses import replace

from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.ingress_index import Entry, IngressIndex
from netprobe.model.inventory import Inventory, Service, ServicePort, SourceKind
from netprobe.model.probe import Probe, Protocol
from netprobe.model.question import Question
from netprobe.model.snapshot import Network, Snapshot, Vantage
from netprobe.model.url import parse_url
from netprobe.policy.flows import is_member
from netprobe.routes.calls import Call, dependency_of, vantages_of
from netprobe.routes.ends import (
    as_agents_dial_it,
    node_named,
    pods_named,
    port_named,
    service_at,
    service_named,
    url_of_node,
)
from netprobe.why.outside import focus_from_outside, with_only


def focus(inventory: Inventory, question: Question, domain: str = "cluster.local") -> tuple[Inventory, Call]:
    index, source = Index(inventory), question.source
    senders = [] if source.kind == "node" else pods_named(index, source)
    # Those in trouble come first, as the likeliest to show it.
    senders = sorted(senders, key=lambda pod: (not pod.addresses, not pod.trouble, pod.name))
    client = senders[0].workload if senders else refs.node(node_named(index, source))
    service, port, url = _target(index, question, client)
    member = index.member_named(parse_url(url).host, source.namespace) if url and service else ""
    if service and port:
        port = _as_named(port, parse_url(url)) if url else port
        if member:
            port = replace(port, endpoints=tuple(end for end in port.endpoints if is_member(end, member)))
        service = replace(service, ports=service.ports if service.is_dns else (port,), asked=True)
        call = _to_service(index, client, service, port, url, domain, member)
    else:
        probe = parse_url(url)
        name = "" if addresses.parse(probe.host) else probe.host or probe.subject
        call = Call(client=client, server=refs.url(probe.address), name=name, url=url, targets=(url,))
    dependency = dependency_of(call, SourceKind.QUESTION, member)
    if inventory.confined_to and not service:
        # No agent will look the name up. But the client's own settings or log may show that it leads nowhere.
        dead_ends = (known for known in index.servers_of[client] if not known.server and known.host == call.name)
        dependency = next(dead_ends, dependency)
        call = replace(call, server=dependency.server)
    vantages = vantages_of(senders) if senders else (Vantage(source.name, Network.HOST),)
    call = replace(call, vantages=vantages, pod=senders[0] if senders else None, dependency=dependency)

    kept = {each.ref: each for each in inventory.services if each.is_dns or each.ref == refs.API_SERVICE}
    kept |= {service.ref: service} if service else {}
    if not call.server:
        # Their names are what a missing one may have been meant as.
        kept |= index.services
    # A URL that an Ingress claims comes back into the cluster, and may fail there.
    entry = IngressIndex(index).entry_of(parse_url(url)) if url and not service else Entry()
    behind = with_only(
        inventory, [entry.rule] if entry.rule else [], services=[entry.service.ref] if entry.service else []
    )
    kept = {each.ref: each for each in behind.services} | kept
    backends = {endpoint.pod for each in kept.values() for port in each.ports for endpoint in port.endpoints}
    pods = []
    for pod in inventory.pods:
        if pod.workload != client or pod in senders:
            pods.append(pod)
        elif pod.ref in backends:
            # A backend of the same workload stays, under another name so that it isn't taken for a sender.
            pods.append(replace(pod, workload=pod.ref))
    narrowed = replace(
        inventory,
        pods=tuple(pods),
        services=tuple(kept.values()),
        other_services=tuple(each for each in inventory.services if each.ref not in kept and inventory.rules.may_deny),
        dependencies=(dependency, *behind.dependencies),
        ingress_rules=behind.ingress_rules,
        idle_obstacles=(),
        logged_failures=tuple(logged for logged in inventory.logged_failures if logged.server == call.server),
        proxied_calls=tuple(
            each for each in inventory.proxied_calls if (each.client, each.server) == (client, call.server)
        ),
    )
    return narrowed, call


def focus_snapshot(snapshot: Snapshot, question: Question) -> tuple[Snapshot, Call]:
    """The same for a whole survey's snapshot, which loses the probes of the Services that are left out."""
    if question.is_from_outside:
        inventory, call = focus_from_outside(snapshot.inventory, question, ())
        # The survey's own requests stand for the URL's.
        rules = (replace(rule, asked_host="", asked_path="") for rule in inventory.ingress_rules)
        inventory, snapshot = replace(inventory, ingress_rules=tuple(rules)), replace(snapshot, asked_url=call.url)
    else:
        inventory, call = focus(snapshot.inventory, question, Index(snapshot.inventory, snapshot.agents).cluster_domain)
    kept = {("", ""), (call.server, ""), *((rule.owner, "") for rule in inventory.ingress_rules)}
    kept.update((service.ref, port.key) for service in inventory.services for port in service.ports)
    observations = tuple(
        seen
        for seen in snapshot.observations
        if (seen.check.service, seen.check.service_port) in kept and seen.check.url in ("", *call.targets)
    )
    targets = tuple(url for url in snapshot.targets if url in call.targets)
    return replace(snapshot, inventory=inventory, observations=observations, targets=targets, watch=None), call


def _target(index: Index, question: Question, client: str) -> tuple[Service | None, ServicePort | None, str]:
    target = question.target
    if target.kind == "node":
        return None, None, url_of_node(index, target)
    if target.kind == "url":
        found = service_at(index, target.name, question.source.namespace, client)
        return (*found, target.name) if found else (None, None, _as_the_client_has_it(index, client, target.name))
    service = service_named(index, target)
    return service, port_named(index, service, target.port, client), ""


def _as_the_client_has_it(index: Index, client: str, url: str) -> str:
    """A Service that can't be read is known only by its name, so its client's log is found only by that spelling."""
    host = parse_url(url).host
    if not index.inventory.confined_to or not host.endswith(".svc"):
        return url
    spellings = (host.removesuffix(".svc"), f"{host}.{index.cluster_domain}")
    return url.replace(host, next((call.host for call in index.servers_of[client] if call.host in spellings), host), 1)


def _to_service(
    index: Index, client: str, service: Service, port: ServicePort, url: str, domain: str, member: str
) -> Call:
    host, call = parse_url(url).host if url else "", Call(client=client, server=service.ref, port=port.key, url=url)
    # A node doesn't use the cluster's DNS, so unless a URL gives a name it dials the Service's address.
    if service.stands_for or addresses.parse(host) or (call.is_from_node and not url):
        return replace(call, targets=(url,) if url else ())
    name, targets = f"{member}.{service.name}.{service.namespace}.svc".removeprefix("."), []
    known = [*service.cluster_ips, *(endpoint.address for endpoint in port.endpoints if endpoint.ready)]
    if known and index.dns and not service.skip:
        targets.append(f"dns://{name}.{domain}" + ("?type=AAAA" if addresses.family(known[0]) == 6 else ""))
    # Plain HTTP and gRPC are asked of the ClusterIP and of each endpoint. A certificate is checked by name.
    if url and parse_url(url).tls and not service.skip:
        targets.append(as_agents_dial_it(url, service.namespace, member))
    return replace(call, name=host or name, targets=tuple(targets))


def _as_named(port: ServicePort, probe: Probe) -> ServicePort:
    """A URL says what the port speaks, whatever is declared."""
    if probe.protocol is Protocol.GRPC and not probe.tls:
        return replace(port, grpc_service=probe.subject, http_path=None)
    path = probe.subject if probe.protocol is Protocol.HTTP and not probe.tls else None
    return replace(port, grpc_service=None, http_path=path, app_protocol="tls" if probe.tls else port.app_protocol)
