"""Waits until a new installation works, or says what keeps it from working."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from netprobe.cli.cluster import Cluster
from netprobe.cli.exits import Exit
from netprobe.cli.latest import fetch_snapshot
from netprobe.cli.output import emit
from netprobe.diagnose import diagnose
from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Api
from netprobe.kube.client.port_forward import NotYet
from netprobe.kube.install.rollout import hold_up
from netprobe.model.report import Verdict
from netprobe.model.snapshot import AgentState, Snapshot
from netprobe.report import terminal

ON_THEIR_WAY = (AgentState.STARTING, AgentState.UNSEEN)


def await_first_report(cluster: Cluster, namespace: str, timeout: float, say: Callable[[str], None]) -> Exit:
    """A broken cluster is no failure of the installation."""
    report = diagnose(cluster.stamp(cluster.run(lambda api: _settled(api, namespace, timeout, say))))
    emit(terminal.render(report, "From now on: netprobe map --latest"))
    return Exit.INCONCLUSIVE if report.verdict is Verdict.INCONCLUSIVE else Exit.HEALTHY


async def _settled(api: Api, namespace: str, timeout: float, say: Callable[[str], None]) -> Snapshot:
    deadline, told = time.monotonic() + timeout, ""
    while True:
        snapshot, waiting = None, await hold_up(api, namespace)
        late = time.monotonic() > deadline
        if not waiting or late:
            with suppress(NotYet):
                snapshot = await fetch_snapshot(api, namespace, 0)
        if snapshot and (late or _is_complete(snapshot)):
            return snapshot
        waiting = waiting or "the agents have not all reported"
        if late:
            fix = f"It is installed, and may yet come up. See: kubectl -n {namespace} get pods -o wide"
            raise NetprobeError(f"after {timeout:g} s, {waiting}", fix)
        if waiting.partition(":")[0] != told:
            say(f"waiting: {(told := waiting.partition(':')[0])}")
        await asyncio.sleep(1)


def _is_complete(snapshot: Snapshot) -> bool:
    working = {node.name for node in snapshot.inventory.nodes if node.ready == "True"}
    agents = [agent for agent in snapshot.agents if agent.vantage.node in working]
    confirming = snapshot.watch and snapshot.watch.unconfirmed
    return not confirming and not any(agent.state in ON_THEIR_WAY for agent in agents)
