"""Reads a Pod: whose it is, and what keeps it from being ready."""

import re

from netprobe.cluster import objects
from netprobe.cluster.objects import seconds
from netprobe.cluster.proxies import SIDECARS, mesh_of, read_proxy
from netprobe.model import refs
from netprobe.model.inventory import Pod, Trouble, TroubleKind
from netprobe.model.proxy_settings import PROXIES
from netprobe.model.secrets import scrubbed

START_FAILURES = {"StartError", "ContainerCannotRun"}
ORDINARY_WAITS = {"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}
# A container with no readiness probe counts as ready for the moment that it runs between two crashes.
SETTLING_SECONDS = 5
KUBELETS_OWN_WORDS = re.compile(r'dial tcp |Get "|HTTP probe failed|service unhealthy|timeout: |command timed out')
MAX_MESSAGE = 600


class PodReader:
    """Reads a sound pod again only once it, or its namespace, has changed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, str, Pod]] = {}

    def read(
        self, pods: list[objects.Pod], events: dict[str, objects.Event], now: float, homes: dict[str, objects.Meta]
    ) -> tuple[Pod, ...]:
        before, self._known, found = self._known, {}, []
        for raw in pods:
            meta, home = raw.metadata, homes[raw.metadata.namespace]
            entry = before.get(meta.uid)
            if not entry or entry[:2] != (meta.resource_version, home.resource_version):
                entry = meta.resource_version, home.resource_version, read_pod(raw, events.get(meta.uid), now, home)
            if meta.resource_version and not entry[2].trouble:
                self._known[meta.uid] = entry
            found.append(entry[2])
        return tuple(found)


def read_pod(pod: objects.Pod, event: objects.Event | None, now: float, namespace: objects.Meta) -> Pod:
    """`event` is the latest warning about the pod."""
    meta, status = pod.metadata, pod.status
    ending = bool(meta.deletion_timestamp) or status.phase in ("Succeeded", "Failed")
    mesh = mesh_of(pod)
    boxes = [box for box in pod.spec.all_containers if box.name not in SIDECARS or not mesh]
    ports = {port.name or str(port.container_port): port for box in boxes for port in box.ports}
    cluster_dns = ("ClusterFirstWithHostNet", *(() if pod.spec.host_network else ("ClusterFirst",)))
    adds_names = pod.spec.host_aliases or pod.spec.dns_config.keys() & {"nameservers", "searches"}
    return Pod(
        namespace=meta.namespace,
        name=meta.name,
        workload=workload_of(pod),
        uid=meta.uid,
        node=pod.spec.node_name,
        addresses=addresses_of(pod),
        labels=meta.labels,
        ports={name: port.container_port for name, port in ports.items()},
        protocols={name: port.protocol for name, port in ports.items() if port.protocol != "TCP"},
        account=pod.spec.account,
        host_network=pod.spec.host_network,
        own_resolver=pod.spec.dns_policy not in cluster_dns,
        dns_policy="" if adds_names or pod.spec.dns_policy in cluster_dns else pod.spec.dns_policy,
        proxy=read_proxy(pod, namespace, mesh),
        ready=status.condition("Ready").status == "True",
        ending=ending,
        batch=pod.spec.restart_policy != "Always",
        stays=any(owner.kind in ("DaemonSet", "Node") for owner in meta.owner_references),
        restarts=sum(container.restart_count for container in status.container_statuses),
        skip=meta.skip or namespace.left_alone,
        trouble=None if ending else trouble_of(pod, event, now),
        has_proxy_variable=any(one.name.upper() in PROXIES for box in boxes for one in box.env),
    )


def addresses_of(pod: objects.Pod) -> tuple[str, ...]:
    return tuple(entry["ip"] for entry in pod.status.pod_ips)


def workload_of(pod: objects.Pod) -> str:
    """Named so that it stays the same through a rollout."""
    meta = pod.metadata
    owners = [owner for owner in meta.owner_references if owner.controller]
    owner = owners[0] if owners else objects.Reference(name=meta.name)
    match owner.kind:
        case "ReplicaSet":
            revision = meta.labels.get("pod-template-hash") or meta.labels.get("rollouts-pod-template-hash")
            name = owner.name.removesuffix(f"-{revision}")
        case "Job":
            name = re.sub(r"-\d{8,}$", "", owner.name)
        case "Node":
            name = meta.name.removesuffix(f"-{owner.name}")
        case _:
            name = owner.name
    return refs.namespaced("workload", meta.namespace, name)


def trouble_of(pod: objects.Pod, event: objects.Event | None, now: float) -> Trouble | None:
    status, created = pod.status, seconds(pod.metadata.creation_timestamp)
    scheduled, ready = status.condition("PodScheduled"), status.condition("Ready")
    if scheduled.status == "False":
        trouble = Trouble(
            TroubleKind.UNSCHEDULABLE,
            _tidy(scheduled.message),
            created,
            node_selector=pod.spec.node_selector,
        )
        return None if scheduled.reason == "SchedulingGated" else trouble
    for container in [*status.init_container_statuses, *status.container_statuses]:
        if failure := _container_failure(container, now):
            return Trouble(failure[0], _tidy(failure[1]), created, container.name)
    if ready.status == "True":
        return None
    message = _tidy(_without_output(event) if event else ready.message or f"it is {status.phase}")
    if event and event.reason in ("FailedCreatePodSandBox", "NetworkNotReady") and not status.pod_ips:
        return Trouble(TroubleKind.NO_SANDBOX, message, created)
    starts = [seconds(box.state.running.started_at) for box in status.container_statuses if box.state.running]
    changed = seconds(ready.last_transition_time)
    if status.phase == "Running" and starts and changed > max(starts) + 1:
        return Trouble(TroubleKind.LOST_READINESS, message, changed)
    return Trouble(TroubleKind.STARTING, message, max(created, changed))


def _container_failure(container: objects.ContainerStatus, now: float) -> tuple[TroubleKind, str] | None:
    state = container.state
    end = state.terminated or container.last_state.terminated
    if end and end.reason in START_FAILURES and not state.running:
        return TroubleKind.CANT_START, f"{end.reason}: {end.message}"
    if state.waiting and state.waiting.reason not in ORDINARY_WAITS:
        return TroubleKind.CANT_START, f"{state.waiting.reason}: {state.waiting.message}"
    looping = bool(state.waiting and state.waiting.reason == "CrashLoopBackOff")
    # Code 255 with reason Unknown is how a node's reboot looks afterwards.
    if not end or not (looping or (end.exit_code and end.reason != "Unknown")):
        return None
    if state.running and now - seconds(state.running.started_at) > SETTLING_SECONDS:
        return None
    # The termination message is left out: it is the program's own output, and may be the tail of its log.
    return TroubleKind.CRASHING, f"exit code {end.exit_code} ({end.reason}), restarts: {container.restart_count}"


def _without_output(event: objects.Event) -> str:
    """A failed exec probe's event quotes what the command printed, which may be anything."""
    heading, _, rest = event.message.partition(": ")
    return heading if event.reason == "Unhealthy" and not KUBELETS_OWN_WORDS.match(rest) else event.message


def _tidy(message: str) -> str:
    """Keeps the end of a long message too, since that is where runtimes put the cause."""
    message = " ".join(scrubbed(message).split()).removesuffix(":")
    # Runtimes wrap the cause in layers of their own, and name control groups by long ids.
    message = re.sub(r"failed to create containerd task: .*container process: ", "… ", message)
    message = re.sub(r'rpc error: code = \w+ desc = failed to setup network for sandbox "\w+": ', "", message)
    message = re.sub(r"(?<=\s)/\S{60,}/", "…/", message)
    return message if len(message) <= MAX_MESSAGE else f"{message[:200]} … {message[-(MAX_MESSAGE - 200) :]}"
