"""The state of one running probe: its phase, its clock, and the meaning of whatever stops it."""

import asyncio
import errno
import os
import socket
import ssl
from contextlib import ExitStack
from typing import Any

from netprobe.model.probe import Outcome, Phase, Probe, Result

MAX_DETAIL = 300
ERRNO_OUTCOMES = {
    errno.ETIMEDOUT: Outcome.TIMEOUT,
    errno.ECONNREFUSED: Outcome.REFUSED,
    errno.ECONNRESET: Outcome.RESET,
    errno.ECONNABORTED: Outcome.RESET,
    errno.EPIPE: Outcome.RESET,
    errno.ENETUNREACH: Outcome.NO_ROUTE,
    errno.ENETDOWN: Outcome.NO_ROUTE,
    errno.EHOSTUNREACH: Outcome.NO_ROUTE,
    errno.EHOSTDOWN: Outcome.NO_ROUTE,
    # What Linux returns for a blackhole route.
    errno.EINVAL: Outcome.NO_ROUTE,
    errno.EPERM: Outcome.BLOCKED,
    errno.EACCES: Outcome.BLOCKED,
    errno.ENOENT: Outcome.NO_SUCH_SOCKET,
    errno.ENOTDIR: Outcome.NO_SUCH_SOCKET,
}


class Failure(Exception):
    """Its detail goes into reports, so it never quotes the server, which may repeat a token or print a password."""

    def __init__(self, outcome: Outcome, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome


class Attempt(ExitStack):
    """Whatever is registered on it is closed when the probe ends."""

    def __init__(self, probe: Probe) -> None:
        super().__init__()
        self.probe = probe
        self._clock = asyncio.get_running_loop().time
        self._phase_began = self._clock()
        self.deadline = self._phase_began + probe.timeout
        self._learned: dict[str, Any] = {"phase": Phase.CONNECT}
        self._timings: dict[str, float] = {}
        self._began = False

    @property
    def remaining(self) -> float:
        return self.deadline - self._clock()

    def begin(self, phase: Phase) -> None:
        if self._began:
            self._close_phase()
        self._began = True
        self.note(phase=phase)

    def note(self, **learned: Any) -> None:
        """Records fields of the result. They are kept even if the probe goes on to fail."""
        self._learned |= learned

    def passed(self) -> Result:
        return self._finish(Outcome.OK, self._learned.get("detail", ""))

    def failed(self, error: Exception) -> Result:
        if isinstance(error, TimeoutError):
            return self._finish(Outcome.TIMEOUT, f"no answer within {self.probe.timeout:g} s")
        return self._finish(*_meaning(error))

    def _finish(self, outcome: Outcome, detail: str) -> Result:
        self._close_phase()
        self.note(outcome=outcome, detail=detail[:MAX_DETAIL], timings_ms=self._timings)
        return Result(**self._learned)

    def _close_phase(self) -> None:
        now, phase = self._clock(), self._learned["phase"].value
        self._timings[phase] = round(self._timings.get(phase, 0) + (now - self._phase_began) * 1000, 3)
        self._phase_began = now


def _meaning(error: Exception) -> tuple[Outcome, str]:
    match error:
        case Failure():
            return error.outcome, str(error)
        case ssl.SSLCertVerificationError():
            return Outcome.TLS_INVALID, error.verify_message
        case EOFError() | ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return Outcome.RESET, "the server closed the connection"
        case ssl.SSLError():
            return Outcome.PROTOCOL_ERROR, f"TLS failed: {(error.reason or str(error)).lower().replace('_', ' ')}"
        case socket.gaierror(errno=socket.EAI_AGAIN | socket.EAI_FAIL):
            return Outcome.DNS_ERROR, str(error.strerror)
        case socket.gaierror():
            return Outcome.NO_SUCH_NAME, str(error.strerror)
        case OSError(errno=int(number)):
            return ERRNO_OUTCOMES.get(number, Outcome.NOT_SENT), os.strerror(number)
        case _:
            return Outcome.NOT_SENT, str(error)
