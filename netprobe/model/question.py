"""What `netprobe why` is asked, and what it answers."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from netprobe.errors import NetprobeError
from netprobe.model import refs, texts
from netprobe.model.inventory import Gap
from netprobe.model.probe import Protocol
from netprobe.model.report import Basis, Finding, Overview, Verdict
from netprobe.model.selectors import Selector
from netprobe.model.spelling import nearest
from netprobe.model.url import check_target, parse_url

# As kubectl spells them. A report's own references say `workload`.
KINDS = {
    "pod": ("po",),
    "service": ("svc",),
    "node": ("no",),
    "deployment": ("deploy",),
    "statefulset": ("sts",),
    "daemonset": ("ds",),
    "replicaset": ("rs",),
    "cronjob": ("cj",),
    "job": (),
    "workload": (),
}
SPELLINGS = {word: kind for kind, short in KINDS.items() for word in (kind, f"{kind}s", *short)}
ENTRY_KINDS = {"ing": "ingress", "ingresses": "ingress", "httproutes": "httproute", "grpcroutes": "grpcroute"}
ENTRY_KINDS |= {kind: kind for kind in ENTRY_KINDS.values()}
WRITTEN = re.compile(r"(?P<kind>[A-Za-z.]+)/(?:(?P<space>[a-z0-9-]+)/)?(?P<name>[a-z0-9.-]+)(?::(?P<port>[a-z0-9-]+))?")
EXAMPLES = "Write it like deploy/web, pod/web-0, node/n1, svc/db:5432, or svc/shop/db:5432 for another namespace"


@dataclass(frozen=True, slots=True)
class End:
    """One end of a question or an expectation, as the user wrote it. The name of a `url` is the whole URL."""

    kind: texts.Kind
    name: texts.Name = ""
    namespace: texts.Namespace = ""
    port: texts.Port = ""
    selector: Selector = field(default_factory=Selector)
    """In an expectation, this may pick pods, nodes or hosts in place of a name."""


@dataclass(frozen=True, slots=True)
class Question:
    source: End
    target: End

    @property
    def is_from_outside(self) -> bool:
        return self.source.kind == refs.OUTSIDE

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Those to read. None stands for all, since the rule for an outside URL may be in any."""
        ends = (end for end in (self.source, self.target) if end.kind not in ("node", "url"))
        named = tuple(dict.fromkeys(end.namespace for end in ends if end.namespace))
        return named if named or self.is_from_outside else ("default",)

    @property
    def likely_namespaces(self) -> tuple[str, ...]:
        """Those that a URL's host may be in."""
        if self.is_from_outside:
            return ()
        labels = parse_url(self.target.name).host.split(".") if self.target.kind == "url" else []
        return (self.source.namespace, *(label for label in labels[1:3] if re.fullmatch("[a-z][a-z0-9-]*", label)))


def read_question(source: str, target: str, namespace: str) -> Question:
    start = read_end(source, namespace)
    if start.kind in ("service", "url") or start.port:
        message = f"{source!r} can't be a source, which is a workload, a pod or a node, with no port"
        raise NetprobeError(message, "Write it like deploy/web, pod/web-0 or node/n1")
    return Question(start, read_end(target, namespace))


def read_question_from_outside(target: str, namespace: str, is_given: bool) -> Question:
    """`is_given` tells whether the user named the namespace. If not, a URL's rule is looked for in all."""
    if "://" in target:
        end = read_end(target, namespace)
        if parse_url(end.name).protocol not in (Protocol.HTTP, Protocol.GRPC, Protocol.TLS, Protocol.TCP):
            raise NetprobeError("with no source, a URL must be one that goes over TCP, such as https://")
        return Question(End(refs.OUTSIDE, namespace=namespace if is_given else ""), end)
    written = WRITTEN.fullmatch(target)
    if not written or written["port"] or not (kind := ENTRY_KINDS.get(written["kind"].lower().partition(".")[0])):
        is_bare_url = "." in target.partition("/")[0]
        fix = "Start a URL with https://" if is_bare_url else "Add a target, as in: netprobe why deploy/web svc/db:5432"
        raise NetprobeError(
            f"{target.rpartition('@')[2]!r} alone is no URL, ingress/NAME, httproute/NAME or grpcroute/NAME", fix
        )
    return Question(End(refs.OUTSIDE), End(kind, written["name"], written["space"] or namespace))


def read_end(text: str, namespace: str) -> End:
    if "://" in text:
        return End("url", check_target(text.removeprefix("url/")))
    written = WRITTEN.fullmatch(text)
    if not written or not (kind := SPELLINGS.get(written["kind"].lower().partition(".")[0])):
        near = nearest(written["kind"], SPELLINGS) if written else ""
        fix = f"Did you mean {near}/?" if near else EXAMPLES
        raise NetprobeError(f"{text.rpartition('@')[2]!r} is neither KIND/NAME nor a URL", fix)
    name, port = written["name"], written["port"] or ""
    if port.isdecimal() and not (len(port) < 6 and 0 < int(port) < 2**16):
        raise NetprobeError(f"the port of {text!r} must be a number from 1 to 65535")
    if kind == "service" and "." in name:
        name, namespace = name.split(".")[:2]
    return End(kind, name, written["space"] or namespace, port)


class StepKind(StrEnum):
    """In the order in which a route shows them."""

    NAME = "name"
    ADDRESS = "address"
    LOAD_BALANCER = "load-balancer"
    CONTROLLER = "controller"
    CERTIFICATE = "certificate"
    RULE = "rule"
    EGRESS_POLICY = "egress-policy"
    NETWORK = "network"
    CLUSTER_IP = "cluster-ip"
    ENDPOINT = "endpoint"
    PROXY = "proxy"
    CONNECTION = "connection"
    INGRESS_POLICY = "ingress-policy"
    MESH = "mesh"
    TLS = "tls"
    HTTP = "http"
    GRPC = "grpc"
    ANSWER = "answer"


class StepResult(StrEnum):
    OK = "ok"
    FAILED = "failed"
    UNKNOWN = "unknown"
    UNTESTED = "untested"


@dataclass(frozen=True, slots=True)
class WhyStep:
    """A step of the route, in words."""

    name: StepKind
    result: StepResult
    detail: str
    basis: Basis | None = None
    ms: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class UntestedStep(WhyStep):
    """A step that is untested or unknown."""

    to_test: str


@dataclass(frozen=True, slots=True)
class WhyAnswer:
    format: int
    verdict: Verdict
    source: str
    target: str
    probed_from: str
    steps: tuple[WhyStep, ...]
    findings: tuple[Finding, ...]
    untested: tuple[Gap, ...]
    incomplete: str
    cluster: Overview
