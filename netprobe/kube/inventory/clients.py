"""Picks, for each workload, the pod whose settings stand for it."""

from collections.abc import Iterable
from typing import NamedTuple

from netprobe.model.inventory import Pod
from netprobe.parsing import objects

FAILED_JOB_SECONDS = 3600


class Client(NamedTuple):
    """A pod, or a CronJob's template for one, with the object that it was read from."""

    pod: Pod
    raw: objects.Pod


def samples(clients: list[Client], templates: dict[str, Client], now: float) -> list[Client]:
    """A live pod; failing that a CronJob's template; failing that a Job's pod that failed lately."""
    # In a rollout, the pod in trouble has the settings that matter, and otherwise the newest.
    live = sorted((client for client in clients if not client.pod.ending), key=_trouble_then_age)
    candidates = [*failed_runs(clients, now), *templates.values(), *live]
    return list({client.pod.workload: client for client in candidates if not client.pod.skip}.values())


def failed_runs(clients: Iterable[Client], now: float) -> list[Client]:
    """The last pod to end of each Job or CronJob, if it failed, and within the last hour."""
    ended = (client for client in clients if client.pod.batch and client.raw.status.phase in ("Succeeded", "Failed"))
    last = {client.pod.workload: client for client in sorted(ended, key=lambda client: client.pod.created)}
    return [client for client in last.values() if 0 < client.pod.failed_at > now - FAILED_JOB_SECONDS]


def _trouble_then_age(client: Client) -> tuple[bool, float]:
    return bool(client.pod.trouble), client.pod.created
