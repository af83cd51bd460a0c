"""`netprobe edge`: the credentials of hosts outside the cluster."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit
from netprobe.errors import NetprobeError
from netprobe.model.target import Chain, chains_of
from netprobe.model.url import parse_url
from netprobe.report.files import write_file
from netprobe.report.text import printable

if TYPE_CHECKING:
    from netprobe.kube.install.edge_hosts import EdgeHostStore

T = TypeVar("T")


@click.group()
def edge() -> None:
    """Let hosts outside the cluster report to the aggregator."""


@edge.command()
@click.argument("name", callback=options.host_name)
@click.option(
    "--target",
    "targets",
    metavar="URL",
    multiple=True,
    callback=options.urls,
    help="A URL for this host to probe. Repeatable.",
)
@options.config
@options.aggregator_addresses
@click.option("--out", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Default: NAME.json.")
@click.option("--replace", is_flag=True, help="Revoke the host's current credential, if it has one.")
@options.cluster
@options.agent_namespace
def add(
    name: str,
    targets: tuple[str, ...],
    config: Path | None,
    addresses: tuple[str, ...],
    out: Path | None,
    replace: bool,
    **where: Any,
) -> Exit:
    """Issue a credential that is valid for the edge host NAME and no other."""
    file = out or Path(f"{name}.json")
    urls, chains = _host_targets(name, targets, config)
    if file.exists() and not replace:
        raise NetprobeError(f"{file} exists", "Choose another file with --out, or pass --replace")

    async def issue(store: EdgeHostStore) -> None:
        if name in await store.entries() and not replace:
            raise NetprobeError(f"{name} has a credential already", "Pass --replace to revoke it and issue another")
        host, credential = await store.draft(name, urls, addresses, chains)
        # The working credential, on disk and in the cluster, stays until the new one is both written and stored.
        draft = file.with_name(f".{file.name}.new-{os.getpid()}")
        write_file(draft, credential, 0o600)
        try:
            await store.save(name, host)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)

    _with_store(issue, **where)
    emit(f"Wrote {printable(str(file))}. Copy it to {name}, and run there: netprobe agent --credential FILE\n")
    return Exit.HEALTHY


@edge.command("targets")
@click.argument("name", callback=options.host_name)
@click.argument("urls", metavar="[URL]...", nargs=-1)
@options.config
@options.cluster
@options.agent_namespace
def set_targets(name: str, urls: tuple[str, ...], config: Path | None, **where: Any) -> Exit:
    """Replace what the edge host NAME probes. Its credential stays."""
    urls, chains = _host_targets(name, urls, config)

    async def change(store: EdgeHostStore) -> None:
        from netprobe.kube.install.edge_hosts import EdgeHost, read_edge_hosts

        hosts, _ = read_edge_hosts(await store.entries())
        if name not in hosts:
            raise _unknown(name)
        await store.save(name, EdgeHost(hosts[name].sha256, urls, chains))

    _with_store(change, **where)
    return Exit.HEALTHY


@edge.command()
@click.argument("name", callback=options.host_name)
@options.cluster
@options.agent_namespace
def revoke(name: str, **where: Any) -> Exit:
    """Revoke the credential of the edge host NAME, and end its connection."""

    async def remove(store: EdgeHostStore) -> None:
        if name not in await store.entries():
            raise _unknown(name)
        await store.save(name, None)

    _with_store(remove, **where)
    emit(f"Revoked {name}.\n")
    return Exit.HEALTHY


@edge.command("list")
@options.cluster
@options.agent_namespace
def list_hosts(**where: Any) -> Exit:
    """List the edge hosts that have a credential, with their targets."""
    from netprobe.kube.install.edge_hosts import read_edge_hosts

    hosts, damaged = read_edge_hosts(_with_store(lambda store: store.entries(), **where))
    rows = {name: " ".join(host.targets) for name, host in hosts.items()} | damaged
    emit("".join(printable(f"{name}  {text}".strip()) + "\n" for name, text in sorted(rows.items())))
    return Exit.HEALTHY


def _host_targets(name: str, urls: tuple[str, ...], config: Path | None) -> tuple[tuple[str, ...], tuple[Chain, ...]]:
    """Return the host's targets, which are `urls` and its hops in `config`, and the chains that those hops are in."""
    from netprobe.cli.config import read_config
    from netprobe.config.document import HELP

    for url in urls:
        parse_url(url)
    declared = chains_of(read_config(config, with_secrets=False).targets) if config else ()
    chains = tuple(chain for chain in declared if any(hop.host == name for hop in chain.hops))
    if config and not chains:
        raise NetprobeError(f"no target in {config} has a hop behind it with `edge: {name}`", HELP)
    hops = (hop.url for chain in chains for hop in chain.hops if hop.host == name)
    return tuple(dict.fromkeys((*urls, *hops))), chains


def _unknown(name: str) -> NetprobeError:
    return NetprobeError(f"there is no edge host {name}", "List them with: netprobe edge list")


def _with_store(
    work: Callable[[EdgeHostStore], Awaitable[T]], kubeconfig: str | None, context: str | None, agent_namespace: str
) -> T:
    from netprobe.cli.cluster import Cluster
    from netprobe.kube.install.edge_hosts import EdgeHostStore

    return Cluster(kubeconfig, context).run(lambda api: work(EdgeHostStore(api, agent_namespace)))
