"""`netprobe diff`."""

from pathlib import Path

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit
from netprobe.errors import NetprobeError


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@options.output_format
def diff(old: Path, new: Path, output: str) -> Exit:
    """Show what broke, what healed, and which paths opened or closed.

    OLD and NEW are each a report.json, a snapshot.json or a report folder. Exits with 1 if NEW has a new error.
    """
    from netprobe.api import load_report
    from netprobe.cli.snapshot_retention import mention_kept
    from netprobe.gate.changes import changes
    from netprobe.model.report import Severity, Standing
    from netprobe.report.changes import render
    from netprobe.report.documents import to_json

    mention_kept(old)
    mention_kept(new)
    before, after = load_report(old), load_report(new)
    if (before.redacted or after.redacted) and before != after:
        raise NetprobeError(f"{old if before.redacted else new} is redacted, so its names match no other report's")
    found = changes(before, after)
    emit(to_json(found).decode() if output == "json" else render(found))
    if any(finding.severity is Severity.ERROR and finding.standing is not Standing.WAIVED for finding in found.broke):
        return Exit.BROKEN
    return Exit.INCONCLUSIVE if after.incomplete else Exit.HEALTHY
