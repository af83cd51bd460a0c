"""The reasons that a snapshot stores: why something was skipped, why an agent didn't answer, why a survey ended early.

A note is a kind and a few values. Its sentence is made when it is shown, so code can branch on the kind, and redaction
knows which parts are names.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from netprobe.errors import NetprobeError
from netprobe.model import texts
from netprobe.model.diagnostic import Diagnostic


class NoteKind(StrEnum):
    """Each member has the code that a snapshot stores, and a sentence whose blanks are fields of `Note`."""

    sentence: str

    def __new__(cls, code: str, sentence: str = "") -> Self:
        kind = str.__new__(cls, code)
        kind._value_, kind.sentence = code, sentence
        return kind

    MESSAGE = "message", "{diagnostic}"
    TEXT = "text", "{text}"
    WITH_FIX = "with-fix", "{cause}. {text}"

    # Why a node gets no agent.
    VIRTUAL_NODE = "virtual-node", "it is a virtual node"
    NO_DAEMON_SETS = "no-daemon-sets", "{value} runs no DaemonSets"
    NOT_LINUX = "not-linux", "it runs {value}"
    JOINING = "joining", "it is still joining the cluster"
    LEAVING = "leaving", "it is being removed"
    SHUT_DOWN = "shut-down", "it is shut down, and has no workload"
    NOT_SELECTED = "not-selected", "--node-selector leaves it out"
    NODE_FULL = "node-full", "it has no room for more pods"
    NOT_SAMPLED = "not-sampled", "it is not among the {value} nodes sampled; raise --max-nodes"

    # Why a Service, or a part of one, isn't probed.
    OPTED_OUT = "opted-out", "it is annotated netprobe/skip"
    EXTERNAL_NAME = "external-name", "it is an ExternalName"
    IDLE_DNS = "idle-dns", "it has no pods, and pods' queries are answered without it"
    NOT_TCP = "not-tcp", "{value} gives no answer without knowing the application's protocol"
    MYSQL = "mysql", "MySQL blocks a host that keeps connecting without logging in"
    UNSAFE_PORT = "unsafe-port", "it isn't TCP, or is MySQL's, which blocks a host that keeps connecting"
    OUTSIDE_ENDPOINTS = "outside-endpoints", "its endpoints are outside the cluster; name them with --target"
    SOME_OUTSIDE_ENDPOINTS = (
        "some-outside-endpoints",
        "beside pods, its EndpointSlices list an address of no pod or node",
    )
    EXPECTED_TO_FAIL = "expected-to-fail", "its log says that one of its calls is meant to fail, so that isn't judged"
    UNREADY_PUBLISHED = "unready-published", "it publishes pods that aren't ready"
    POD_OPTED_OUT = "pod-opted-out", "one of its pods is annotated netprobe/skip"
    POD_ON_UNFIT_NODE = "pod-on-unfit-node", "one of its pods is on {name}, and {cause}"
    POD_ON_DELETED_NODE = "pod-on-deleted-node", "one of its pods is on {name}, which has been deleted"

    # How far an agent's pod has come.
    NO_DAEMON_SET = "no-daemon-set", "it is turned off"
    NODE_LEFT_OUT = "node-left-out", "its DaemonSet's tolerations or selector leave the node out"
    NO_POD = "no-pod", "it has no pod there"
    NEVER_CREATED = "never-created", "its pod was never created"
    NOT_YET_CREATED = "not-yet-created", "its pod has not been created yet"
    NEVER_SCHEDULED = "never-scheduled", "its pod was never scheduled"
    NOT_ACKNOWLEDGED = "not-acknowledged", "the node's kubelet never acknowledged its pod"
    SLOW_START = "slow-start", "it was still starting: a slow image pull, or a stuck container runtime"
    START_WARNING = "start-warning", "it was still starting, after this warning: {diagnostic}"
    CRASHED = "crashed", "it ended with {diagnostic}; the image needs python3, version 3.11 or later"

    # What became of the exec into an agent.
    EXEC_UNANSWERED = "exec-unanswered", "exec got no answer"
    EXEC_SLOW = "exec-slow", "it is running, but exec is slow"
    EXEC_UNFINISHED = "exec-unfinished", "it is running, but the survey ended before exec answered"
    EXEC_THROTTLED = "exec-throttled", "the API server is throttling exec (HTTP 429)"
    EXEC_FORBIDDEN = "exec-forbidden", "exec is forbidden in the namespace {name}"
    EXEC_STATUS = "exec-status", "exec failed with HTTP {value}"
    EXEC_ERROR = "exec-error", "exec failed: {text}"
    ONLY_LOGS_WORK = "only-logs-work", "{cause}, though logs work; does a proxy block WebSockets?"
    NO_WEB_SOCKET = "no-web-socket", "exec failed with HTTP {value}; does a proxy block WebSockets?"
    NO_ANSWER_YET = "no-answer-yet", "it started, but had not answered"
    NEVER_ANSWERED = "never-answered", "it is running, but did not answer"
    STOPPED_ANSWERING = "stopped-answering", "it stopped answering"
    MALFORMED_ANSWER = "malformed-answer", "the agent's answer is malformed: {text}"
    WRONG_ANSWER = "wrong-answer", "the agent answered another request"
    ENDLESS_ANSWER = "endless-answer", "the agent's answer has no end"
    CONNECTION_LOST = "connection-lost", "the connection was lost"
    EXITED = "exited", "the agent exited"
    EXITED_WITH_ERROR = "exited-with-error", "the agent exited: {diagnostic}"

    # What the aggregator hears from an agent.
    NOT_DIALLED_IN = "not-dialled-in", "it has not dialled in yet"
    UNHEARD = "unheard", "its pod runs, but the aggregator doesn't hear from it"
    EDGE_NOT_DIALLED_IN = "edge-not-dialled-in", "it has not dialled in to this aggregator"
    HUNG_UP = "hung-up", "it closed its connection, as it does when it is stopped"
    WENT_SILENT = "went-silent", "its connection went silent"

    # What else went unread or untested.
    CONFIG_NOT_READ = "config-not-read", "the aggregator reads these only if installed with --read-config"
    COUNTERS_UNREAD = "counters-unread", "its counts of its users' failed requests couldn't be read"
    CONFIG_REFUSED = "config-refused", "the installed configuration is refused, and so isn't watched: {text}"
    MANY_CONFIG_MAPS = "many-config-maps", "only {value} were read; narrow the survey with -n"
    NO_SOCKETS = "no-sockets", "its host agent doesn't read pods' sockets; upgrade the installed agents"
    NO_HOST_PID = "no-host-pid", "its host agent runs without hostPID, so calls that only sockets show are missed"
    REFUSALS = "refusals", "some of its connections are being refused, and the kernel doesn't say which; try --attach"
    MANY_SOCKETS = "many-sockets", "one of its pods has more sockets than are read, so some of its calls may be missed"
    MANY_CLIENTS = "many-clients", "--attach probes from {value} clients at most; narrow the survey with -n"
    MANY_WEBHOOKS = "many-webhooks", "the API server's way to it is tried for {value} Services only"
    NO_PROXY_RIGHT = "no-proxy-right", "the API server's way to it wasn't tried, which takes get on services/proxy"
    API_CALL_UNTRIED = "api-call-untried", "the API server's way to it wasn't tried: {cause}"
    API_CALL_TIMEOUT = "api-call-timeout", "no answer within {value} s"
    EDGE_HOST = "edge-host", "edge hosts report only to the aggregator; see netprobe map --latest"
    EDGE_HOST_UNHEARD = "edge-host-unheard", "only the aggregator hears from edge hosts, and {cause}"
    NOT_CAPTURED = "not-captured", "nothing was captured there: {cause}"
    CAPTURE_OVERRUN = "capture-overrun", "it was too busy to keep up"
    NOTHING_TO_CAPTURE = (
        "nothing-to-capture",
        "only a probe that fails to connect from one node to another, with no Service in between, is captured",
    )
    NOT_REMOVED = "not-removed", "it could not be removed, and expires by itself within {value} s"
    PROXY_IN_SECRET = "proxy-in-secret", "its proxy settings may come from a Secret, which netprobe doesn't read"

    # Why a snapshot is incomplete, or out of date.
    INTERRUPTED = "interrupted", "the survey was interrupted"
    OUT_OF_TIME = "out-of-time", "the survey ran out of its {value} s; raise --timeout"
    NOT_LISTED_AGAIN = "not-listed-again", "the cluster could not be listed a second time"
    EARLIER_SURVEY = "earlier-survey", "this is an earlier survey, as the last one failed: {cause}"
    PODS_STARTING = "pods-starting", "after {value} s, pods of {text} were still starting"
    NOTHING_SURVEYED = "nothing-surveyed", "nothing was surveyed: {cause}"
    INTERNAL_ERROR = "internal-error", "internal error: {text}"
    API_UNREACHABLE = "api-unreachable", "can't reach the API server at {text}"
    API_UNTRUSTED = "api-untrusted", "can't trust the certificate of {text}"
    CREDENTIALS_REJECTED = "credentials-rejected", "{text} rejected the credentials (401): they are wrong or expired"
    NO_KUBECONFIG = "no-kubeconfig", "no kubeconfig found at {text}"
    NO_SUCH_KUBECONFIG = "no-such-kubeconfig", "the kubeconfig {text} does not exist"
    NO_CONTEXT = "no-context", "the kubeconfig has no context {text}"
    API_SLOW = "api-slow", "{text} had not listed the cluster after {value} s"
    NO_NAMESPACE = "no-namespace", "the cluster has no namespace '{name}'"
    OLD_SNAPSHOT = "old-snapshot", "the aggregator's report is {value} s old"
    EXCERPT = (
        "excerpt",
        "the cluster is large, so this report holds only what is amiss, with the probes from {value} nodes; "
        "the rest is watched all the same",
    )
    NOT_DIAGNOSED = "not-diagnosed", "some of its probes fail, but too many nodes' do to diagnose them all at once"
    BACKLOG = (
        "backlog",
        "the aggregator has yet to judge {value} nodes, workloads or Services that have changed or fail",
    )
    AGGREGATOR_BEHIND = (
        "aggregator-behind",
        "the aggregator's list of the cluster may be out of date, so only nodes and links are judged: {text}",
    )

    # Why no controller marks a node whose Lease has expired.
    NO_LEADER = "no-leader", "kube-controller-manager has stopped renewing its own Lease, so no replica is leading"
    CONTROLLER_OFF = (
        "controller-off",
        "kube-controller-manager runs with {value} in --controllers, which turns that controller off",
    )
    LONG_GRACE = "long-grace", "kube-controller-manager runs with --node-monitor-grace-period={value}"
    CONTROLLER_UNREADY = "controller-unready", "{name} is not ready"
    STAND_IN_DOWN = "stand-in-down", "{name}, which may have taken over marking nodes, has no ready pod"
    STAND_IN_RUNS = "stand-in-runs", "{name} may have taken over marking nodes; its log tells if it is refused"

    # Why no controller serves an Ingress, a Gateway or a route.
    NO_SUCH_CLASS = "no-such-class", "its class is {name}, and the cluster has no such class"
    NO_CLASS = "no-class", "it names no class, and the cluster has no default IngressClass"
    UNKNOWN_CLASS = "unknown-class", "its annotation names the class {name}, and no controller was seen to take that"
    NO_BACKEND = "no-backend", "one of its rules gives every backend the weight 0"
    INVALID_BACKEND = "invalid-backend", "its controller doesn't know the kind or group of one of its backendRefs"
    NO_CONTROLLER = "no-controller", "its class, {name}, is for {value}, which has no pods in the cluster"
    NO_SUCH_LISTENER = "no-such-listener", "its annotation names the entry point {name}, and {value} has none such"
    NO_EXTERNAL_NAMES = "no-external-names", "its backend {name} is an ExternalName, which {value} isn't set to allow"
    NO_ADDRESS = "no-address", "{value} has given it no address, in ten minutes or more"
    NO_GATEWAY = "no-gateway", "its parent is the Gateway {name}, which doesn't exist"
    GATEWAY_UNSEEN = "gateway-unseen", "no controller has acted on it, though its class, {name}, exists"
    GATEWAY_REFUSED = "gateway-refused", "its controller has turned it down, with the reason {value}"
    LISTENER_REFUSED = "listener-refused", "its controller has turned down the listener {name}, with the reason {value}"
    NO_LISTENER = "no-listener", "the Gateway {name} has no listener that fits its sectionName, port and kind"
    NAMESPACE_NOT_ALLOWED = "namespace-not-allowed", "the allowedRoutes of the Gateway {name} leave out its namespace"
    NO_LISTENER_HOST = "no-listener-host", "none of its hostnames fits a listener of the Gateway {name}"
    ROUTE_REFUSED = "route-refused", "the Gateway {name} has turned it down, with the reason {value}"
    ROUTE_UNSEEN = "route-unseen", "the controller of the Gateway {name} has never acted on it"
    NO_GATEWAY_API = "no-gateway-api", "the cluster doesn't have the Gateway API, so only Ingresses were followed"
    UNREAD_ROUTES = (
        "unread-routes",
        "the cluster may route requests by this kind, which netprobe doesn't read; --target probes a URL",
    )
    UNREADABLE_OBJECT = "unreadable-object", "netprobe can't read {name}, so its requests weren't followed: {text}"

    # Why a client would refuse a certificate.
    DEFAULT_CERTIFICATE = "default-certificate", "it is the default certificate of {value}"
    UNKNOWN_CA = "unknown-ca", "it is signed by no CA in the bundle"
    EXPIRED = "expired", "certificate has expired"
    NOT_YET_VALID = "not-yet-valid", "certificate is not yet valid"
    CA_OUT_OF_DATE = "ca-out-of-date", "its CA's {cause}"
    NO_ALT_NAME = "no-alt-name", "it has no subjectAltName, which must list {name}, since a Common Name doesn't count"
    WRONG_ALT_NAME = "wrong-alt-name", "its subjectAltName doesn't list {name}"
    NAME_EXCLUDED = "name-excluded", "its CA's name constraints exclude {name}"
    NOT_FOR_SERVING = "not-for-serving", "its extended key usage, or its CA's, doesn't allow serving"
    CRITICAL_EXTENSION = "critical-extension", "it has an unknown extension that is marked critical"
    WEAK_SIGNATURE = "weak-signature", "it is signed with SHA-1 or MD5"
    NOT_A_CA = "not-a-ca", "its issuer is no CA, or may not sign it"


@dataclass(frozen=True, slots=True)
class Note:
    kind: NoteKind
    name: texts.Host = ""
    """The name of an object or a host. Redaction gives it the same alias as everywhere else."""
    value: texts.Term = ""
    """A number or a standard setting, which redaction keeps."""
    text: texts.Opaque = ""
    """Free text, such as a library's error. Redaction replaces it whole."""
    cause: "Note | None" = None
    diagnostic: Diagnostic | None = field(default=None, hash=False)

    def __str__(self) -> str:
        return self.kind.sentence.format(
            name=self.name, value=self.value, text=self.text, cause=self.cause, diagnostic=self.diagnostic
        )


class NotedError(NetprobeError):
    """An error whose message is a note, and so still says what went wrong once it is redacted."""

    def __init__(self, note: Note, fix: str = "") -> None:
        super().__init__(str(note), fix)
        self.note = note


def message_note(diagnostic: Diagnostic) -> Note:
    """Make a note of a message from the cluster."""
    return Note(NoteKind.MESSAGE, diagnostic=diagnostic)


def error_note(error: NetprobeError) -> Note:
    """Make a note of an error's message, without its fix."""
    return error.note if isinstance(error, NotedError) else Note(NoteKind.TEXT, text=error.message)
