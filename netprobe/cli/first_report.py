"""Waits until a new installation works, or says what keeps it from working."""

import asyncio
import time
from contextlib import suppress

from netprobe.cli.cluster import Cluster
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit, warn
from netprobe.diagnose.diagnosis import diagnose
from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Api
from netprobe.kube.client.port_forward import NotReady
from netprobe.kube.install.rollout import pending_step
from netprobe.model.report import Verdict
from netprobe.model.snapshot import AgentState, Snapshot
from netprobe.report import terminal
from netprobe.survey.latest import fetch_snapshot

STILL_STARTING = (AgentState.STARTING, AgentState.UNSEEN)


def await_first_report(cluster: Cluster, namespace: str, timeout: float) -> Exit:
    """Print the first report. The exit code is 0 even if the cluster is broken, since the installation works."""
    report = diagnose(cluster.label(cluster.run(lambda api: _await_snapshot(api, namespace, timeout))))
    emit(terminal.render(report, "From now on: netprobe map --latest"))
    return Exit.INCONCLUSIVE if report.verdict is Verdict.INCONCLUSIVE else Exit.HEALTHY


async def _await_snapshot(api: Api, namespace: str, timeout: float) -> Snapshot:
    deadline, last_step = time.monotonic() + timeout, ""
    while True:
        snapshot, pending = None, await pending_step(api, namespace)
        late = time.monotonic() > deadline
        if not pending or late:
            with suppress(NotReady):
                snapshot = await fetch_snapshot(api, namespace, 0)
        if snapshot and (late or _is_complete(snapshot)):
            return snapshot
        step, detail = pending or ("the agents have not all reported", "")
        if late:
            fix = f"netprobe is installed, and may still come up. See: kubectl -n {namespace} get pods -o wide"
            raise NetprobeError(f"after {timeout:g} s, {step}" + (f": {detail}" if detail else ""), fix)
        if step != last_step:
            warn(f"waiting: {step}")
        last_step = step
        await asyncio.sleep(1)


def _is_complete(snapshot: Snapshot) -> bool:
    working = {node.name for node in snapshot.inventory.nodes if node.ready == "True"}
    agents = [agent for agent in snapshot.agents if agent.vantage.node in working]
    confirming = snapshot.watch and snapshot.watch.unconfirmed
    return not confirming and not any(agent.state in STILL_STARTING for agent in agents)
