"""`netprobe incidents`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit
from netprobe.model.report import Standing
from netprobe.report.text import printable

if TYPE_CHECKING:
    from netprobe.cli.cluster import Cluster
    from netprobe.model.incident import Incident


@click.command()
@options.cluster
@options.agent_namespace
@options.output_format
@click.option(
    "--carry-over",
    is_flag=True,
    help="Don't list: copy the timeline out of an older aggregator's pod, before Helm or kustomize replaces it.",
)
def incidents(kubeconfig: str | None, context: str | None, agent_namespace: str, output: str, carry_over: bool) -> Exit:
    """List the installed aggregator's recent incidents.

    Replay one with: netprobe map --incident ID
    """
    from netprobe.cli.cluster import Cluster
    from netprobe.kube.client.port_forward import fetch_timeline
    from netprobe.report.documents import to_json

    if carry_over:
        return _carry_over(Cluster(kubeconfig, context), agent_namespace)
    timeline = Cluster(kubeconfig, context).run(lambda api: fetch_timeline(api, agent_namespace))
    if output == "json":
        emit(to_json(timeline).decode())
    elif timeline.incidents:
        emit(f"{'ID':10}{'OPENED (UTC)':21}{'LASTED':11}{'SEVERITY':10}FINDING\n")
        emit("".join(map(_row, timeline.incidents)))
    else:
        emit("No incidents.\n")
    return Exit.HEALTHY


def _carry_over(cluster: "Cluster", namespace: str) -> Exit:
    from netprobe.aggregator.state.carry_over import carry_over
    from netprobe.kube.install.agent_discovery import require_installed

    def say(message: str) -> None:
        emit(f"{printable(message)}\n")

    cluster.run(lambda api: require_installed(api, namespace))
    if not cluster.run(lambda api: carry_over(api, namespace, say)):
        say("nothing to carry over: no aggregator keeps a timeline inside its pod")
    return Exit.HEALTHY


def _row(incident: "Incident") -> str:
    opened = datetime.fromtimestamp(incident.opened, UTC).strftime("%Y-%m-%d %H:%M:%S")
    lasted = "open" if incident.closed is None else f"{incident.closed - incident.opened:.0f} s"
    finding = incident.finding
    waived = "  (waived)" if finding.standing is Standing.WAIVED else ""
    return printable(f"{incident.id:10}{opened:21}{lasted:11}{finding.severity:10}{finding.id}{waived}") + "\n"
