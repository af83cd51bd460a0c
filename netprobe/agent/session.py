"""Takes requests on standard input and answers on standard output, one JSON document to a line."""

import asyncio
import json
import sys
import threading
from contextlib import suppress
from dataclasses import asdict

from netprobe.agent.echo import Echo
from netprobe.agent.facts import read_facts
from netprobe.agent.packet_capture import Tap
from netprobe.agent.runner import run_batch
from netprobe.model.messages import Reply, read_request


def run_on_stdio(echo: list[str]) -> None:
    """`echo` is empty in a pod. On a host, it is the agent's name and the addresses to listen at."""
    port = 0
    if echo:
        # An address that isn't on the host, as behind NAT, leaves the kubelet's port to judge it by.
        with suppress(OSError):
            server = Echo(echo[0], echo[1:])
            threading.Thread(target=server.serve, daemon=True).start()
            port = server.port
    tap = None
    for line in sys.stdin:
        request = read_request(json.loads(line))
        facts = read_facts(on_host=bool(echo), about=request.about) if request.facts else None
        packets = tap.finish() if tap else None
        tap = Tap(*request.capture) if request.capture else None
        reply = Reply(asyncio.run(run_batch(request.orders)), facts, port, packets)
        print(json.dumps(asdict(reply), separators=(",", ":")), flush=True)
