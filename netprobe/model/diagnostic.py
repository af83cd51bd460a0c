"""What netprobe keeps of a message from the kubelet, a runtime, the scheduler or the API server.

Such messages quote commands, environment values and programs' output, so their text is never stored. Everything here
is a member of an enum, a number, or a name that stood at a fixed place in the sender's own wording.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from netprobe.model.problems import Problem


class Reason(StrEnum):
    """What a message is about, by Kubernetes' code for it or by the words that it starts with."""

    START_ERROR = "StartError"
    CANNOT_RUN = "ContainerCannotRun"
    RUN_ERROR = "RunContainerError"
    CREATE_ERROR = "CreateContainerError"
    CONFIG_ERROR = "CreateContainerConfigError"
    PRE_CREATE_HOOK = "PreCreateHookError"
    PRE_START_HOOK = "PreStartHookError"
    POST_START_HOOK = "PostStartHookError"
    PRE_STOP_HOOK = "FailedPreStopHook"
    IMAGE_PULL = "ErrImagePull"
    IMAGE_BACK_OFF = "ImagePullBackOff"
    IMAGE_NEVER_PULL = "ErrImageNeverPull"
    IMAGE_NAME = "InvalidImageName"
    IMAGE_INSPECT = "ImageInspectError"
    IMAGE_SIGNATURE = "SignatureValidationFailed"
    REGISTRY_UNAVAILABLE = "RegistryUnavailable"
    PULL_SECRET = "FailedToRetrieveImagePullSecret"
    ERROR = "Error"
    COMPLETED = "Completed"
    OOM_KILLED = "OOMKilled"
    EVICTED = "Evicted"
    RESTARTING = "Back-off restarting failed container"
    READINESS_PROBE = "Readiness probe failed"
    LIVENESS_PROBE = "Liveness probe failed"
    STARTUP_PROBE = "Startup probe failed"
    NOT_READY = "ContainersNotReady"
    READINESS_GATE = "ReadinessGatesNotReady"
    PENDING = "it is Pending"
    MOUNT = "FailedMount"
    ATTACH = "FailedAttachVolume"
    SANDBOX = "Failed to create pod sandbox"
    NETWORK_NOT_READY = "NetworkReady=false"
    UNSCHEDULABLE = "Unschedulable"
    NO_ROOM = "Node didn't have enough resource"
    KUBELET_SILENT = "Kubelet stopped posting node status"
    KUBELET_NEVER_SPOKE = "Kubelet never posted node status"
    WEBHOOK_FAILED = "failed calling webhook"
    WEBHOOK_DENIED = "denied by an admission webhook"
    ADMISSION_POLICY = "denied by a ValidatingAdmissionPolicy"
    POD_SECURITY = "violates PodSecurity"
    RBAC = "forbidden by RBAC"
    FORBIDDEN = "forbidden"
    INVALID = "the object is invalid"
    KUBELET_UNREACHABLE = "error dialing backend"
    EXEC_FAILED = "exec failed"


PULL_FAILURES = (Reason.IMAGE_PULL, Reason.IMAGE_BACK_OFF, Reason.IMAGE_NEVER_PULL, Reason.REGISTRY_UNAVAILABLE)


class Subject(StrEnum):
    """The kinds of thing that a message may name, in the order in which they are shown."""

    PROGRAM = "program"
    IMAGE = "image"
    PLUGIN = "CNI plugin"
    WEBHOOK = "webhook"
    POLICY = "policy"
    LEVEL = "level"
    QUOTA = "quota"
    USER = "user"
    VERB = "verb"
    RESOURCE = "resource"
    CONTAINER = "container"
    GATE = "readiness gate"
    VOLUME = "volume"
    CLAIM = "volume claim"
    SECRET = "Secret"
    CONFIG_MAP = "ConfigMap"
    KEY = "key"
    ACCOUNT = "service account"
    CLASS = "class"
    TAINT = "taint"
    FIELD = "field"
    FILE = "file"
    ADDRESS = "address"
    RANGE = "range"
    EXCEPTION = "exception"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    reason: Reason | None = None
    subjects: dict[Subject, str] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    nodes: dict[Problem, int] = field(default_factory=dict)
    """How many nodes the scheduler ruled out for each of the problems."""
    http_status: int | None = None
    exit_code: int | None = None
    restarts: int | None = None

    def __str__(self) -> str:
        if self.restarts is not None:
            return f"exit code {self.exit_code} ({self.reason or Reason.ERROR}), restarts: {self.restarts}"
        subjects = [f"{kind} {self.subjects[kind]}" for kind in Subject if kind in self.subjects]
        problems = [
            f"{problem} on {self.nodes[problem]} node(s)" if problem in self.nodes else problem
            for problem in self.problems
        ]
        if self.http_status:
            problems.insert(0, f"HTTP {self.http_status}")
        if self.exit_code is not None:
            problems.insert(0, f"exit code {self.exit_code}")
        parts = (self.reason, ", ".join(subjects), "; ".join(problems))
        return ": ".join(filter(None, parts)) or "a message that netprobe doesn't recognise, and so doesn't repeat"
