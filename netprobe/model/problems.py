"""The phrases in which Kubernetes, its runtimes, the kernel and Go say what went wrong.

A message is searched for these, and only the phrase from this list is kept. One that is missing here costs some detail
in a finding, and can leak nothing.
"""

import re
from enum import StrEnum
from functools import cache


class Problem(StrEnum):
    # The kernel's errors.
    INVALID_ARGUMENT = "invalid argument"
    NO_SUCH_FILE = "no such file or directory"
    NOT_A_DIRECTORY = "not a directory"
    IS_A_DIRECTORY = "is a directory"
    PERMISSION_DENIED = "permission denied"
    NOT_PERMITTED = "operation not permitted"
    NOT_SUPPORTED = "operation not supported"
    EXEC_FORMAT = "exec format error"
    READ_ONLY = "read-only file system"
    NO_SPACE = "no space left on device"
    DISK_QUOTA = "disk quota exceeded"
    NO_MEMORY = "cannot allocate memory"
    TOO_MANY_FILES = "too many open files"
    TOO_MANY_ARGUMENTS = "argument list too long"
    NAME_TOO_LONG = "file name too long"
    FILE_EXISTS = "file exists"
    BUSY = "device or resource busy"
    NO_DEVICE = "no such device"
    TRY_AGAIN = "resource temporarily unavailable"
    IO_ERROR = "input/output error"
    STALE_HANDLE = "stale file handle"
    BRIDGE_FULL = "exchange full"
    ADDRESS_IN_USE = "address already in use"

    # Connections.
    REFUSED = "connection refused"
    RESET = "connection reset"
    NO_ROUTE = "no route to host"
    NETWORK_UNREACHABLE = "network is unreachable"
    HOST_UNREACHABLE = "host is unreachable"
    IO_TIMEOUT = "i/o timeout"
    HANDSHAKE_TIMEOUT = "TLS handshake timeout"
    DEADLINE = "context deadline exceeded"
    CANCELED = "request canceled"
    TIMED_OUT = "timed out"
    NO_SUCH_HOST = "no such host"
    DNS_FAILURE = "server misbehaving"
    EOF = "EOF"
    UNKNOWN_AUTHORITY = "certificate signed by unknown authority"
    EXPIRED_CERTIFICATE = "certificate has expired or is not yet valid"
    SELF_SIGNED = "self-signed certificate"
    MISNAMED_CERTIFICATE = "certificate is valid for another name"
    LEGACY_CERTIFICATE = "certificate relies on legacy Common Name field"
    PLAIN_HTTP = "server gave HTTP response to HTTPS client"
    MALFORMED_HTTP = "malformed HTTP response"
    NO_ENDPOINTS = "no endpoints available"
    NO_TUNNEL = "no agent available"
    TUNNEL_ERROR = "proxy error from"
    ADDRESS_NOT_ALLOWED = "Address is not allowed"
    NO_HEALTHY_UPSTREAM = "no healthy upstream"
    RBAC_DENIED = "RBAC: access denied"
    NOT_SERVING = "NOT_SERVING"
    NO_HEALTH_SERVICE = "does not implement the grpc health protocol"

    # Images.
    PULL_DENIED = "pull access denied"
    UNAUTHORIZED = "unauthorized"
    NO_CREDENTIALS = "no basic auth credentials"
    RATE_LIMITED = "too many requests"
    NO_MANIFEST = "manifest unknown"
    WRONG_PLATFORM = "no match for platform"
    BAD_REFERENCE = "invalid reference format"
    UPPERCASE_NAME = "must be lowercase"
    AMBIGUOUS_NAME = "short name mode is enforcing"
    NEVER_PULLED = "not present with pull policy of Never"

    # Starting a container.
    NO_EXECUTABLE = "executable file not found in $PATH"
    NO_COMMAND = "no command specified"
    COMMAND_AS_ONE_WORD = "the command and its arguments are written as one string"
    INIT_OOM = "container init was OOM-killed"
    NO_USER = "unable to find user"
    BAD_VARIABLE = "invalid environment variable"
    BAD_WORKING_DIRECTORY = "chdir to cwd"
    MOUNT_FAILED = "error mounting"
    BAD_SUB_PATH = "failed to prepare subPath"
    RUNS_AS_ROOT = "container has runAsNonRoot and image will run as root"
    NON_NUMERIC_USER = "image has non-numeric user"
    BREAKS_NON_ROOT = "runAsUser breaks non-root policy"
    MISSING_KEY = "couldn't find key"
    NO_RUNTIME = "no runtime for that RuntimeClass is configured"
    NAME_RESERVED = "failed to reserve container name"
    SECCOMP = "seccomp"
    APPARMOR = "AppArmor"
    OLD_PYTHON = "needs Python 3.11 or later"

    # Volumes.
    MULTI_ATTACH = "Multi-Attach error"
    HOST_PATH_TYPE = "hostPath type check failed"
    NO_CSI_DRIVER = "not found in the list of registered CSI drivers"
    MOUNT_DENIED = "access denied by server"
    CACHE_NOT_SYNCED = "failed to sync cache"
    NO_SUCH_KEY = "references non-existent key"

    # Pod networks and nodes.
    NO_ADDRESSES = "no IP addresses available"
    NO_ADDRESS_ASSIGNED = "failed to assign an IP address"
    NO_FREE_BLOCKS = "no more free affine blocks"
    RANGE_FULL = "range is full"
    CNI_NOT_INITIALIZED = "cni plugin not initialized"
    NO_CNI_CONFIG = "no CNI configuration file"
    NO_CNI_PLUGIN = "failed to find plugin"
    CNI_VERSION = "incompatible CNI versions"
    BRIDGE_HAS_ADDRESS = "already has an IP address different from"
    BIRD_NOT_READY = "BIRD is not ready"
    NO_BGP = "BGP not established"
    FELIX_NOT_READY = "felix is not ready"
    NO_POD_CIDR = "pod cidr not assigned"
    NO_CNI_AGENT = "unable to connect to Cilium daemon"
    NO_SANDBOX_IMAGE = "failed to get sandbox image"
    RUNTIME_DOWN = "container runtime is down"
    RUNTIME_UNCHECKED = "container runtime status check may not have completed yet"
    PLEG = "PLEG is not healthy"
    SHUTTING_DOWN = "node is shutting down"
    LOW_ON_RESOURCE = "node was low on resource"
    DISK_PRESSURE = "DiskPressure"
    MEMORY_PRESSURE = "MemoryPressure"

    # The scheduler.
    NODE_SELECTOR = "didn't match Pod's node affinity/selector"
    TAINT = "untolerated taint"
    CORDONED = "cordoned"
    TOO_MANY_PODS = "Too many pods"
    NO_CPU = "Insufficient cpu"
    NO_FREE_MEMORY = "Insufficient memory"
    NO_STORAGE = "Insufficient ephemeral-storage"
    NO_EXTENDED_RESOURCE = "Insufficient extended resource"
    NO_HOST_PORT = "didn't have free ports"
    POD_AFFINITY = "didn't match pod affinity rules"
    POD_ANTI_AFFINITY = "didn't match pod anti-affinity rules"
    SPREAD = "didn't match pod topology spread constraints"
    VOLUME_AFFINITY = "volume node affinity conflict"
    VOLUME_COUNT = "exceed max volume count"
    NO_VOLUME = "didn't find available persistent volumes to bind"
    UNBOUND_CLAIM = "unbound immediate PersistentVolumeClaims"
    NO_NODES = "no nodes available to schedule pods"

    # Admission, and the API server's other refusals.
    QUOTA_EXCEEDED = "exceeded quota"
    QUOTA_NEEDS_VALUES = "a quota demands requests or limits"
    LIMIT_RANGE = "outside the LimitRange"
    NAMESPACE_SELECTOR = "conflicts with its namespace node label selector"
    NO_SCC = "unable to validate against any security context constraint"
    NO_PRIORITY_CLASS = "no such PriorityClass"
    NO_ACCOUNT = "error looking up service account"
    TERMINATING = "namespace is being terminated"
    ESCALATION = "attempting to grant RBAC permissions not currently held"
    HOST_NETWORK = "hostNetwork"
    HOST_PID = "hostPID"
    HOST_PORT = "hostPort"
    HOST_PATH = "hostPath volumes"
    PRIVILEGED = "privileged"
    PRIVILEGE_ESCALATION = "allowPrivilegeEscalation"
    CAPABILITIES = "capabilities"
    NON_ROOT = "runAsNonRoot != true"
    SYSCTLS = "forbidden sysctl"
    IMMUTABLE = "field is immutable"
    PORT_ALLOCATED = "port is already allocated"
    PORT_RANGE = "port is not in the valid range"
    ABOVE_LIMIT = "must be less than or equal to its limit"
    INVALID_VALUE = "Invalid value"
    REQUIRED_VALUE = "Required value"
    UNSUPPORTED_VALUE = "Unsupported value"
    DUPLICATE_VALUE = "Duplicate value"
    TOO_LARGE = "too large"
    BAD_SELECTOR = "unable to parse requirement"
    BAD_QUANTITY = "quantities must match the regular expression"
    CONVERSION_FAILED = "conversion webhook failed"
    ALREADY_EXISTS = "already exists"
    MODIFIED = "the object has been modified"
    TOO_OLD = "too old resource version"
    DATABASE_FULL = "database space exceeded"
    UNABLE_TO_HANDLE = "the server is currently unable to handle the request"
    NO_SUCH_RESOURCE = "the server could not find the requested resource"
    NOT_FOUND = "not found"


# For a problem that is worded in several ways, or with a name in its middle. Any other is searched for as it stands.
WORDINGS = {
    Problem.EOF: r"(?-i:\bEOF\b)",
    Problem.TIMED_OUT: r"timed out|\btimeout: ",
    Problem.MISNAMED_CERTIFICATE: r"certificate is valid for|certificate is not valid for",
    Problem.UNKNOWN_AUTHORITY: r"certificate signed by unknown authority|unable to get (?:local )?issuer certificate",
    Problem.SELF_SIGNED: r"self.signed certificate",
    Problem.EXPIRED_CERTIFICATE: r"certificate (?:has expired|is not yet valid)",
    Problem.RATE_LIMITED: r"too ?many ?requests",
    Problem.WRONG_PLATFORM: r"no match for platform|no matching manifest for",
    Problem.NO_EXECUTABLE: r"executable file (?:`[^`]*` )?not found",
    Problem.COMMAND_AS_ONE_WORD: r'exec: "[^"\s]+\s|executable file `[^`\s]+\s',
    Problem.NO_RUNTIME: r'no runtime for "[^"]*" is configured',
    Problem.CACHE_NOT_SYNCED: r"failed to sync \w+ cache",
    Problem.NO_SUCH_KEY: r"references non-existent \w+ key",
    Problem.NO_CNI_CONFIG: r"no CNI configuration file|cni config uninitialized",
    Problem.NODE_SELECTOR: r"didn't match (?:Pod's node affinity(?:/selector)?|node selector)",
    Problem.TAINT: r"untolerated taint|had taints?\b",
    Problem.CORDONED: r"were unschedulable",
    Problem.NO_EXTENDED_RESOURCE: r"Insufficient (?:[\w.-]+/|hugepages)",
    Problem.POD_ANTI_AFFINITY: r"didn't (?:match|satisfy existing) pods? anti-affinity rules",
    Problem.VOLUME_AFFINITY: r"volume node affinity conflict|didn't match PersistentVolume's node affinity",
    Problem.QUOTA_NEEDS_VALUES: r"failed quota: \S+ must specify",
    Problem.LIMIT_RANGE: r"(?:maximum|minimum) \S+ usage per (?:Container|Pod)",
    Problem.NAMESPACE_SELECTOR: r"conflicts with its (?:namespace|project) node label selector|project node label",
    Problem.NO_PRIORITY_CLASS: r"no PriorityClass with name",
    Problem.TERMINATING: r"because it is being terminated",
    Problem.PRIVILEGED: r"\bprivileged\b",
    Problem.ABOVE_LIMIT: r"must be less than or equal to \S+ limit",
    Problem.TOO_LARGE: r"too large|Too long",
    Problem.CONVERSION_FAILED: r"conversion webhook for ",
}
MOST_PROBLEMS = 8


def problems_in(text: str) -> tuple[Problem, ...]:
    """In the order in which the text has them. Of two that overlap, the one that starts first counts."""
    if not text:
        return ()
    found = dict.fromkeys(Problem[match.lastgroup] for match in _any_problem().finditer(text) if match.lastgroup)
    return tuple(found)[:MOST_PROBLEMS]


@cache
def _any_problem() -> re.Pattern[str]:
    choices = (f"(?P<{problem.name}>{WORDINGS.get(problem, re.escape(problem))})" for problem in Problem)
    return re.compile(rf"\b(?:{'|'.join(choices)})", re.IGNORECASE)
