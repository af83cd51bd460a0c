"""What reading sockets costs an installed host agent, with pods in real network namespaces. It takes root."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import servers
from benchmarks.pod_processes import PEER_ADDRESS, PodProcess
from benchmarks.processes import cpu_seconds, resident_mib
from netprobe.agent.sockets.pod import WatchedPod
from netprobe.model.link import Plan, ToAgent
from netprobe.model.snapshot import Network

PODS, SETTLING_SECONDS, SECONDS = 30, 20, 120
# A node also has the runtime's shims, its daemons and the kernel's threads, which the agent has to pass over.
OTHER_PROCESSES = 250
MANY_SOCKETS = 100_000
DROPPED = "10.96.0.9"


def start_workload(pod: PodProcess, number: int) -> None:
    """Have the pod serve three ports, hold a connection to each, and make a short call every two seconds."""
    address = "::" if number % 2 else ""
    pod.run(f"ports = [listen(8080 + offset, {address!r}) for offset in range(3)]; kept += map(connect, ports)")
    pod.run("repeat(lambda: call(ports[0]), 2)")


async def cost_of(agent: servers.Running) -> tuple[float, float]:
    """Return the agent's millicores, and its peak memory in MiB."""
    await asyncio.sleep(SETTLING_SECONDS)
    before, began = cpu_seconds(agent.pid), time.monotonic()
    await asyncio.sleep(SECONDS)
    return (cpu_seconds(agent.pid) - before) / (time.monotonic() - began) * 1000, resident_mib(agent.pid)


async def measure_agent(folder: Path, pods: list[PodProcess]) -> None:
    async with servers.agents(folder, [], Network.HOST) as (agent,):
        contact = agent.contact
        if contact.wire:
            contact.wire.send(ToAgent(plan=Plan(sockets=False)))
        base = await cost_of(agent)
        print("| The agent | More CPU | More memory | Target |\n|---|---|---|---|")

        async def print_row(name: str, target: str = "") -> None:
            cpu, memory = await cost_of(agent)
            print(f"| {name} | {cpu - base[0]:.1f} millicores | {memory - base[1]:.1f} MiB | {target} |", flush=True)

        contact.assign({}, Plan().seconds)
        await print_row(f"At rest, with {PODS} pods", "2 millicores, 3 MiB")
        seen = contact.sockets.pods if contact.sockets else {}
        if not all(pod.uid in seen and any(peer.worked for peer in seen[pod.uid].outbound) for pod in pods):
            raise SystemExit("the agent didn't see every pod's calls working")
        pods[0].run(f"repeat(lambda: (dial({DROPPED!r}, 80), time.sleep(2))[0].close(), 1)")
        await print_row("While one pod's calls time out")
        if not contact.sockets or not contact.sockets.pods[pods[0].uid].outbound[0].failed:
            raise SystemExit("the agent didn't see the calls that time out")


def measure_large_pod(pod: PodProcess) -> None:
    """Sockets in TIME_WAIT need no descriptors, but the kernel lists them like any other."""
    pod.run(f"ports = [listen(9000 + offset) for offset in range({MANY_SOCKETS // 5000})]")
    pod.run("import pathlib; pathlib.Path('/proc/sys/net/ipv4/tcp_max_tw_buckets').write_text('200000')")
    pod.run("pathlib.Path('/proc/sys/net/ipv4/tcp_tw_reuse').write_text('0')")
    pod.run(
        f"[(socket.create_connection(({PEER_ADDRESS!r}, port.getsockname()[1])).close(), port.accept()[0].close())"
        " for port in ports for _ in range(5000)]"
    )
    count = int(Path(f"/proc/{pod.pid}/net/sockstat").read_text().partition(" tw ")[2].split()[0])
    watched, began = WatchedPod(f"/proc/{pod.pid}/net", 0), time.thread_time()
    watched.read_table()
    if not watched.history.is_cut_short:
        raise SystemExit("the reading of the large pod doesn't say that it was cut short")
    print(f"\nOne reading of a pod with {count:,} sockets: {(time.thread_time() - began) * 1000:.0f} ms of CPU")


def main() -> None:
    if os.geteuid():
        raise SystemExit("this benchmark needs root")
    if not os.environ.get(servers.INSIDE):
        # The agent then sees no process but the benchmark's own.
        node = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        os.execvpe("unshare", [*node, *sys.orig_argv], os.environ | {servers.INSIDE: "1"})
    servers.isolate()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        for _ in range(OTHER_PROCESSES):
            stack.callback(subprocess.Popen(["sleep", "infinity"]).kill)
        pods = [PodProcess(Path(folder)) for _ in range(PODS)]
        for number, pod in enumerate(pods):
            stack.callback(pod.stop)
            start_workload(pod, number)
        asyncio.run(measure_agent(Path(folder), pods))
        measure_large_pod(pods[-1])


if __name__ == "__main__":
    main()
