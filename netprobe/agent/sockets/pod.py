"""Follows one pod's counters, and says when its socket table is worth reading."""

import time
from collections import deque

from netprobe.agent.sockets.counters import Counters, count_tcp_sockets, read_counters
from netprobe.agent.sockets.history import ANSWER_SECONDS, PEER_SECONDS, SocketHistory
from netprobe.agent.sockets.tables import read_route_prefixes, read_sockets
from netprobe.model.probe import POD_ECHO_PORT
from netprobe.model.sockets import FAILURE_SECONDS, FailureCounts, PodSockets

# Once a pod has been a suspect for this long, its failure is known, and its table is read less often.
KNOWN_AFTER_SECONDS = 15
KNOWN_FAILURE_PAUSE = 3
# Linux soon waits many seconds between SYNs, and no counter moves meanwhile.
WAITING_PAUSE = 2
RECENT_POLLS = 12
ECHO_LISTENERS = {("TCP", POD_ECHO_PORT), ("UDP", POD_ECHO_PORT)}


class WatchedPod:
    """Its methods raise OSError once the process that it is read through has ended."""

    def __init__(self, net: str, inode: int) -> None:
        self.net = net
        """The `net` folder of one of its processes."""
        self.inode = inode
        self.history = SocketHistory()
        self.readings = 0
        self.read_at = 0.0
        self.is_agent = False
        """Whether it is netprobe's own pod agent, whose failed probes are reported anyway."""
        self._counters = self._counters_at_reading = read_counters(net, None)
        self._unchanged_at = time.monotonic()
        """The last moment at which the counters showed no activity since the reading."""
        self._before_failures: deque[tuple[float, Counters]] = deque()
        """Each recent moment at which a failure counter was seen to have moved, with the counters until then."""
        self._route_prefixes: set[int] = set()
        self._suspect_since = self._suspect_until = 0.0
        self._seems_unanswered = False
        self._not_established: deque[int] = deque(maxlen=RECENT_POLLS)
        """The listeners and the opening or closing sockets, at the last few polls that followed a connect."""
        self.may_be_connecting = False
        """Whether the last poll found more of those than is usual for the pod."""
        self.needs_second_look = False
        """Whether the last reading showed a new connect, which another reading can show to be waiting in vain."""

    @property
    def has_changed(self) -> bool:
        """Whether a new reading may differ from the last."""
        is_active = self._counters.activity != self._counters_at_reading.activity
        # No counter moves when a stalled connection recovers.
        return is_active or self.has_new_failures or self.history.has_stalled

    @property
    def has_new_failures(self) -> bool:
        """Whether a failure counter has moved since the last reading."""
        return self._counters.failures != self._counters_at_reading.failures

    def is_suspect(self, now: float) -> bool:
        return now < self._suspect_until or self.needs_second_look

    def poll(self) -> None:
        before, now = self._counters, time.monotonic()
        after = self._counters = read_counters(self.net, before)
        if not self.has_changed:
            self._unchanged_at = now
        if after.failures != before.failures:
            self._before_failures.append((now, before))
        if after.no_route != before.no_route or 0 not in self._route_prefixes:
            self._route_prefixes = read_route_prefixes(self.net)
        while self._before_failures and now - self._before_failures[0][0] > FAILURE_SECONDS:
            self._before_failures.popleft()
        # A client that gives up within a second never retransmits. It shows by connecting and receiving nothing.
        hears_nothing = after.connects > before.connects and after.segments_received == before.segments_received
        self._seems_unanswered = hears_nothing or after.syn_retransmits > before.syn_retransmits
        if self._seems_unanswered:
            self._suspect(now)
        # If it also serves, it does receive. Then only a socket that is caught waiting gives it away.
        self.may_be_connecting = False
        if after.connects > before.connects:
            self._not_established.append(count_tcp_sockets(self.net) - after.established)
            self.may_be_connecting = self._not_established[-1] > min(self._not_established)
        if self.history.has_failures:
            self.history.forget_old_failures(now)

    def is_urgent(self, now: float) -> bool:
        """Tell whether to read the table right after this poll, while a failing connect is still in it."""
        unread = now - self.read_at
        if self.needs_second_look:
            return unread >= ANSWER_SECONDS
        is_known = now - self._suspect_since > KNOWN_AFTER_SECONDS
        if not self.is_suspect(now) or (is_known and unread < KNOWN_FAILURE_PAUSE):
            return False
        if self._seems_unanswered or (self.history.is_connecting and unread >= WAITING_PAUSE):
            return True
        # The pod may have recovered.
        return self.history.has_failures and self.has_changed

    def read_table(self) -> None:
        table = read_sockets(self.net)
        now = time.monotonic()
        self._route_prefixes = read_route_prefixes(self.net)
        self.history.add(table, now, self._unchanged_at)
        self.is_agent = {(socket.protocol, socket.local_port) for socket in table.listeners} >= ECHO_LISTENERS
        # A busy pod always has some connect under way, so a second look never leads to a third.
        self.needs_second_look = not self.needs_second_look and self.history.has_undecided_connect
        if self.history.is_connecting and self.history.has_failures:
            self._suspect(now)
        self.readings += 1
        self.read_at = self._unchanged_at = now
        self._counters_at_reading = self._counters
        self._seems_unanswered = False

    def describe(self, now: float) -> PodSockets | None:
        """Return what is known, or None if the pod's sockets are not the node's kernel's to see."""
        counters = self._counters
        # gVisor takes over the pod's addresses and routes, and runs a network stack of its own.
        if not self._route_prefixes and not counters.no_route and self.history.is_empty:
            return None
        # A success doesn't age merely because the table has gone unread, as long as nothing has failed since.
        has_failed = self.history.has_failures or self.has_new_failures
        as_of = now if has_failed else max(self._unchanged_at, now - PEER_SECONDS)
        return PodSockets(
            outbound=self.history.connections(inbound=False, as_of=as_of),
            inbound=self.history.connections(inbound=True, as_of=as_of),
            listeners=self.history.listeners,
            ever=FailureCounts(*counters.failures),
            lately=counters.failures_since(self._before_failures[0][1]) if self._before_failures else FailureCounts(),
            has_default_route=0 in self._route_prefixes,
            is_cut_short=self.history.is_cut_short,
            unread_seconds=round(now - as_of, 2),
        )

    def _suspect(self, now: float) -> None:
        if now >= self._suspect_until:
            self._suspect_since = now
        self._suspect_until = now + FAILURE_SECONDS
