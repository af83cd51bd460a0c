"""The recent incidents, each with the snapshot that opened it. They are kept on disk, and outlast a crash."""

import logging
import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from netprobe.errors import NetprobeError
from netprobe.model.incident import Incident, Timeline
from netprobe.model.report import Finding
from netprobe.model.survey import Snapshot
from netprobe.report.documents import gzipped, to_json
from netprobe.report.files import write_file

TIMELINE_FORMAT = 1
MAX_CLOSED = 50
MAX_SNAPSHOT_BYTES = 128 * 1024 * 1024

log = logging.getLogger(__name__)


class Incidents:
    def __init__(self, folder: Path, max_snapshot_bytes: int = MAX_SNAPSHOT_BYTES) -> None:
        self._folder = folder
        self._max_snapshot_bytes = max_snapshot_bytes
        self._incidents: tuple[Incident, ...] = ()
        try:
            self._incidents = msgspec.json.decode((folder / "timeline.json").read_bytes(), type=Timeline).incidents
        except FileNotFoundError:
            pass
        except (OSError, msgspec.DecodeError) as error:
            log.warning("starting a new timeline, as the old one can't be read: %s", error)

    @property
    def timeline(self) -> Timeline:
        return Timeline(TIMELINE_FORMAT, self._incidents)

    def snapshot_file(self, incident_id: str) -> Path | None:
        """Gzipped."""
        known = any(incident.id == incident_id for incident in self._incidents)
        return file if known and (file := self._file(incident_id)).exists() else None

    def update(
        self, standing: dict[str, Finding], closed: dict[str, str], snapshot: Snapshot, now: float
    ) -> list[Incident]:
        """Returns those that opened or closed."""
        kept, news = [], []
        for incident in self._incidents:
            key = incident.finding.id
            if incident.closed is None and key in closed:
                news.append(incident := replace(incident, closed=now, replaced_by=closed[key]))
            elif incident.closed is None:
                incident = replace(incident, finding=standing[key])
            kept.append(incident)
        known = {incident.finding.id for incident in kept if incident.closed is None}
        opened = [Incident(secrets.token_hex(4), finding, now) for key, finding in standing.items() if key not in known]
        ended = sorted((one for one in kept if one.closed is not None), key=lambda one: -(one.closed or 0))
        forgotten = {incident.id for incident in ended[MAX_CLOSED:]}
        self._incidents = (*opened, *(incident for incident in kept if incident.id not in forgotten))
        if opened or news:
            self._save(opened, snapshot)
        return [*opened, *news]

    def _save(self, opened: list[Incident], snapshot: Snapshot) -> None:
        """A full disk costs the timeline, and nothing else."""
        content = gzipped(snapshot) if opened else b""
        try:
            self._make_room(len(content))
            if opened and len(content) <= self._max_snapshot_bytes:
                first, *others = (self._file(incident.id) for incident in opened)
                write_file(first, content)
                for file in others:
                    file.hardlink_to(first)
            write_file(self._folder / "timeline.json", to_json(self.timeline))
        except (NetprobeError, OSError) as error:
            log.warning("can't save the timeline: %s", getattr(error, "message", error))

    def _make_room(self, needed: int) -> None:
        """The oldest snapshots go first. Incidents that opened together share one."""
        room, counted, keep = self._max_snapshot_bytes - needed, set[int](), set[Path]()
        for file in (self._file(incident.id) for incident in self._incidents):
            with suppress(FileNotFoundError):
                stat = file.stat()
                room -= 0 if stat.st_ino in counted else stat.st_size
                counted.add(stat.st_ino)
                keep |= {file} if room >= 0 else set()
        for file in set(self._folder.glob("*.json.gz")) - keep:
            file.unlink()

    def _file(self, incident_id: str) -> Path:
        return self._folder / f"{incident_id}.json.gz"
