"""Fetches a snapshot from the installed aggregator."""

from dataclasses import replace
from urllib.parse import quote

from netprobe.kube.client.api import Api
from netprobe.kube.client.port_forward import fetch
from netprobe.model.note import Note, NoteKind
from netprobe.model.snapshot import Snapshot
from netprobe.report.documents import read_snapshot

# The aggregator diagnoses every few seconds.
OLD_SECONDS = 120


async def fetch_snapshot(api: Api, namespace: str, patience: float, incident: str | None = None) -> Snapshot:
    path = f"/incidents/{quote(incident, safe='')}/snapshot.json.gz" if incident else "/snapshot.json.gz"
    snapshot = read_snapshot(await fetch(api, namespace, path, patience), "the aggregator's answer")
    age = api.now() - snapshot.inventory.taken
    if not incident and age > OLD_SECONDS and snapshot.watch and not snapshot.watch.stale:
        stale = Note(NoteKind.OLD_SNAPSHOT, value=f"{age:.0f}")
        return replace(snapshot, watch=replace(snapshot.watch, stale=stale))
    return snapshot
