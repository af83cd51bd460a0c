"""Processes that look like pods to a host agent, each in a real network namespace with no way out. It takes root."""

import subprocess
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

OWN_ADDRESS, PEER_ADDRESS = "10.1.0.2", "10.1.0.3"
# The pod is its own peer. Whatever else it sends goes to a link whose other end is in the pod too, and is dropped.
NETWORK = f"""link set lo up
address add {OWN_ADDRESS}/32 dev lo
address add {PEER_ADDRESS}/32 dev lo
link add eth0 type veth peer name nowhere
link set eth0 up
link set nowhere up
neighbour add 10.1.0.1 lladdr 02:00:00:00:00:01 dev eth0
route add default via 10.1.0.1 dev eth0 onlink src {OWN_ADDRESS}
"""
PROGRAM = f"""
import os, socket, sys, time, _thread
kept = []

def listen(port, address=""):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family, dualstack_ipv6=address == "::", backlog=1024)

def connect(server, address="{PEER_ADDRESS}", source="{OWN_ADDRESS}"):
    client = socket.create_connection((address, server.getsockname()[1]), source_address=(source, 0))
    return client, server.accept()[0]

def call(server, *ends):
    for end in connect(server, *ends):
        end.close()

def dial(address, port):
    client = socket.socket()
    client.setblocking(False)
    client.connect_ex((address, port))
    return client

def repeat(action, pause):
    def work():
        while True:
            action()
            time.sleep(pause)
    _thread.start_new_thread(work, ())

print(os.getpid(), flush=True)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


class PodProcess:
    def __init__(self, folder: Path, enter: Sequence[str] = (), host_network: bool = False) -> None:
        """`enter` runs a command on the node, which must have its own PID and mount namespaces, and its own /proc."""
        self.uid = str(uuid.uuid4())
        command = [*enter, *([] if host_network else ["unshare", "--net"]), sys.executable, "-IS", "-c", PROGRAM]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = int(self._answer())
        if not host_network:
            self.ip(*NETWORK.splitlines())
        # A real cgroup would show on the whole machine.
        cgroup = folder / self.uid
        cgroup.write_text(f"0::/kubepods/burstable/pod{self.uid}/container\n")
        subprocess.run([*enter, "mount", "--bind", cgroup, f"/proc/{self.pid}/cgroup"], check=True)

    def run(self, statement: str) -> None:
        """Run one line of Python in the pod, with the functions of PROGRAM."""
        print(statement, file=self._process.stdin, flush=True)
        if self._answer() != "done":
            raise RuntimeError(f"the pod failed to run: {statement}")

    def ip(self, *commands: str) -> None:
        for command in commands:
            self.run(f"assert not os.system({f'ip {command}'!r})")

    def stop(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()

    def _answer(self) -> str:
        return self._process.stdout.readline().strip() if self._process.stdout else ""
