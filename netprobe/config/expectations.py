"""The configuration's expectations."""

import re
from dataclasses import replace

from netprobe.config.selectors import read_selector
from netprobe.errors import NetprobeError
from netprobe.model.gate import HOSTS, NODES, PODS, URL, Expectation
from netprobe.model.question import End, read_end
from netprobe.model.secrets import masked
from netprobe.parsing.fields import Fields

REACH, NOT_REACH = "mustReach", "mustNotReach"
KEYS = ("name", "namespace", "from", REACH, NOT_REACH, "maxLatency", "maxLoss", "aliveFrom")
QUANTITY = re.compile(r"(?P<number>\d{1,9}(\.\d{1,9})?) ?(?P<unit>\D*)")
MILLISECONDS = {"us": 0.001, "µs": 0.001, "ms": 1.0, "s": 1000.0}
PORT = re.compile(r"[1-9]\d{0,4}|[a-z][a-z0-9-]*")


def read_expectations(top: Fields) -> tuple[Expectation, ...]:
    found: dict[str, Expectation] = {}
    for entry in top.parts("expectations"):
        expectation = _expectation(entry.only(*KEYS))
        if found.setdefault(expectation.id, expectation) is not expectation:
            raise entry.wrong("name", "must be unique: an earlier expectation has the same name, or the same ends")
    return tuple(found.values())


def _expectation(entry: Fields) -> Expectation:
    _refuse_blank(entry, "from", "maxLatency", "maxLoss")
    reach = REACH in entry
    if reach == (NOT_REACH in entry):
        raise entry.wrong(REACH, f"or {NOT_REACH} must be given, and not both")
    key = REACH if reach else NOT_REACH
    source, target = _side(entry, "from") if "from" in entry else End(NODES), _side(entry, key)
    if source.kind in ("service", URL) or source.port:
        raise entry.wrong("from", "must be a workload, a pod, a node or a selector, with no port")
    if target.kind == HOSTS or (target.kind == NODES and source.kind not in (NODES, HOSTS, "node")):
        raise entry.wrong(key, "can be {nodes: …} only from nodes or hosts. For one host's port, write node/NAME:PORT")
    for bound in ("maxLatency", "maxLoss"):
        if bound in entry and not reach:
            raise entry.wrong(bound, f"goes only with {REACH}")
    if "aliveFrom" in entry and (reach or target.kind != URL):
        raise entry.wrong("aliveFrom", f"goes only with {NOT_REACH} and a URL")
    max_ms = _quantity(entry, "maxLatency", MILLISECONDS, "a time such as 50ms or 1.5s")
    max_loss = _quantity(entry, "maxLoss", {"%": 0.01}, "a share such as 5%")
    if max_ms == 0:
        raise entry.wrong("maxLatency", "must be above 0")
    if (max_loss or 0) >= 1:
        raise entry.wrong("maxLoss", "must be below 100%")
    name = f"{_text(source)} must {'' if reach else 'not '}reach {_text(target)}"
    name += f" within {max_ms:g} ms" if max_ms else ""
    name += "" if max_loss is None else f" losing at most {max_loss * 100:g}%"
    alive_here = "aliveFrom" in entry and bool(entry.choice("aliveFrom", ("here",)))
    name = " ".join(entry.text("name").split()) or name
    return Expectation(name, source, target, reach, max_ms=max_ms, max_loss=max_loss, alive_here=alive_here)


def _refuse_blank(fields: Fields, *keys: str) -> None:
    """Reject keys that have no value. Treating one as absent would silently loosen the expectation."""
    for key in keys:
        if key in fields.blank:
            raise fields.wrong(key, "has no value; give it one, or remove it")


def _side(entry: Fields, key: str) -> End:
    namespace = entry.text("namespace")
    if isinstance(entry.values[key], dict):
        return _selected(entry.part(key), namespace)
    if isinstance(entry.values[key], list):
        raise entry.wrong(key, "takes one end, not a list; write an expectation for each, or use a selector")
    try:
        end = read_end(entry.text(key), namespace or "default")
    except NetprobeError as error:
        raise entry.wrong(key, f"is wrong: {error}") from error
    return replace(end, namespace="") if end.kind in ("node", URL) else end


def _selected(part: Fields, namespace: str) -> End:
    part.only("namespace", PODS, "port", NODES, HOSTS)
    _refuse_blank(part, PODS, "port")
    for kind in (NODES, HOSTS):
        if kind in part.blank:
            raise part.wrong(kind, f"has no selector; for every node, write `{kind}: all`")
        if kind in part:
            for other in part.values.keys() - {kind}:
                raise part.wrong(other, f"can't go with {kind}")
            return End(kind, selector=read_selector(part, kind))
    if not (namespace := part.text("namespace", namespace)):
        raise part.wrong("namespace", f"is missing; give it, or {NODES}, or {HOSTS}")
    port = str(part.values.get("port", ""))
    if port and not (PORT.fullmatch(port) and (not port.isdecimal() or int(port) < 2**16)):
        raise part.wrong("port", f"must be a number from 1 to 65535, or a port's name, not {port!r}")
    return End(PODS, namespace=namespace, port=port, selector=read_selector(part, PODS))


def _quantity(entry: Fields, key: str, units: dict[str, float], example: str) -> float | None:
    if key not in entry:
        return None
    written = str(entry.values[key])
    if written == "0":
        return 0
    if not (parts := QUANTITY.fullmatch(written)) or parts["unit"] not in units:
        raise entry.wrong(key, f"must be {example}, not {written!r}")
    return float(parts["number"]) * units[parts["unit"]]


def _text(side: End) -> str:
    selector, port = str(side.selector), f":{side.port}" if side.port else ""
    if side.kind in (NODES, HOSTS):
        return f"{side.kind} {selector}" if selector else f"all {side.kind}"
    if side.kind == PODS:
        return f"pods {selector} in {side.namespace}{port}" if selector else f"all pods in {side.namespace}{port}"
    if side.kind == URL:
        return masked(side.name)
    return "/".join(filter(None, (side.kind, side.namespace, side.name))) + port
