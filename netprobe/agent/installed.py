"""Starts an agent that dials the aggregator: in a DaemonSet's pod, or on an edge host."""

import asyncio
import logging
from collections.abc import Collection
from functools import partial
from pathlib import Path

from netprobe.agent import identity
from netprobe.agent.dial import trusting
from netprobe.agent.echo import start_echo, start_host_echo
from netprobe.agent.link import Link
from netprobe.agent.rounds import Outbox, Prober
from netprobe.model.probe import POD_ECHO_PORT


def run_in_pod(folder: str, node: str, host_addresses: str = "") -> None:
    """Run a DaemonSet's agent. Only the host-network agent has `host_addresses`, separated by commas."""
    port = start_host_echo(node, host_addresses.split(",")) if host_addresses else start_echo(node, [""], POD_ECHO_PORT)
    identify = partial(identity.of_pod, Path(folder))
    _run(Link(identify, Prober(()), Outbox(), echo_port=port, on_host=bool(host_addresses)))


def run_on_edge_host(credential: Path, addresses: tuple[str, ...], allowed_sockets: Collection[str]) -> None:
    identify = partial(identity.of_edge_host, credential, addresses)
    trusting(identify().authority)
    _run(Link(identify, Prober(allowed_sockets), Outbox()))


def _run(link: Link) -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    asyncio.run(link.run())
