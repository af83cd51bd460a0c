"""Parses the messages of the kubelet, runtimes, the scheduler and the API server into a `Diagnostic`.

A message starts in its sender's own words, and may go on to quote a command, a value or a program's output. So a name
is taken only by a pattern that matches from the start of the message, across nothing but the sender's words. The
quoted rest can add only a known problem, an IP address or a status code.
"""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from netprobe.model import addresses
from netprobe.model.diagnostic import Diagnostic, Reason, Subject
from netprobe.model.problems import Problem, problems_in

# The kubelet cuts a probe's output off at 10 KiB. Runtimes put the cause last, so both ends of a longer text are read.
MAX_END = 4096

# Senders put what they repeat in quotes or brackets, so text without these is still their own.
OWN = r"""[^"'`\[]*?"""
NAME = r"[a-z0-9][a-z0-9.-]{0,252}"
IMAGE = r"(?P<IMAGE>[a-z0-9][\w.-]*(?::\d+)?(?:/[\w.-]+)*(?::[\w.-]+)?)(?:@sha256:[0-9a-f]{64})?"
# The first word of a command, without its folder. `PASSWORD=x server` and `--password=x` have no such word.
PROGRAM = r"(?:[\w.-]*/)*(?P<PROGRAM>\w[\w.+-]{0,63})"
# Format 1 of a snapshot has `…` for the folder.
CGROUP_FOLDER = r"(?:/sys/fs/cgroup[\w/.,:-]{0,500}|…)"
CGROUP_FILE = CGROUP_FOLDER + r"/(?P<FILE>(?:cpu|cpuset|memory|pids|hugetlb|blkio|io|devices|cgroup)\.[\w.]{1,40})"
MISSING_OBJECT = (
    rf'(?:secrets? "(?P<SECRET>{NAME})"|configmaps? "(?P<CONFIG_MAP>{NAME})"|persistentvolumeclaim "(?P<CLAIM>{NAME})")'
)
# `pods "web-" is forbidden: `, and the like.
FORBIDDEN = r'(?:[\w.-]+ (?:"[^"]*" )?is forbidden: )'
CREATING = r"(?:Error creating: )?"

# A runtime's own words, which may have a container's id among them.
RUNTIME = rf'{OWN}(?:"[0-9a-f]{{64}}"{OWN})?'
# The same, with the plugin's type and name too.
CNI = rf'{RUNTIME}(?:type="[\w.-]*"(?: name="[\w.-]*")?{OWN})?'

STARTING_CONTAINER = (
    rf'{RUNTIME}(?:caused ")?exec: \\?"{PROGRAM}[\\"\s]',
    rf"{RUNTIME}executable file `{PROGRAM}[`\s]",
    rf'{RUNTIME}(?:"[\d max-]*"(?: to "[\w/.,:-]*")?{OWN})?{CGROUP_FILE}',
    rf'{RUNTIME}error mounting "[^"]*" to rootfs at "(?P<FILE>/[\w./-]{{0,200}})"',
)
CONFIGURING_CONTAINER = (
    rf"{OWN}{MISSING_OBJECT}",
    rf"{OWN}couldn't find key (?P<KEY>[\w.-]+) in "
    rf"(?:Secret {NAME}/(?P<SECRET>{NAME})|ConfigMap {NAME}/(?P<CONFIG_MAP>{NAME}))",
)
PULLING_IMAGE = (rf'{OWN}(?:image|reference|image name|image tag) "{IMAGE}"',)
RUNNING_HOOK = (rf"{OWN}Exec lifecycle hook \(\[{PROGRAM}[\s\]]",)
PROBING = (
    rf'\w+ probe [\w ]+: (?:command timed out: |command )"{PROGRAM}(?: .*)?" timed out(?: after [\dhms.]+)?$',
    rf'\w+ probe [\w ]+: (?:rpc error: {RUNTIME})?OCI runtime exec failed: {OWN}exec: "{PROGRAM}["\s]',
)
MOUNTING = (
    rf'{OWN}for volume "(?P<VOLUME>{NAME})"(?: : {MISSING_OBJECT})?',
    rf"{OWN}unmounted volumes=\[(?P<VOLUME>{NAME})",
)


class Form(NamedTuple):
    """The messages of one reason."""

    start: str = ""
    """How they start, if not with the reason itself."""
    names: tuple[str, ...] = ()
    """Where they have names. Each group is called after a `Subject`."""


# Where two starts fit a message, the earlier one counts.
FORMS = {
    Reason.START_ERROR: Form(names=STARTING_CONTAINER),
    Reason.CANNOT_RUN: Form(names=STARTING_CONTAINER),
    Reason.RUN_ERROR: Form(names=STARTING_CONTAINER),
    Reason.CREATE_ERROR: Form(names=STARTING_CONTAINER),
    Reason.CONFIG_ERROR: Form(names=CONFIGURING_CONTAINER),
    Reason.POST_START_HOOK: Form("PostStartHook failed|FailedPostStartHook|Exec lifecycle hook", RUNNING_HOOK),
    Reason.PRE_STOP_HOOK: Form("PreStopHook failed"),
    Reason.IMAGE_PULL: Form("Failed to pull image", PULLING_IMAGE),
    Reason.IMAGE_BACK_OFF: Form("Back-off pulling image", PULLING_IMAGE),
    Reason.IMAGE_NEVER_PULL: Form(names=PULLING_IMAGE),
    Reason.IMAGE_NAME: Form(names=PULLING_IMAGE),
    Reason.IMAGE_INSPECT: Form(names=PULLING_IMAGE),
    Reason.PULL_SECRET: Form("Unable to retrieve some image pull secrets", (rf"[\w ]+\((?P<SECRET>{NAME})",)),
    Reason.READINESS_PROBE: Form("Readiness probe errored", PROBING),
    Reason.LIVENESS_PROBE: Form("Liveness probe errored", PROBING),
    Reason.STARTUP_PROBE: Form("Startup probe errored", PROBING),
    Reason.RESTARTING: Form(names=(rf"Back-off restarting failed container (?P<CONTAINER>{NAME}) in pod",)),
    Reason.NOT_READY: Form(r"containers with \w+ status", (rf"containers with \w+ status: \[(?P<CONTAINER>{NAME})",)),
    Reason.READINESS_GATE: Form(r"[a-z ]+ of pod readiness gate", (rf'{OWN}"(?P<GATE>[\w./-]+)"',)),
    Reason.MOUNT: Form(r"MountVolume\.|Unable to attach or mount volumes", MOUNTING),
    Reason.ATTACH: Form(r"AttachVolume\.|Multi-Attach error", MOUNTING),
    Reason.SANDBOX: Form(
        names=(
            rf'{OWN}(?:"[0-9a-f]+": )?plugin type="(?P<PLUGIN>{NAME})"',
            r".*? in range set: (?P<RANGE>[\da-f.:]+-[\da-f.:]+)",
            rf'{CNI}failed to find plugin "(?P<PLUGIN>{NAME})"',
            rf"{CNI}\b(?:open|stat) (?P<FILE>/(?:run|etc|opt|var)/[\w./-]{{1,100}}): ",
        ),
    ),
    Reason.NETWORK_NOT_READY: Form(rf"network is not ready|\[?{OWN}runtime network not ready"),
    Reason.UNSCHEDULABLE: Form(
        r"0/\d+ nodes are available|no nodes available",
        (
            rf"{OWN}{MISSING_OBJECT}",
            r'[^"{]*? taint \{(?P<TAINT>[\w./-]+)[^{]*$',
            r'[^"]*?Insufficient (?P<RESOURCE>[\w.-]+/[\w-]+)',
        ),
    ),
    Reason.NO_ROOM: Form(
        "Pod (?:was rejected: )?Node didn't have enough resource", (r".*?: (?P<RESOURCE>pods|cpu|memory),",)
    ),
    Reason.WEBHOOK_FAILED: Form(
        rf"{CREATING}(?:Internal error occurred: )?failed calling webhook",
        (rf'{OWN}"(?P<WEBHOOK>{NAME})"',),
    ),
    Reason.WEBHOOK_DENIED: Form(rf'{CREATING}admission webhook "', (rf'{OWN}"(?P<WEBHOOK>{NAME})"',)),
    Reason.ADMISSION_POLICY: Form(
        rf'{CREATING}[\w.-]+ "[^"]*" is \w+: (?:: )?ValidatingAdmissionPolicy',
        (rf"[^']*?ValidatingAdmissionPolicy '(?P<POLICY>{NAME})'",),
    ),
    Reason.POD_SECURITY: Form(
        rf"{CREATING}{FORBIDDEN}violates PodSecurity",
        (r'.*?violates PodSecurity "(?P<LEVEL>(?:baseline|restricted):(?:latest|v[\d.]+))"',),
    ),
    Reason.RBAC: Form(
        rf'{CREATING}{FORBIDDEN}User "[^"]*" cannot ',
        (rf'{CREATING}{FORBIDDEN}User "(?P<USER>[^"]{{1,200}})" cannot (?P<VERB>[a-z]+) \w+ "(?P<RESOURCE>[\w./-]+)"',),
    ),
    Reason.FORBIDDEN: Form(
        rf"{CREATING}{FORBIDDEN}",
        (
            rf"{CREATING}{FORBIDDEN}(?:exceeded|failed) quota: (?P<QUOTA>{NAME})[,:] "
            r"(?:requested:|must specify) (?P<RESOURCE>[\w./-]+)",
            rf"{CREATING}{FORBIDDEN}error looking up service account {NAME}/(?P<ACCOUNT>{NAME})",
            rf'{CREATING}{FORBIDDEN}(?:no PriorityClass with name |pod rejected: RuntimeClass ")(?P<CLASS>{NAME})',
        ),
    ),
    Reason.INVALID: Form(
        rf'{CREATING}[\w.-]+ "[^"]*" is invalid', (r'[^"]*"[^"]*" is invalid: \[?(?P<FIELD>[\w.\[\]]+):',)
    ),
    Reason.KUBELET_UNREACHABLE: Form(
        rf"{OWN}(?:error dialing backend|unable to upgrade connection|error sending request)"
    ),
    Reason.EXEC_FAILED: Form(
        rf"{OWN}(?:command terminated with|error executing command in container)",
        (r'.*?exec: \\*"(?P<PROGRAM>python3)\\*"',),
    ),
}
# Reason codes that the messages themselves don't start with.
CODES = {"FailedCreatePodSandBox": Reason.SANDBOX, "FailedScheduling": Reason.UNSCHEDULABLE}
# What an Event starts with once it stands for ten or more that differ only in their messages.
AGGREGATED = "(combined from similar events): "

ADDRESS = re.compile(
    r"(?:dial (?:tcp|udp)[46]? |https?://|\blookup \S+ on )(?P<host>[\d.]+|\[[\da-f:]+\]):(?P<port>\d{1,5})(?![\w@])"
)
HTTP_STATUS = re.compile(r"(?:probe failed with statuscode|unexpected status[\w ]*(?:://\S+)?): ([345]\d\d)\b")
EXIT_CODE = re.compile(r"(?:exited with|exit code:?|exit status) (\d{1,3})\b")
RULED_OUT = re.compile(r"[:,] (\d{1,6}) ([^,]*)")


@lru_cache(maxsize=1024)
def parse_message(message: str, code: str = "") -> Diagnostic:
    """`code` is the `reason` field beside the message. It counts where the message's first words aren't known."""
    text = " ".join((message if len(message) <= 2 * MAX_END else f"{message[:MAX_END]} {message[-MAX_END:]}").split())
    text = text.removeprefix(AGGREGATED).removeprefix("Error: ")
    reason = _reason_of(text) or CODES.get(code) or _reason_of(code)
    subjects: dict[Subject, str] = {}
    for pattern in FORMS[reason].names if reason in FORMS else ():
        if found := re.match(pattern, text):
            subjects |= {Subject[kind]: name for kind, name in found.groupdict().items() if name}
    if (dialled := ADDRESS.search(text)) and addresses.parse(dialled["host"].strip("[]")):
        subjects[Subject.ADDRESS] = f"{dialled['host']}:{dialled['port']}"
    diagnostic = Diagnostic(
        reason=reason,
        subjects=subjects,
        problems=problems_in(text),
        http_status=_number(HTTP_STATUS, text),
        exit_code=_number(EXIT_CODE, text),
    )
    return _with_node_counts(diagnostic, text) if reason is Reason.UNSCHEDULABLE else diagnostic


def parse_container_state(code: str, message: str) -> Diagnostic:
    """For a container that is waiting, or that the runtime failed to start."""
    return parse_message(f"{code}: {message}")


def crash(exit_code: int, code: str, restarts: int) -> Diagnostic:
    """The termination message has no part in it: that is the program's own output."""
    return Diagnostic(reason=_reason_of(code), exit_code=exit_code, restarts=restarts)


def _reason_of(text: str) -> Reason | None:
    for reason in Reason:
        # `Error` is also the first word of many messages that are about no container's exit.
        if text == reason or (text.startswith(reason) and reason is not Reason.ERROR):
            return reason
    return next((reason for reason, form in FORMS.items() if form.start and re.match(form.start, text)), None)


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    return int(found[1]) if (found := pattern.search(text)) else None


def _with_node_counts(diagnostic: Diagnostic, text: str) -> Diagnostic:
    """What follows `preemption:` counts the same nodes again."""
    verdicts = text.partition("preemption:")[0]
    nodes: dict[Problem, int] = {}
    for count, verdict in RULED_OUT.findall(verdicts):
        for problem in problems_in(verdict)[:1]:
            nodes[problem] = nodes.get(problem, 0) + int(count)
    return replace(diagnostic, problems=problems_in(verdicts), nodes=nodes)
