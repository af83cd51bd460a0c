"""Runs the real aggregator against a SIMULATED cluster whose agents all dial in at once, and then breaks one node."""

import asyncio
import asyncio.sslproto
import base64
import gc
import json
import os
import resource
import ssl
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.health_checks import text_of
from benchmarks.processes import cpu_seconds, resident_mib
from benchmarks.simulated.agents import Agent
from benchmarks.simulated.api_server import ApiServer
from benchmarks.simulated.network import Network
from benchmarks.simulated.objects import NETWORKS
from benchmarks.simulated.world import World
from netprobe.kube.install.names import FORWARD_PORT

SIZES = (500, 5000)
HEALTHY_SECONDS, SCRAPE_SECONDS, PATIENCE = 90, 30, 600
HEADINGS = (
    "Simulated agents | First report | Fault shown | CPU | Peak memory | Results lost | Calls cut | Slowest /healthz"
)


async def get(path: str) -> str:
    return await asyncio.to_thread(text_of, HTTPConnection("127.0.0.1", FORWARD_PORT, timeout=60), path)


async def until(what: str, holds: Callable[[], Awaitable[object]]) -> float:
    began = time.monotonic()
    while time.monotonic() - began < PATIENCE:
        with suppress(OSError):
            if await holds():
                return time.monotonic() - began
        await asyncio.sleep(1)
    raise SystemExit(f"{what} had not come after {PATIENCE} s")


async def scrape() -> None:
    while True:
        await asyncio.sleep(SCRAPE_SECONDS)
        await get("/metrics")


async def findings() -> list[str]:
    return [one["finding"]["id"] for one in json.loads(await get("/incidents.json"))["incidents"]]


async def is_healthy() -> bool:
    return '"healthy"' in (await get("/report.json"))[:100]


async def play(world: World, network: Network, server: ApiServer, pid: int) -> list[str]:
    await until("the aggregator", lambda: get("/readyz"))
    tls = ssl.create_default_context(cadata=base64.b64decode(server.stored["netprobe-ca"]["ca.crt"]).decode())
    agents = [Agent(network, node, side) for node in world.nodes for side in NETWORKS]
    tasks = [asyncio.create_task(work) for work in (scrape(), *(agent.run(tls) for agent in agents))]
    began, used = time.monotonic(), cpu_seconds(pid)
    first = await until("a healthy report", is_healthy)
    await asyncio.sleep(HEALTHY_SECONDS)
    network.faults.no_tunnel = {broken := world.nodes[7]}
    shown = await until("a finding", findings)
    cores = (cpu_seconds(pid) - used) / (time.monotonic() - began)
    for agent in agents:
        agent.is_resting = True
    await until("the last receipt", lambda: asyncio.sleep(0, not any(agent.unreceived for agent in agents)))
    if (found := await findings()) != [f"overlay-broken:node/{broken.name}"]:
        raise SystemExit(f"{len(agents)} agents were answered wrongly: {found[:5]}")
    lines = (await get("/metrics")).splitlines()
    counted = sum(float(line.split()[-1]) for line in lines if line.startswith("netprobe_probes_total"))
    sent, cut = sum(agent.results for agent in agents), sum(agent.welcomes - 1 for agent in agents)
    for task in tasks:
        task.cancel()
    costs = f"{cores:.2f} cores", f"{resident_mib(pid):,.0f} MiB"
    return [
        f"{len(agents):,}",
        f"{first:.0f} s",
        f"{shown:.0f} s",
        *costs,
        f"{sent - counted:,.0f} of {sent:,}",
        str(cut),
    ]


async def measure(agents: int, folder: Path) -> list[str]:
    world = World.of_size(agents // len(NETWORKS))
    server = ApiServer(world, network := Network(world))
    own = ("--namespace=netprobe", "--pod=aggregator", "--node=node-0", "--addresses=127.0.0.1")
    async with server.running(folder / "kubeconfig"):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "netprobe", "aggregator", *own),
            env=os.environ | {"KUBECONFIG": str(folder / "kubeconfig")},
        )
        health = subprocess.Popen([sys.executable, "-m", "benchmarks.health_checks"], stdout=subprocess.PIPE)
        try:
            row = await play(world, network, server, process.pid)
        finally:
            health.terminate()
            seconds = health.communicate()[0].split()
            process.terminate()
            await process.wait()
    return [*row, f"{max(map(float, seconds)):.2f} s"]


def main() -> None:
    # Seldom, to spare the cores. Not never: each call that times out leaves its TLS buffers in a cycle.
    gc.set_threshold(100_000, 10, 10)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    asyncio.sslproto.SSLProtocol.max_size = 16 * 1024
    print(f"| {HEADINGS} |\n|{'---|' * 8}")
    for agents in map(int, sys.argv[1:] or SIZES):
        with TemporaryDirectory() as folder:
            print(f"| {' | '.join(asyncio.run(measure(agents, Path(folder))))} |", flush=True)


if __name__ == "__main__":
    main()
