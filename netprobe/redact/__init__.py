"""Replaces a snapshot's names and addresses, so that it can be published and still replays to the same causes."""

from dataclasses import replace

from netprobe.model.snapshot import Snapshot
from netprobe.redact.aliases import Aliases, Census
from netprobe.redact.names import Names
from netprobe.redact.walk import Walk


def redacted(snapshot: Snapshot) -> Snapshot:
    """Replace a snapshot's names. The first walk only collects them, since each alias depends on all the others."""
    census = Census()
    learning = Walk(Names(census), snapshot)
    learning.over(snapshot)
    shown = Walk(Names(Aliases(census, learning.digest())), snapshot).over(snapshot)
    return replace(shown, redacted=True)
