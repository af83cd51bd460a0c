"""Which cause each kind of component, and each way in which a target fails, stands for."""

from collections.abc import Iterable

from netprobe.graph.components import Component, Part
from netprobe.graph.localise import Fault
from netprobe.model.probe import Outcome, Phase, Protocol, Result
from netprobe.model.report import Cause
from netprobe.model.snapshot import Check

CAUSES = {
    Part.HOST: Cause.NODE_UNREACHABLE,
    Part.LINK: Cause.NETWORK_PARTITION,
    Part.TUNNEL: Cause.OVERLAY_BROKEN,
    Part.ROUTE: Cause.OVERLAY_BROKEN,
    Part.FORWARD: Cause.FORWARDING_BROKEN,
    Part.API_PATH: Cause.APISERVER_UNREACHABLE,
    Part.PORT: Cause.PORT_FILTERED,
    Part.EGRESS: Cause.EGRESS_BROKEN,
    Part.PROXY: Cause.SERVICE_PROXY_BROKEN,
    Part.RESOLVER: Cause.DNS_SERVER_FAILING,
    Part.NAME: Cause.DNS_WRONG_ANSWER,
    Part.ENDPOINT: Cause.ENDPOINT_UNREACHABLE,
    Part.TARGET: Cause.ENDPOINT_UNREACHABLE,
}
GATEWAY_STATUSES = (502, 503, 504)
LINKS = {Part.HOST, Part.LINK, Part.TUNNEL, Part.ROUTE, Part.FORWARD}


def cause_of(component: Component, loss: float | None) -> Cause | None:
    return Cause.PACKET_LOSS if loss is not None and component.part in LINKS else CAUSES.get(component.part)


def alternatives(faults: Iterable[Fault], *named: Cause) -> tuple[str, ...]:
    """The causes, other than those named, that fit some of the faults just as well."""
    rivals = {cause_of(rival, fault.loss) for fault in faults for rival in fault.rivals}
    return tuple(cause.value for cause in Cause if cause in rivals and cause not in named)


def name_failure(check: Check, result: Result, sender: str = "") -> tuple[Cause, str]:
    """`sender` is the one host that probed it, if not every node did."""
    url, detail = check.url, result.detail
    if result.outcome is Outcome.TLS_INVALID:
        return Cause.TLS_INVALID, f"{url} is reachable, but its certificate is not valid: {detail}."
    if check.probe.protocol is Protocol.GRPC and result.outcome in (Outcome.NOT_SERVING, Outcome.STATUS):
        return Cause.GRPC_NOT_SERVING, f"{url} is reachable, but its health check answers {detail}."
    if result.outcome is Outcome.STATUS and result.status in GATEWAY_STATUSES:
        return Cause.GATEWAY_UPSTREAM_DOWN, f"{url} is reachable and answers {detail}, so the fault lies behind it."
    if result.outcome is Outcome.STATUS:
        return Cause.HTTP_ERROR, f"{url} is reachable, but answers {detail}."
    if check.probe.protocol is Protocol.DNS and result.connected:
        return Cause.DNS_WRONG_ANSWER, f"{url} fails: {detail}."
    if result.phase is Phase.RESOLVE:
        return Cause.ENDPOINT_UNREACHABLE, f"The name in {url} doesn't resolve on {sender or 'any node'}: {detail}."
    summary = f"{url} fails from {sender or 'every node'}, in the {result.phase} phase: {detail}."
    return Cause.ENDPOINT_UNREACHABLE, summary
