"""A node with its own processes and network, on which an agent sees nothing but the test's pods."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import msgspec
import pytest

from benchmarks.pod_processes import PodProcess
from netprobe.agent.sockets.pod import WatchedPod
from netprobe.kube.agents.bundle import build_bundle
from netprobe.kube.agents.manifests import SOCKET_READER
from netprobe.model.messages import Reply, Request

UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
UNPRIVILEGED = ["setpriv", f"--reuid={SOCKET_READER}", f"--regid={SOCKET_READER}", "--bounding-set=-all"]


@cache
def public_python():
    """Find a Python that the agent's user can run, as the test's own may be in root's home."""
    for python in (sys.executable, "/usr/bin/python3"):
        command = [*UNSHARE, *UNPRIVILEGED, "--groups=0", python, "-ISc", "import tomllib"]
        if not subprocess.run(command, capture_output=True).returncode:
            return python
    return None


class Session:
    """The packed agent, as an exec starts it."""

    def __init__(self, process):
        self.process = process
        assert process.stdout.readline() == b"netprobe\n"

    def ask(self, request):
        self.process.stdin.write(msgspec.json.encode(request) + b"\n")
        self.process.stdin.flush()
        return msgspec.json.decode(self.process.stdout.readline(), type=Reply)

    def read(self, until=lambda _: True):
        deadline = time.monotonic() + 20
        while not until(reading := self.ask(Request(sockets=True)).sockets):
            assert time.monotonic() < deadline, reading
            time.sleep(0.1)
        assert reading.is_well_formed()
        return reading


class Node:
    def __init__(self, stack, bundle):
        self.stack, self.bundle = stack, bundle
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        init = self.start([*UNSHARE, "sh", "-c", "ip link set lo up; echo; exec cat"])
        init.stdout.readline()
        self.proc = f"/proc/{init.pid}/root/proc"
        spaces = f"/proc/{init.pid}/ns"
        self.enter_processes = ["nsenter", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt"]
        self.enter = [*self.enter_processes, f"--net={spaces}/net"]

    def start(self, command):
        return self.stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    def pod(self, host_network=False):
        pod = PodProcess(self.folder, self.enter, host_network)
        self.stack.callback(pod.stop)
        return pod

    def watched(self, pod):
        return WatchedPod(f"{self.proc}/{pod.pid}/net", 0)

    def python(self, groups):
        return [*UNPRIVILEGED, groups, public_python(), "-I", "-S"]

    def session(self, before=(), groups="--groups=0", options=()):
        agent = [*self.python(groups), *options, self.bundle, "stdin", "here", "127.0.0.1"]
        return Session(self.start([*self.enter, *before, *agent]))


@pytest.fixture(scope="session")
def bundle():
    if os.geteuid() or not public_python():
        pytest.skip("it takes root, namespaces, and a Python that any user may run")
    with tempfile.NamedTemporaryFile(suffix=".pyz") as file:
        Path(file.name).write_bytes(build_bundle())
        Path(file.name).chmod(0o644)
        yield file.name


@pytest.fixture
def node(bundle):
    with ExitStack() as stack:
        yield Node(stack, bundle)
