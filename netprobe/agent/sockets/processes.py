"""Finds the node's pods among its processes, and the network namespace of each."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from netprobe.agent.sockets.procfs import inode_of, list_processes, read_file

# The systemd driver writes a uid with underscores. A static pod's is a hash, with no separator.
POD_IN_CGROUP = re.compile(rb"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})")
# A runtime moves a new process into its pod's cgroup a moment after starting it, so one look isn't enough.
LOOKS_AT_A_PROCESS = 2


class Namespace(NamedTuple):
    """A pod's network namespace."""

    pid: str
    """A process inside it."""
    inode: int


def pod_uid_in(cgroups: bytes) -> str:
    """Return the uid of the pod that /proc/PID/cgroup names, if any. Where a node is itself a pod, the inner one."""
    uids: list[bytes] = max(map(POD_IN_CGROUP.findall, cgroups.splitlines()), key=len, default=[])
    return uids[-1].decode().replace("_", "-") if uids else ""


class PodFinder:
    def __init__(self, proc: str) -> None:
        self._proc = proc
        self._host_inode = self._inode("self")
        self._pod_of: dict[str, str] = {}
        """By process id. Empty for a process that is in no pod, or on the host network."""
        self._looks_left: dict[str, int] = {}
        self._namespaces: dict[str, Namespace] = {}

    def sees_other_processes(self) -> bool:
        """Tell whether the agent has `hostPID`. Without it, process 1 is in the agent's own container."""
        try:
            return read_file(f"{self._proc}/1/cgroup") != read_file(f"{self._proc}/self/cgroup")
        except OSError:
            return False

    def find(self) -> dict[str, Namespace]:
        """Return the namespace of each pod that has one of its own, by the pod's uid."""
        self._list_processes()
        members = defaultdict(list)
        for pid, uid in self._pod_of.items():
            if uid:
                members[uid].append(pid)
        found = {}
        for uid, pids in members.items():
            known = self._namespaces.get(uid)
            if known and self._inode(known.pid) == known.inode:
                found[uid] = known
                continue
            # A later process may have made a namespace of its own, as a container build does.
            oldest = min(pids, key=self._start_time)
            if inode := self._inode(oldest):
                found[uid] = Namespace(oldest, inode)
        self._namespaces = found
        return found

    def _list_processes(self) -> None:
        running = list_processes(self._proc)
        for pid in self._pod_of.keys() - running:
            del self._pod_of[pid]
        looks_left = {pid: left for pid, left in self._looks_left.items() if pid in running}
        looks_left |= dict.fromkeys(running - self._pod_of.keys(), LOOKS_AT_A_PROCESS)
        for pid in looks_left:
            self._pod_of[pid] = self._pod_uid(pid)
        self._looks_left = {pid: left - 1 for pid, left in looks_left.items() if left > 1 and not self._pod_of[pid]}

    def _pod_uid(self, pid: str) -> str:
        try:
            uid = pod_uid_in(read_file(f"{self._proc}/{pid}/cgroup"))
        except OSError:
            return ""
        # This goes by the process, since CRI-O keeps a monitor in each pod's cgroup but on the host network.
        return uid if uid and self._inode(pid) not in (0, self._host_inode) else ""

    def _inode(self, pid: str) -> int:
        """Identify a process's network namespace, or return 0. `ns/net` would need the right to trace the process."""
        try:
            return inode_of(f"{self._proc}/{pid}/net/dev")
        except OSError:
            return 0

    def _start_time(self, pid: str) -> float:
        with suppress(OSError, IndexError, ValueError):
            state, *fields = read_file(f"{self._proc}/{pid}/stat").rpartition(b")")[2].split()
            if state != b"Z":
                return int(fields[18])
        return float("inf")
