"""`netprobe map --agent-policy`."""

from pathlib import Path
from typing import Any

import click

from netprobe.cli import options
from netprobe.cli.cluster import Cluster
from netprobe.cli.exits import Exit
from netprobe.cli.live_survey import survey_cluster
from netprobe.cli.output import emit
from netprobe.errors import NetprobeError
from netprobe.model.report import Severity
from netprobe.policy.fixes.agents import write_agent_policy
from netprobe.report.documents import load_snapshot

# Without one of these lists, an empty answer would be taken for an open cluster.
NEEDED_KINDS = ("pods", "services", "endpointslices", "networkpolicies")


def print_agent_policy(
    replay: Path | None, kubeconfig: str | None, context: str | None, survey: dict[str, Any]
) -> Exit:
    """Survey the cluster or read a snapshot, and print the policies. No report is written."""
    allowed = {"agent_policy", "replay", "kubeconfig", "context", *survey} - {"capture"}
    options.refuse_others(allowed, "--agent-policy, which makes no report")
    if replay:
        snapshot = load_snapshot(replay)
    else:
        snapshot = survey_cluster(Cluster(kubeconfig, context), survey, None, Severity.ERROR)
    for kind in NEEDED_KINDS:
        if refusal := snapshot.inventory.unlisted.get(kind):
            raise NetprobeError(f"can't list {kind}: {refusal}", "docs/permissions.md lists what a survey needs")
    if not snapshot.inventory.nodes:
        raise NetprobeError("the survey ended before it had read the cluster")
    if snapshot.redacted:
        raise click.UsageError("--agent-policy needs the real labels, and this snapshot is redacted.")
    emit(write_agent_policy(snapshot))
    return Exit.HEALTHY
