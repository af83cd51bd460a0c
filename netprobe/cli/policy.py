"""`netprobe policy`."""

import gc
from pathlib import Path

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.cli.output import format_with_markdown


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    default="default",
    show_default=True,
    callback=options.namespace,
    help="The namespace of objects whose manifests give none.",
)
@click.option(
    "--baseline",
    "baselines",
    metavar="PATH",
    multiple=True,
    help="The manifests before the change. Shows what it breaks, opens and closes. May be repeated.",
)
@click.option(
    "--config",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="A netprobe.yaml, whose expectations are judged on the manifests.",
)
@format_with_markdown
def policy(
    paths: tuple[str, ...], namespace: str, baselines: tuple[str, ...], config: Path | None, output: str
) -> Exit:
    """Show which workloads may reach which, from manifests alone. No cluster is needed.

    Each PATH is a file of YAML or JSON, a folder of them, or - for standard input. Exits with 1 if the change from
    --baseline breaks a known call, or if an expectation of --config fails.
    """
    from netprobe.cli.policy_review import review

    if "-" in paths and "-" in baselines:
        raise click.UsageError("standard input can hold the manifests or the baseline, but not both")
    # Large manifests are millions of objects with no cycles, and looking for some takes a good part of the time.
    gc.disable()
    try:
        return review(paths, namespace, baselines, config, output)
    finally:
        gc.enable()
