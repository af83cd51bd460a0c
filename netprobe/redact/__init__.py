"""Replaces a snapshot's names and addresses, so that it can be published and still replays to the same causes."""

from dataclasses import replace

from netprobe.model.snapshot import Snapshot
from netprobe.redact.aliases import Aliases, Census
from netprobe.redact.names import Names
from netprobe.redact.walk import Walk


def redacted(snapshot: Snapshot) -> Snapshot:
    """The first walk only learns the names: an alias depends on all the others, and a message may precede its name."""
    census = Census()
    learning = Walk(Names(census), snapshot)
    learning.over(snapshot)
    shown = Walk(Names(Aliases(census, learning.digest())), snapshot).over(snapshot)
    return replace(shown, redacted=True)
