"""Holds back a finding that only clients' own connections show, until one of them fails again.

An agent can repeat a probe, but a client calls when it likes. So for some seconds after a repair its last failure still
stands, with nothing left to explain it, and would pass for a new fault.
"""

from collections.abc import Mapping

from netprobe.diagnose.diagnosis import Diagnosis
from netprobe.localise.search import explained

# A connection that began before the repair may go on waiting for this long.
LINGER_SECONDS = 3


class ClientFailures:
    def __init__(self) -> None:
        self._first_seen: dict[str, float] = {}
        self.unconfirmed: set[str] = set()
        """The ids of the findings whose clients haven't failed since the finding first showed."""

    def update(self, diagnosis: Diagnosis, read_at: Mapping[str, float], now: float) -> None:
        """`read_at` has the time of each node's reading of sockets. All times are by the API server's clock."""
        failed_at: dict[str, float] = {}
        for history in diagnosis.case.clients_own.histories:
            times = [read_at.get(history.pod.node, 0) - age for age in history.failed]
            times += [history.logged.last] if history.logged else []
            failed_at[history.pod.ref] = max(*times, failed_at.get(history.pod.ref, 0), 0)
        first_seen, self._first_seen, self.unconfirmed = self._first_seen, {}, set()
        for draft in diagnosis.drafts:
            clients = [route.check.client for route in explained(draft.faults)]
            # Only a finding that would fold under any other cause is one of last resort.
            if draft.follows_from and clients and all(clients):
                since = self._first_seen[draft.id] = first_seen.get(draft.id, now)
                if max(failed_at.get(pod, 0) for pod in clients) < since + LINGER_SECONDS:
                    self.unconfirmed.add(draft.id)
