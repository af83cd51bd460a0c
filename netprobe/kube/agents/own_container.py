"""Starts the agent by exec in a pod's own container. It shares that container's memory limit, so it checks for room."""

from typing import Any

from kubernetes.utils import parse_quantity

MIB = 2**20
# About twice what the agent takes, so that the application can grow meanwhile.
ROOM_NEEDED = 64 * MIB
FITS = b"fits"
OBSTACLES = {
    b"old-python": "its python3 is older than 3.11",
    b"no-room": f"its memory limit leaves less than {ROOM_NEEDED // MIB} MiB free",
    b"room-unknown": "it has a memory limit, and doesn't show how much of that is free",
}
# Runs before anything is imported or sent, and prints one word. Any Python 3 can parse it. Inactive page cache counts
# as free, as it does for the kubelet. Should the node run out of memory, the agent is to go first.
FITNESS_CHECK = f"""
import os, sys
def room(root, limit):
    with open("/proc/self/cgroup") as file:
        paths = dict(line.rstrip().split(":", 2)[1:] for line in file)
    for folder, path, most, used, idle in (
        (root, paths.get("", ""), "max", "current", "inactive_file"),
        (root + "/memory", paths.get("memory", ""), "limit_in_bytes", "usage_in_bytes", "total_inactive_file"),
    ):
        for place in (folder + path, folder):
            def read(name):
                with open(place + "/memory." + name) as file:
                    return file.read()
            try:
                stat = dict(line.split() for line in read("stat").splitlines())
                if int(read(most)) <= limit:
                    return int(read(most)) - int(read(used)) + int(stat.get(idle, 0))
            except (OSError, ValueError):
                pass
def fitness(root, limit):
    if sys.version_info < (3, 11):
        return "old-python"
    free = room(root, limit) if limit else {ROOM_NEEDED}
    return "room-unknown" if free is None else "no-room" if free < {ROOM_NEEDED} else "fits"
word = fitness(sys.argv[1], int(sys.argv[2]))
os.write(1, word.encode() + b"\\n")
if word != "fits":
    sys.exit()
try:
    with open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
except OSError:
    pass
"""


def memory_limit(container: dict[str, Any]) -> int:
    """Read the limit of a container's spec, or of a pod's, in bytes. Zero if it has none."""
    return int(parse_quantity(container.get("resources", {}).get("limits", {}).get("memory", 0)))


def obstacle(pod: dict[str, Any], container: dict[str, Any]) -> str:
    """Say why nothing may be started in the container, if the pod's spec and status already show that."""
    statuses = pod.get("status", {}).get("containerStatuses", ())
    if not any(status["name"] == container["name"] and "running" in status.get("state", {}) for status in statuses):
        return "it isn't running"
    if 0 < memory_limit(container) <= ROOM_NEEDED:
        return OBSTACLES[b"no-room"]
    # A container can't see what the pod's others use of a limit that they share.
    if memory_limit(pod["spec"]):
        return OBSTACLES[b"room-unknown"]
    return ""
