"""Changes that keep happening while netprobe looks, and that are no fault. Each loop ends by itself."""

from lab.faults import Daemon, Fault, Manifest, Script

WORKLOAD = Manifest("churn", "-n shop rollout status deployment churn")


def _loop(*commands: str) -> Daemon:
    body = "; ".join(command if command.startswith("sleep") else f"kubectl -n shop {command}" for command in commands)
    return Daemon("churn", f"sh -c 'for turn in $$(seq 40); do {body}; done'")


def rollouts(deployments: str) -> Daemon:
    return _loop(
        f"rollout restart deployment {deployments}", f"rollout status --timeout=15s deployment {deployments}", "sleep 1"
    )


CHURN: dict[str, list[Fault]] = {
    "rollouts": [WORKLOAD, rollouts("churn")],
    "scaling": [
        WORKLOAD,
        _loop("scale deployment churn --replicas=0", "sleep 3", "scale deployment churn --replicas=3", "sleep 5"),
    ],
    "jobs": [
        Script(mends="kubectl --kubeconfig kubeconfig -n shop delete jobs --all", on="world"),
        _loop("create job job-$$turn --image=localhost/python:lab -- python3 -c pass", "sleep 3"),
    ],
}
