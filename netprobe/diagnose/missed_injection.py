"""What findings say of pods that ask to be in a mesh, and aren't. That is no fault until a call depends on it."""

from collections.abc import Iterable

from netprobe.diagnose.case import Case
from netprobe.model.inventory import Pod


def missed_injection(pods: Iterable[Pod]) -> list[str]:
    return [
        f"{pod.name} has no proxy, although it or its namespace asks for {pod.missed_mesh}'s. "
        "It is older than that setting, or the mesh didn't answer when it was created"
        for pod in pods
        if pod.missed_mesh
    ][:1]


def restart_to_inject(case: Case, pods: Iterable[Pod]) -> list[str]:
    for pod in (pod for pod in pods if pod.missed_mesh):
        if (workload := case.index.workloads.get(pod.workload)) and workload.kind != "CronJob":
            return [
                case.commands.kubectl(
                    "-n", pod.namespace, "rollout", "restart", f"{workload.kind.lower()}/{workload.name}"
                )
            ]
        return [case.commands.about("delete", pod.ref)]
    return []
