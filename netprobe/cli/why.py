"""`netprobe why`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit
from netprobe.model.secrets import masked

if TYPE_CHECKING:
    from netprobe.model.question import Question, Route
    from netprobe.model.snapshot import Snapshot

REPLAY_OPTIONS = {"source", "target", "namespace", "output", "replay"}


@click.command()
@click.argument("source")
@click.argument("target")
@options.cluster
@click.option(
    "-n", "--namespace", metavar="NAME", callback=options.namespace, help="Default: the context's, or `default`."
)
@click.option("--attach", is_flag=True, help="Probe from an ephemeral container, which stays in the pod's spec.")
@options.image
@options.output_format
@options.timeout
@options.replay
@options.agent_namespace
def why(
    source: str,
    target: str,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    attach: bool,
    output: str,
    replay: Path | None,
    **survey: Any,
) -> Exit:
    """Follow a call from SOURCE to TARGET, and name what stops it.

    SOURCE is like deploy/web, pod/web-0 or node/n1. TARGET is like those with a port, or svc/db:5432, or a URL.
    """
    from netprobe.model.question import read_question

    question = read_question(source, target, namespace or "default")
    if attach and question.source.kind == "node":
        raise click.UsageError("--attach needs a pod or a workload as the source.")
    if replay:
        options.refuse_others(REPLAY_OPTIONS, "--from, which probes nothing")
        snapshot, route = _from_snapshot(replay, question)
    else:
        from netprobe.cli.cluster import Cluster
        from netprobe.cli.live_survey import survey_route

        cluster = Cluster(kubeconfig, context)
        question = read_question(source, target, namespace or cluster.context.namespace)
        snapshot, route = survey_route(cluster, question, attach, survey)
    from netprobe.report.documents import to_json
    from netprobe.report.walk import render
    from netprobe.why.answer import walk

    answer = walk(snapshot, route, is_replay=bool(replay))
    emit(to_json(answer).decode() if output == "json" else render(answer))
    return Exit[answer.verdict.name]


def _from_snapshot(path: Path, question: "Question") -> "tuple[Snapshot, Route]":
    from netprobe.cli.snapshot_retention import mention_kept
    from netprobe.model.index import Index
    from netprobe.report.documents import load_snapshot
    from netprobe.why.focus import focus

    mention_kept(path)
    snapshot = load_snapshot(path)
    if question.target.kind == "url":
        question = replace(question, target=replace(question.target, name=masked(question.target.name)))
    inventory, route = focus(snapshot.inventory, question, Index(snapshot.inventory, snapshot.agents).cluster_domain)
    kept = {("", ""), *((service.ref, port.key) for service in inventory.services for port in service.ports)}
    observations = tuple(
        seen
        for seen in snapshot.observations
        if (seen.check.service, seen.check.service_port) in kept and seen.check.url in ("", *route.targets)
    )
    targets = tuple(url for url in snapshot.targets if url in route.targets)
    return replace(snapshot, inventory=inventory, observations=observations, targets=targets, watch=None), route
