"""Lists the inventory's calls, each once however many ways it is known in, and sums their routes up for the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.ingress import IngressRule
from netprobe.model.ingress_index import IngressIndex
from netprobe.model.inventory import OBSERVED, Dependency, SourceKind
from netprobe.model.probe import host_port
from netprobe.model.report import Basis, KnownCall
from netprobe.model.snapshot import Role, Snapshot
from netprobe.policy.flows import dialled_ports
from netprobe.routes.calls import Call, vantages_of
from netprobe.routes.route import CallState, Route, findings_of

GRAVEST_FIRST = (CallState.BROKEN, CallState.DENIED, CallState.UNKNOWN, CallState.OPEN)


def known_calls(snapshot: Snapshot, index: Index) -> Iterator[Call]:
    """A dependency that names no port gives a call to each port of its Service, unless another says which."""
    probed = (seen.check for seen in snapshot.observations if seen.check.role is Role.TARGET)
    target_at = {refs.url(check.probe.address): check.url for check in probed}
    rules_making = _rules_by_call(index)
    for client, dependencies in index.servers_of.items():
        pods = index.client_pods(client)
        vantages = vantages_of(pods)
        for (server, port, *_), same in _by_call(dependencies, index).items():
            first, service = same[0], index.services.get(server)
            usual_name = f"{service.name}.{service.namespace}" if service else refs.short(server)
            call = Call(
                client=client,
                server=server,
                port=port,
                name=(first.host or usual_name) if first.by_name and pods else "",
                targets=(target_at[server],) if server in target_at else (),
                vantages=vantages,
                pod=pods[0] if pods else None,
                dependency=first,
                seen_in=tuple(dict.fromkeys(dependency.seen_in.kind for dependency in same)),
            )
            yield from (replace(call, rule=rule) for rule in rules_making[first]) if first.is_of_ingress else [call]


def _rules_by_call(index: Index) -> dict[Dependency, list[IngressRule]]:
    """Several rules of one object may lead to the same backend, and fare differently."""
    ingress, found = IngressIndex(index), defaultdict(list)
    for rule in ingress.rules.values():
        for call in ingress.calls_of(rule):
            found[call].append(rule)
    return found


def summaries_of(routes: Sequence[Route], index: Index) -> list[tuple[KnownCall, Route]]:
    """Each call once, with its route. One that several rules or controllers make is as bad as its worst route."""

    def gravity(judged: tuple[KnownCall, Route]) -> tuple[int, bool]:
        call, _ = judged
        return GRAVEST_FIRST.index(CallState(call["state"])), call["basis"] is not Basis.OBSERVED

    for_a_rule = {(route.call.client, route.call.server, route.call.port) for route in routes if route.call.rule}
    found: dict[object, tuple[KnownCall, Route]] = {}
    for position, route in enumerate(routes):
        call = route.call
        is_for_a_rule = (call.client, call.server, call.port) in for_a_rule and call.seen_in == (SourceKind.SOCKETS,)
        if is_for_a_rule and not route.failed_steps:
            # A controller's connections to a backend are its Ingress's call, seen a second time.
            continue
        judged = summary, _ = summary_of(route, index), route
        key = (summary["from"], summary["to"], summary["dials"]) if call.rule else position
        found[key] = min(found[key], judged, key=gravity) if key in found else judged
    return sorted(found.values(), key=lambda judged: (judged[0]["from"], judged[0]["dials"]))


def summary_of(route: Route, index: Index) -> KnownCall:
    call, failed = route.call, route.failed_steps
    findings = tuple(finding.id for finding in findings_of(failed))
    # A denial that has a finding is a fault. Only one with none is taken to be on purpose.
    state = CallState.BROKEN if findings else route.state
    if failed:
        is_seen = any(step.basis is Basis.OBSERVED for step in failed)
        basis = Basis.OBSERVED if is_seen else failed[0].basis or Basis.PREDICTED
    elif route.state is CallState.OPEN:
        basis = Basis.OBSERVED if route.is_seen_working else Basis.PREDICTED
    else:
        basis = Basis.API
    return {
        "from": (call.dependency and call.dependency.declared_by) or call.client,
        "to": call.server,
        "dials": dials(call, index),
        "protocol": call.port.partition("/")[2] or (call.dependency and call.dependency.protocol) or "TCP",
        "state": state.value,
        "basis": basis,
        "seen_in": call.seen_in,
        "findings": findings,
    }


def dials(call: Call, index: Index) -> str:
    """The host and port as the client has them. If only sockets show the call, the ClusterIP or the server's name."""
    host, service = call.dependency.host if call.dependency else "", index.services.get(call.server)
    if not host and refs.kind(call.server) == "url":
        return refs.short(call.server)
    if not host:
        namespace, name = refs.split(call.server)
        by_address = service and service.cluster_ips and not (call.dependency and call.dependency.by_name)
        host = service.cluster_ips[0] if service and by_address else f"{name}.{namespace}"
    return host_port(host, (call.dependency and call.dependency.port) or call.number)


def _by_call(dependencies: list[Dependency], index: Index) -> dict[tuple[str, str, str, int], list[Dependency]]:
    """By server, the Service's port, and whatever else sets a call apart. Settings come before what was observed."""
    found: dict[tuple[str, str, str, int], list[Dependency]] = defaultdict(list)
    for dependency in sorted(dependencies, key=lambda each: (each.seen_in.kind in OBSERVED, not each.port)):
        service = index.services.get(dependency.server)
        ports = [port.key for port in dialled_ports(service, dependency)] if service else []
        if dependency.is_of_ingress:
            found[dependency.server, "".join(ports[:1]), repr(dependency), 0].append(dependency)
            continue
        apart = dependency.declared_by or dependency.member or ("" if dependency.server else dependency.host)
        same = [
            key
            for key, known in found.items()
            if key[0] == dependency.server and _is_same(dependency, ports, key, known[0])
        ]
        for key in same or [(dependency.server, port, apart, 0 if port else dependency.port) for port in ports or [""]]:
            found[key].append(dependency)
    return found


def _is_same(dependency: Dependency, ports: list[str], key: tuple[str, str, str, int], known: Dependency) -> bool:
    """A log may leave the port out, and sockets know no names."""
    if dependency.declared_by != known.declared_by:
        return False
    has_port = key[1] in ports if key[1] else not ports and (not dependency.port or known.port in (0, dependency.port))
    if not dependency.server:
        return has_port and dependency.host in (known.host, known.alias_of)
    return has_port and (dependency.member == known.member or dependency.seen_in.kind is SourceKind.SOCKETS)
