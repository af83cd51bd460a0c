"""Reads HTTPRoutes and GRPCRoutes into rules: one for each parent, hostname and match."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from netprobe.kube.inventory.ingress import gateway_status
from netprobe.kube.inventory.ingress.controllers import WEB_PORTS, Found, product_for
from netprobe.kube.inventory.ingress.listeners import listener_for_gateway
from netprobe.kube.inventory.ingress.listing import RoutingObjects
from netprobe.kube.inventory.ingress.surroundings import Surroundings
from netprobe.model import refs
from netprobe.model.ingress import KIND_NAMES, Backend, BackendProtocol, Controller, IngressRule, Obstacle, PathMatch
from netprobe.model.note import Note, NoteKind
from netprobe.model.selectors import Operator, Requirement, Selector
from netprobe.parsing import objects
from netprobe.parsing.ingress_objects import Gateway, GrpcMethod, Listener, Match, Reference, Route, RouteRule
from netprobe.platforms.base import ControllerWanted, IngressController

PATH_MATCHES = {"PathPrefix": PathMatch.PREFIX, "Exact": PathMatch.EXACT}
REWRITING_FILTERS = ("URLRewrite", "RequestHeaderModifier", "ExtensionRef")


class Attachment(NamedTuple):
    """One hostname of a route, on one listener or on none."""

    host: str
    listener: Listener | None
    obstacle: Obstacle | None


class GatewayReader:
    def __init__(self, routing: RoutingObjects, around: Surroundings) -> None:
        self._routing, self._around = routing, around
        self._gateways = {gateway.ref_as("gateway"): gateway for gateway in routing.gateways}
        self._classes = {each.metadata.name: each.spec.controller_name for each in routing.gateway_classes or ()}

    def rules(self) -> Iterator[IngressRule]:
        for owner, route in self._routing.routes.items():
            for parent in (parent for parent in route.spec.parent_refs if parent.is_gateway):
                yield from self._rules_under(owner, route, parent)

    def obstacles(self) -> Iterator[Obstacle]:
        """Of every Gateway and listener, whether or not a route depends on it."""
        for gateway in self._gateways.values():
            of_listeners = (gateway_status.listener_obstacle(gateway, each.name) for each in gateway.spec.listeners)
            own = self._obstacle_of(gateway)
            if not self._around.is_left_alone(gateway.metadata):
                yield from [own] if own else filter(None, of_listeners)

    def _rules_under(self, owner: str, route: Route, parent: Reference) -> Iterator[IngressRule]:
        meta = route.metadata
        ref = refs.namespaced("gateway", parent.namespace or meta.namespace, parent.name)
        gateway = self._gateways.get(ref)
        found = self._controller_of(gateway) if gateway else Found(Controller(ref), IngressController(), [], [], False)
        for (host, listener, obstacle), rule in product(self._attach(owner, route, parent, ref), route.spec.rules):
            has_tls = bool(listener and listener.protocol == "HTTPS")
            on_pods = listener_for_gateway(found, listener.port, has_tls) if listener else None
            certificates = listener.tls.certificate_refs if listener else []
            secrets = [
                refs.namespaced("secret", each.namespace or refs.split(ref)[0], each.name) for each in certificates
            ]
            filters = [*rule.filters, *(each for backend in rule.backend_refs for each in backend.filters)]
            for match in rule.matches or [Match()]:
                path, how = _path_of(match)
                is_by_method = isinstance(match.method, str) and match.method not in ("", "GET")
                yield IngressRule(
                    owner=owner,
                    created=objects.seconds(meta.creation_timestamp),
                    host=host,
                    path=path,
                    match=how,
                    backends=tuple(self._backends(owner, route, parent, rule, found.product)),
                    controller=found.controller,
                    listeners=(on_pods,) if on_pods else (),
                    has_tls=has_tls,
                    expects_certificate=has_tls,
                    secret=secrets[0] if secrets else "",
                    is_grpc=refs.kind(owner) == "grpcroute",
                    is_conditional=bool(match.headers or match.query_params) or is_by_method,
                    may_rewrite=any(each.type in REWRITING_FILTERS for each in filters),
                    is_redirect=any(each.type == "RequestRedirect" for each in rule.filters),
                    obstacle=obstacle or _without_backend(owner, route, parent, rule),
                    skip=self._around.is_left_alone(meta),
                )

    def _attach(self, owner: str, route: Route, parent: Reference, ref: str) -> list[Attachment]:
        def unattached(obstacle: Obstacle | None) -> list[Attachment]:
            return [Attachment(host, None, obstacle) for host in route.spec.hostnames or [""]]

        def of_route(kind: NoteKind, value: str = "", is_certain: bool = True) -> Obstacle:
            return Obstacle(owner, Note(kind, name=refs.short(ref), value=value), is_certain)

        refusal = gateway_status.route_refusal(route, parent, "Accepted")
        obstacle = of_route(NoteKind.ROUTE_REFUSED, refusal) if refusal else None
        if not (gateway := self._gateways.get(ref)):
            return unattached(of_route(NoteKind.NO_GATEWAY) if self._routing.has_all_gateways else obstacle)
        fitting = [each for each in gateway.spec.listeners if _fits(each, parent, KIND_NAMES[refs.kind(owner)])]
        allowed = [each for each in fitting if self._allows(each, gateway, route.metadata.namespace)]
        hosts = [(host, each) for each in allowed for host in _shared_hosts(each.hostname, route.spec.hostnames)]
        of_gateway = self._obstacle_of(gateway)
        if not hosts:
            no_way_in = NoteKind.NAMESPACE_NOT_ALLOWED if fitting else NoteKind.NO_LISTENER
            own = of_route(NoteKind.NO_LISTENER_HOST if allowed else no_way_in)
            return unattached(of_gateway or (None if gateway_status.is_accepted(route, parent) else own))
        is_unseen = gateway_status.conditions_for(route, parent) is None
        if (
            is_unseen
            and self._around.age_of(route.metadata) > gateway_status.ACTING_SECONDS
            and gateway.status.listeners
        ):
            obstacle = of_route(NoteKind.ROUTE_UNSEEN, is_certain=False)
        return [
            Attachment(host, each, of_gateway or gateway_status.listener_obstacle(gateway, each.name) or obstacle)
            for host, each in hosts
        ]

    def _allows(self, listener: Listener, gateway: Gateway, namespace: str) -> bool:
        allowed = listener.allowed_routes.namespaces
        if allowed.origin != "Selector":
            return allowed.origin == "All" or namespace == gateway.metadata.namespace
        if namespace not in self._around.namespaces:
            # Namespaces couldn't be listed, so only the route's status can tell.
            return True
        written = (each for each in allowed.selector.match_expressions if each.operator in list(Operator))
        requirements = [Requirement(each.key, Operator(each.operator), tuple(each.values)) for each in written]
        selector = Selector((*Selector.of(allowed.selector.match_labels).requirements, *requirements))
        return selector.matches(self._around.namespaces[namespace].labels)

    def _backends(
        self, owner: str, route: Route, parent: Reference, rule: RouteRule, product: IngressController
    ) -> Iterator[Backend]:
        home = route.metadata.namespace
        for target in (each for each in rule.backend_refs if each.is_service and each.weight):
            namespace = target.namespace or home
            ref = refs.namespaced("service", namespace, target.name)
            backend = self._around.backend(owner, {}, product, ref, str(target.port))
            if backend.protocol and self._routing.tls_policies is None:
                backend = replace(backend, protocol=None)
            elif backend.protocol and self._has_tls_policy(namespace, target.name):
                backend = replace(backend, protocol=BackendProtocol.of(has_tls=True, is_grpc=backend.protocol.is_grpc))
            if namespace != home and self._routing.grants is None:
                is_refused = gateway_status.route_refusal(route, parent, "ResolvedRefs") == "RefNotPermitted"
                backend = replace(backend, lacks_grant=is_refused)
            elif namespace != home:
                backend = replace(backend, lacks_grant=not self._is_granted(owner, namespace, target.name))
            yield backend

    def _is_granted(self, owner: str, namespace: str, service: str) -> bool:
        origin = KIND_NAMES[refs.kind(owner)], refs.split(owner)[0]
        for grant in (grant for grant in self._routing.grants or () if grant.metadata.namespace == namespace):
            is_from_it = any((each.kind, each.namespace) == origin for each in grant.spec.origins)
            if is_from_it and any(each.is_service and each.name in ("", service) for each in grant.spec.to):
                return True
        return False

    def _has_tls_policy(self, namespace: str, service: str) -> bool:
        nearby = (policy for policy in self._routing.tls_policies or () if policy.metadata.namespace == namespace)
        return any(target.name == service for policy in nearby for target in policy.spec.target_refs)

    def _controller_of(self, gateway: Gateway) -> Found:
        meta, name = gateway.metadata, gateway.spec.gateway_class_name
        wanted = ControllerWanted(name, self._classes.get(name, ""), meta.namespace, meta.name)
        published = tuple(address.value.lower() for address in gateway.status.addresses or ())
        ports = WEB_PORTS.union(listener.port for listener in gateway.spec.listeners)
        return self._around.controllers.find(gateway.ref_as("gateway"), wanted, product_for(wanted), published, ports)

    def _obstacle_of(self, gateway: Gateway) -> Obstacle | None:
        is_known = self._routing.gateway_classes is None or gateway.spec.gateway_class_name in self._classes
        return gateway_status.gateway_obstacle(gateway, not is_known, self._controller_of(gateway), self._around)


def _without_backend(owner: str, route: Route, parent: Reference, rule: RouteRule) -> Obstacle | None:
    if rule.backend_refs and not any(each.weight for each in rule.backend_refs):
        return Obstacle(owner, Note(NoteKind.NO_BACKEND))
    is_refused = gateway_status.route_refusal(route, parent, "ResolvedRefs") == "InvalidKind"
    has_other_kind = any(each.weight and not each.is_service for each in rule.backend_refs)
    return Obstacle(owner, Note(NoteKind.INVALID_BACKEND)) if is_refused and has_other_kind else None


def _fits(listener: Listener, parent: Reference, kind: str) -> bool:
    kinds = [each.kind for each in listener.allowed_routes.kinds]
    is_named = parent.section_name in ("", listener.name) and parent.port in (0, listener.port)
    return is_named and listener.protocol in ("HTTP", "HTTPS") and (not kinds or kind in kinds)


def _shared_hosts(of_listener: str, of_route: list[str]) -> list[str]:
    """Where a name and a wildcard overlap, the narrower one counts."""

    def covers(wide: str, narrow: str) -> bool:
        return wide in ("", narrow) or (wide.startswith("*.") and narrow.endswith(wide[1:]))

    overlapping = (host for host in of_route or [""] if covers(of_listener, host) or covers(host, of_listener))
    return list(dict.fromkeys(host if covers(of_listener, host) else of_listener for host in overlapping))


def _path_of(match: Match) -> tuple[str, PathMatch]:
    if not isinstance(method := match.method, GrpcMethod):
        return match.path.value, PATH_MATCHES.get(match.path.type, PathMatch.PATTERN)
    path = f"/{method.service}/{method.method}"
    if method.type != "Exact" or not method.service:
        return path, PathMatch.PATTERN
    return path, PathMatch.EXACT if method.method else PathMatch.PREFIX
