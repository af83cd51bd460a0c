"""The timeline as the API server holds it, and the budget that it is kept within.

Snapshots are cut into parts, which go into a fixed number of slots. Nothing can then be left behind by an aggregator
that dies halfway, and nothing has to be listed or deleted.
"""

import gzip
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import islice
from math import ceil

import msgspec

from netprobe.errors import NetprobeError
from netprobe.model.incident import TIMELINE_FORMAT, Incident

SLOTS, PART_BYTES = 128, 128 * 1024
MAX_SNAPSHOT_BYTES = SLOTS * PART_BYTES
# Base64 adds a third, and an object should stay under 1 MiB.
MAX_TIMELINE_BYTES = 512 * 1024
SHORT_SUMMARY = 300


@dataclass(frozen=True)
class StoredSnapshot:
    digest: str
    """To check the parts against: a slot may be unwritten yet, or reused for a newer snapshot."""
    slots: tuple[int, ...]


@dataclass(frozen=True)
class StoredTimeline:
    format: int = TIMELINE_FORMAT
    incidents: tuple[Incident, ...] = ()
    snapshots: dict[str, StoredSnapshot] = field(default_factory=dict)
    """Each incident's snapshot, by the incident's id. Incidents that opened together share one."""


def decode(content: bytes) -> StoredTimeline:
    try:
        stored = msgspec.json.decode(gzip.decompress(content), type=StoredTimeline)
        if stored.format != TIMELINE_FORMAT:
            raise ValueError(f"it has format {stored.format}, and this netprobe reads format {TIMELINE_FORMAT}")
    except (OSError, EOFError, ValueError, zlib.error, msgspec.DecodeError) as error:
        fix = "Upgrade netprobe, or start afresh with: kubectl delete timelines.netprobe.internal --all -A"
        raise NetprobeError(f"the stored timeline is unreadable, and is left as it is: {error}", fix) from error
    return stored


def encode(stored: StoredTimeline) -> bytes:
    return gzip.compress(msgspec.json.encode(stored), mtime=0)


def digest_of(snapshot: bytes) -> str:
    return sha256(snapshot).hexdigest()


def within_budget(
    incidents: tuple[Incident, ...], stored: Mapping[str, StoredSnapshot], snapshots: Mapping[str, bytes]
) -> StoredTimeline:
    """What to store of these incidents. `snapshots` are those at hand, which may have no slots yet.

    A timeline that is too large loses its findings' details first, then its oldest closed incidents.
    """
    timeline = StoredTimeline(incidents=incidents, snapshots=_allot_slots(incidents, stored, snapshots))
    if len(encode(timeline)) > MAX_TIMELINE_BYTES:
        timeline = replace(timeline, incidents=tuple(map(_without_details, incidents)))
    while len(encode(timeline)) > MAX_TIMELINE_BYTES:
        open_first = sorted(timeline.incidents, key=lambda incident: incident.closed is not None)
        kept = {incident.id for incident in open_first[: len(open_first) * 9 // 10]}
        timeline = StoredTimeline(
            incidents=tuple(incident for incident in timeline.incidents if incident.id in kept),
            snapshots={key: snapshot for key, snapshot in timeline.snapshots.items() if key in kept},
        )
    return timeline


def _allot_slots(
    incidents: Iterable[Incident], stored: Mapping[str, StoredSnapshot], snapshots: Mapping[str, bytes]
) -> dict[str, StoredSnapshot]:
    """Assign slots to snapshots, the newest incident's first, so that the oldest are dropped."""
    new_digests = {content: digest_of(content) for content in set(snapshots.values())}
    digests: dict[str, str] = {}
    slots_needed: dict[str, int] = {}
    for key in (incident.id for incident in incidents):
        if key in snapshots:
            digest, count = new_digests[snapshots[key]], ceil(len(snapshots[key]) / PART_BYTES)
        elif key in stored:
            digest, count = stored[key].digest, len(stored[key].slots)
        else:
            continue
        if digest in slots_needed or sum(slots_needed.values()) + count <= SLOTS:
            digests[key], slots_needed[digest] = digest, count
    placed = {snapshot.digest: snapshot for snapshot in stored.values() if snapshot.digest in slots_needed}
    taken = {slot for snapshot in placed.values() for slot in snapshot.slots}
    free = (slot for slot in range(SLOTS) if slot not in taken)
    for digest, count in slots_needed.items():
        if digest not in placed:
            placed[digest] = StoredSnapshot(digest=digest, slots=tuple(islice(free, count)))
    return {key: placed[digest] for key, digest in digests.items()}


def _without_details(incident: Incident) -> Incident:
    summary = incident.finding.summary[:SHORT_SUMMARY]
    finding = replace(incident.finding, summary=summary, evidence=(), ruled_out=(), explains=(), next=(), fix="")
    return replace(incident, finding=finding)
