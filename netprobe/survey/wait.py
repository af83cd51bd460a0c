"""Surveys again and again, until the cluster passes or the time is up."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from netprobe.analysis import analyse
from netprobe.diagnose.wording import listed
from netprobe.errors import BadUsage, NetprobeError
from netprobe.gate.rollouts import still_starting
from netprobe.kube.client.api import Api, Refusal
from netprobe.model import refs
from netprobe.model.note import Note, NoteKind, error_note
from netprobe.model.report import Mark, Severity
from netprobe.model.snapshot import Snapshot
from netprobe.model.url_masking import withheld
from netprobe.survey.loop import Options, Survey

PAUSE_SECONDS = 3


class RepeatedSurvey:
    """No survey starts after the deadline. One that is under way by then is finished, as half of one proves little."""

    def __init__(
        self, api: Api, options: Options, seconds: float, fail_on: Severity, progress: Callable[[str], None]
    ) -> None:
        self._api, self._options, self._progress = api, options, progress
        self._seconds, self._fail_on = seconds, fail_on
        self._began = time.monotonic()
        self._last: Snapshot | None = None

    async def run(self, interrupted: asyncio.Event) -> None:
        """Raises only if no survey learned anything."""
        while True:
            failure = None
            try:
                obstacle = await self._survey(interrupted)
            except NetprobeError as error:
                if isinstance(error, BadUsage) or (isinstance(error, Refusal) and error.status < 429):
                    raise
                failure, obstacle = error, error.message
            left = self._began + self._seconds - time.monotonic()
            if obstacle and left > 0 and not interrupted.is_set():
                self._progress(f"waiting, for up to {left:.0f} s more: {obstacle}")
                with suppress(TimeoutError):
                    await asyncio.wait_for(interrupted.wait(), min(PAUSE_SECONDS, left))
                if not interrupted.is_set():
                    continue
            if failure and not self._last:
                raise failure
            if failure and self._last:
                self._last = replace(self._last, cut_short=Note(NoteKind.EARLIER_SURVEY, cause=error_note(failure)))
            return

    def snapshot(self) -> Snapshot:
        assert self._last, "it has not run"
        return self._last

    async def _survey(self, interrupted: asyncio.Event) -> str:
        """Returns what is still to wait for, if anything is."""
        survey = Survey(self._api, self._options, self._progress)
        await survey.run(interrupted)
        snapshot = survey.snapshot()
        if snapshot.cut_short and interrupted.is_set() and self._last:
            return ""
        self._last = snapshot
        if starting := listed(map(refs.short, still_starting(snapshot.inventory))):
            waited = time.monotonic() - self._began
            unfinished = Note(NoteKind.PODS_STARTING, value=f"{waited:.0f}", text=starting)
            self._last = replace(snapshot, cut_short=snapshot.cut_short or unfinished)
        report = analyse(withheld(snapshot), self._fail_on).report
        if report.gate.result is Mark.FAILED:
            return listed(finding.id for finding in report.findings if report.gate.stops(finding))
        if starting:
            return f"pods of {starting} are starting"
        # A read-only survey never vouches for a cluster.
        return report.incomplete if report.gate.result is Mark.UNKNOWN and not snapshot.read_only else ""
