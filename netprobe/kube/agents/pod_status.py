"""Tells from an agent's pod and events how far it has come."""

from netprobe.kube.agents.manifests import NETWORK_LABEL
from netprobe.kube.inventory.pod_troubles import trouble_of
from netprobe.kube.inventory.pods import addresses_of
from netprobe.model.diagnostic import PULL_FAILURES, Reason
from netprobe.model.inventory import TroubleKind
from netprobe.model.message_parser import parse_message
from netprobe.model.note import Note, NoteKind, message_note
from netprobe.model.probe import POD_ECHO_PORT
from netprobe.model.problems import Problem
from netprobe.model.snapshot import Agent, AgentState, Network, Vantage
from netprobe.parsing import objects


def read_agent_pod(pod: objects.Pod, events: list[objects.Event], now: float) -> Agent | None:
    """A running agent comes back as EXEC_FAILED, which it is until an exec succeeds."""
    node = pod.spec.node_name or _intended_node(pod)
    if not node or pod.metadata.deletion_timestamp:
        return None
    vantage = Vantage(node, Network(pod.metadata.labels[NETWORK_LABEL]))
    if any(container.state.running for container in pod.status.container_statuses):
        port = POD_ECHO_PORT if vantage.network is Network.POD else 0
        return Agent(vantage, AgentState.EXEC_FAILED, Note(NoteKind.EXEC_UNANSWERED), addresses_of(pod), port)
    own = [event for event in events if event.involved_object.uid == pod.metadata.uid]
    return Agent(vantage, *_state(pod, own, now))


def refusal_of(daemon_set: str, events: list[objects.Event]) -> Note | None:
    """Tell why admission refuses the DaemonSet's pods, if it does."""
    refusals = (
        parse_message(event.message)
        for event in reversed(events)
        if event.involved_object.name == daemon_set and event.reason == "FailedCreate"
    )
    # A new namespace gets its service account a moment later, and the controller tries again.
    return next((message_note(refusal) for refusal in refusals if Problem.NO_ACCOUNT not in refusal.problems), None)


def may_be_about_host_pid(refusal: Note) -> bool:
    """Tell whether a host agent without hostPID might be admitted.

    A webhook or a policy may word its refusal in any way, so only trying tells. Pod Security allows both or neither.
    """
    return not refusal.diagnostic or refusal.diagnostic.reason not in (Reason.POD_SECURITY, Reason.RBAC)


def _intended_node(pod: objects.Pod) -> str:
    """The DaemonSet controller ties each pod to its node by affinity."""
    try:
        required = pod.spec.affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        return str(required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0])
    except LookupError:
        return ""


def _state(pod: objects.Pod, events: list[objects.Event], now: float) -> tuple[AgentState, Note]:
    status = pod.status
    if status.phase == "Failed":
        state = AgentState.NO_ROOM if status.reason.startswith("OutOf") else AgentState.FAILED
        return state, message_note(parse_message(status.message, status.reason))
    trouble = trouble_of(pod, events, now)
    if trouble and trouble.kind is TroubleKind.UNSCHEDULABLE:
        is_full = Problem.TOO_MANY_PODS in trouble.diagnostic.problems
        return AgentState.NO_ROOM if is_full else AgentState.FAILED, message_note(trouble.diagnostic)
    if not pod.spec.node_name:
        return AgentState.STARTING, Note(NoteKind.NEVER_SCHEDULED)
    if not status.container_statuses or not trouble:
        return AgentState.UNSEEN, Note(NoteKind.NOT_ACKNOWLEDGED)
    why = trouble.diagnostic
    if trouble.kind is TroubleKind.NO_SANDBOX:
        return AgentState.NO_SANDBOX, message_note(why)
    if why.reason in (*PULL_FAILURES, Reason.IMAGE_NAME):
        return AgentState.NO_IMAGE, message_note(why)
    if trouble.kind is TroubleKind.CRASHING:
        return AgentState.FAILED, Note(NoteKind.CRASHED, diagnostic=why)
    if trouble.kind is TroubleKind.CANT_START:
        return AgentState.FAILED, message_note(why)
    if why.reason in (Reason.NOT_READY, Reason.PENDING):
        return AgentState.STARTING, Note(NoteKind.SLOW_START)
    return AgentState.STARTING, Note(NoteKind.START_WARNING, diagnostic=why)
