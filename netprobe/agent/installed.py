"""Starts an agent that dials the aggregator: in a DaemonSet's pod, or on an edge host."""

import asyncio
import logging
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from netprobe.agent import identity
from netprobe.agent.dial import trusting
from netprobe.agent.echo import Echo
from netprobe.agent.link import Link
from netprobe.agent.outbox import Outbox
from netprobe.agent.rounds import Duties
from netprobe.model.snapshot import POD_ECHO_PORT


def run_in_pod(folder: str, node: str, host_addresses: str = "") -> None:
    """`host_addresses` is set, with commas between them, for the host-network agent."""
    port = 0
    # An address that isn't on the host, as behind NAT, leaves the kubelet's port to judge it by.
    with suppress(*([OSError] if host_addresses else [])):
        server = Echo(node, host_addresses.split(",")) if host_addresses else Echo(node, [""], POD_ECHO_PORT)
        threading.Thread(target=server.serve, daemon=True).start()
        port = server.port
    _run(Link(partial(identity.of_pod, Path(folder)), Duties(()), Outbox(), port, bool(host_addresses)))


def run_on_edge_host(credential: Path, addresses: tuple[str, ...], allowed_sockets: Collection[str]) -> None:
    identify = partial(identity.of_edge_host, credential, addresses)
    trusting(identify().authority)
    _run(Link(identify, Duties(allowed_sockets), Outbox()))


def _run(link: Link) -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    asyncio.run(link.run())
