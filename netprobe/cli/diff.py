"""`netprobe diff`."""

from pathlib import Path

import click

from netprobe.cli.exits import Exit
from netprobe.cli.output import emit, format_with_markdown
from netprobe.errors import NetprobeError


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@format_with_markdown
def diff(old: Path, new: Path, output: str) -> Exit:
    """Show which findings and calls broke or healed, and what opened or closed.

    OLD and NEW are each a report.json, a snapshot.json or a report folder. Exits with 1 if NEW has a new error.
    """
    from netprobe.cli.earlier_run import load_run
    from netprobe.gate.changes import changes
    from netprobe.gate.pair_changes import changed_pairs
    from netprobe.model.report import Severity, Standing
    from netprobe.report.changes import as_markdown, render
    from netprobe.report.documents import to_json

    (before, old_policies), (after, new_policies) = load_run(old), load_run(new)
    if (before.redacted or after.redacted) and before != after:
        raise NetprobeError(f"{old if before.redacted else new} is redacted, so its names match no other report's")
    found = changes(before, after, changed_pairs(old_policies, new_policies) if old_policies and new_policies else None)
    if output == "json":
        emit(to_json(found).decode())
    else:
        emit(as_markdown(found) if output == "markdown" else render(found))
    if any(finding.severity is Severity.ERROR and finding.standing is not Standing.WAIVED for finding in found.broke):
        return Exit.BROKEN
    return Exit.INCONCLUSIVE if after.incomplete else Exit.HEALTHY
