"""`netprobe map`, and `netprobe demo`, which replays a recorded one."""

from pathlib import Path
from typing import Any

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.model.url import check_target

DEMO_SNAPSHOT = Path(__file__).parent / "demo-snapshot.json"
REPLAY_OPTIONS = {"replay", "out", "output", "fail_on"}
LATEST_OPTIONS = {
    "latest",
    "incident",
    "kubeconfig",
    "context",
    "agent_namespace",
    "timeout",
    "out",
    "output",
    "fail_on",
}

out_folder = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reports/latest",
    show_default=True,
    help="The folder for report.json, snapshot.json and topology.png.",
)


@click.command("map")
@options.cluster
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    metavar="NAME",
    multiple=True,
    callback=options.namespace,
    help="Look only at this namespace's workloads and Services. Repeatable.",
)
@click.option("--target", "targets", metavar="URL", multiple=True, help="Probe this from every node too. Repeatable.")
@options.config
@options.image
@out_folder
@options.output_format
@options.timeout
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "never"]),
    default="error",
    show_default=True,
    help="The least severity that makes the exit code 1.",
)
@click.option("--read-only", is_flag=True, help="Create nothing, and report what the API alone shows.")
@click.option(
    "--capture",
    is_flag=True,
    help="Record failing probes at both ends, with short-lived root pods, to see where their packets are lost.",
)
@options.replay
@click.option("--latest", is_flag=True, help="Fetch the installed aggregator's picture, and probe nothing.")
@click.option("--incident", metavar="ID", help="Replay one of `netprobe incidents`.")
@click.option("--temporary", is_flag=True, help="Start temporary agents even if there are installed ones.")
@options.agent_namespace
@click.option(
    "--max-nodes",
    metavar="N",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    help="Put agents on at most this many nodes, across all zones and pools.",
)
@click.option("--node-selector", metavar="SELECTOR", default="", help="Put agents only on the nodes that match.")
def map_cluster(
    kubeconfig: str | None,
    context: str | None,
    out: Path,
    output: str,
    fail_on: str,
    replay: Path | None,
    latest: bool,
    incident: str | None,
    config: Path | None,
    **survey: Any,
) -> Exit:
    """Survey the cluster, and name what is broken.

    Probes from the installed agents if there are any. Otherwise it starts temporary ones, and removes them again.
    """
    if replay:
        options.refuse_others(REPLAY_OPTIONS, "--from, which replays a survey as it was made")
        from netprobe.report.documents import load_snapshot

        snapshot = load_snapshot(replay)
    elif latest or incident:
        flag = "--incident" if incident else "--latest"
        options.refuse_others(LATEST_OPTIONS, f"{flag}, which shows what the aggregator has seen")
        from netprobe.cli.cluster import Cluster
        from netprobe.cli.latest import fetch_snapshot

        cluster, namespace, patience = Cluster(kubeconfig, context), survey["agent_namespace"], survey["timeout"]
        snapshot = cluster.stamp(cluster.run(lambda api: fetch_snapshot(api, namespace, patience, incident)))
    else:
        if survey["capture"] and survey["read_only"]:
            raise click.UsageError("--capture has no effect with --read-only, which creates nothing.")
        from netprobe.cli.config import read_targets

        survey["described"] = described = read_targets(config) if config else ()
        survey["targets"] = tuple(
            dict.fromkeys(map(check_target, (*survey["targets"], *(one.url for one in described))))
        )
        from netprobe.cli.live import survey_cluster

        snapshot = survey_cluster(kubeconfig, context, survey)
    from netprobe.cli.answer import answer

    return answer(snapshot, out, output, fail_on)


@click.command()
@out_folder
@options.output_format
def demo(out: Path, output: str) -> Exit:
    """Show a report without a cluster, by replaying a recorded incident."""
    from netprobe.cli.answer import answer
    from netprobe.report.documents import load_snapshot

    click.echo("Replaying a survey recorded on netprobe's four-node test cluster. Nothing is probed now.\n", err=True)
    return answer(load_snapshot(DEMO_SNAPSHOT), out, output, "never")
