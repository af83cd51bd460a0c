"""Waits until a new installation works, or says what keeps it from working."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from netprobe.analysis import analyse
from netprobe.cli.cluster import Cluster
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit, warn
from netprobe.config.document import Config
from netprobe.config.installed import parse_installed
from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Api
from netprobe.kube.client.port_forward import NotReady
from netprobe.kube.install import names
from netprobe.kube.install.manifests import Settings
from netprobe.kube.install.rollout import pending_step
from netprobe.model.report import Verdict
from netprobe.model.snapshot import AgentState, Snapshot
from netprobe.report import terminal
from netprobe.survey.latest import fetch_snapshot

STILL_STARTING = (AgentState.STARTING, AgentState.UNSEEN)
# The first snapshot that has a new configuration may not have its probes yet.
PROBING_SECONDS = 5


def await_first_report(cluster: Cluster, settings: Settings, timeout: float) -> Exit:
    """Print the first report. The exit code is 0 even if the cluster is broken, since the installation works."""
    config = parse_installed(names.CONFIG_KEY, settings.config)
    snapshot = cluster.run(lambda api: _await_snapshot(api, settings.namespace, config, timeout))
    report = analyse(cluster.label(snapshot)).report
    emit(terminal.render(report, "From now on: netprobe map --latest"))
    return Exit.INCONCLUSIVE if report.verdict is Verdict.INCONCLUSIVE else Exit.HEALTHY


async def _await_snapshot(api: Api, namespace: str, config: Config, timeout: float) -> Snapshot:
    deadline, last_step = time.monotonic() + timeout, ""
    settled = None
    while True:
        snapshot, pending = None, await pending_step(api, namespace)
        late = time.monotonic() > deadline
        if not pending or late:
            with suppress(NotReady):
                snapshot = await fetch_snapshot(api, namespace, 0)
        if snapshot and not _follows(snapshot, config):
            snapshot, pending = (
                None,
                ("the aggregator has not taken up the configuration", "is its image this release's?"),
            )
        elif snapshot:
            settled = settled or time.monotonic() + PROBING_SECONDS * bool(config.targets or config.gate.expectations)
            if late or (_is_complete(snapshot) and time.monotonic() >= settled):
                return snapshot
        step, detail = pending or ("the agents have not all reported", "")
        if late:
            fix = f"netprobe is installed, and may still come up. See: kubectl -n {namespace} get pods -o wide"
            raise NetprobeError(f"after {timeout:g} s, {step}" + (f": {detail}" if detail else ""), fix)
        if step != last_step:
            warn(f"waiting: {step}")
        last_step = step
        await asyncio.sleep(1)


def _follows(snapshot: Snapshot, config: Config) -> bool:
    """An aggregator that goes on running through an upgrade still serves reports of the earlier configuration."""
    has_targets = all(target.url in snapshot.targets for target in config.targets)
    return has_targets and replace(snapshot.gate, today="") == replace(config.gate, today="")


def _is_complete(snapshot: Snapshot) -> bool:
    working = {node.name for node in snapshot.inventory.nodes if node.ready == "True"}
    agents = [agent for agent in snapshot.agents if agent.vantage.node in working]
    confirming = snapshot.watch and snapshot.watch.unconfirmed
    return not confirming and not any(agent.state in STILL_STARTING for agent in agents)
