"""Fetches the installed aggregator's snapshots. Edge hosts report only to it, so a survey asks it what they see."""

from dataclasses import replace
from urllib.parse import quote

from netprobe.errors import NetprobeError
from netprobe.kube.agents.installed import read_named
from netprobe.kube.client.api import Api
from netprobe.kube.client.port_forward import fetch
from netprobe.kube.install import names
from netprobe.kube.install.edge_hosts import read_edge_hosts
from netprobe.model import refs
from netprobe.model.inventory import Inventory, Untested
from netprobe.model.note import Note, NoteKind, error_note
from netprobe.model.secrets import masked
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Network, Snapshot, Vantage
from netprobe.model.target import Chain
from netprobe.report.documents import read_snapshot

# The aggregator diagnoses every few seconds.
OLD_SECONDS = 120
FETCH_SECONDS = 5
NO_HOPS = Snapshot(SNAPSHOT_FORMAT, Inventory())


async def fetch_snapshot(api: Api, namespace: str, patience: float, incident: str | None = None) -> Snapshot:
    path = f"/incidents/{quote(incident, safe='')}/snapshot.json.gz" if incident else "/snapshot.json.gz"
    snapshot = read_snapshot(await fetch(api, namespace, path, patience), "the aggregator's answer")
    age = api.now() - snapshot.inventory.taken
    if not incident and age > OLD_SECONDS and snapshot.watch and not snapshot.watch.stale:
        stale = Note(NoteKind.OLD_SNAPSHOT, value=f"{age:.0f}")
        return replace(snapshot, watch=replace(snapshot.watch, stale=stale))
    return snapshot


async def read_hops(api: Api, namespace: str, declared: tuple[Chain, ...], installed: bool) -> Snapshot:
    """Return what edge hosts see behind gateways, as a snapshot of just chains, agents, observations and gaps."""
    chains = {chain.url: chain for chain in declared}
    try:
        hosts, _ = read_edge_hosts(await read_named(api, namespace, names.EDGE) if installed else {})
        chains = {chain.url: chain for host in hosts.values() for chain in host.chains} | chains
        if not chains:
            return NO_HOPS
        snapshot = await fetch_snapshot(api, namespace, FETCH_SECONDS)
    except NetprobeError as error:
        why = Note(NoteKind.EDGE_HOST_UNHEARD, cause=error_note(error))
        hops = (hop for chain in chains.values() for hop in chain.hops)
        return replace(
            NO_HOPS, chains=tuple(chains.values()), gaps=tuple(Untested(refs.url(hop.url), why) for hop in hops)
        )
    wanted = {(hop.host, masked(hop.url)) for chain in chains.values() for hop in chain.hops}
    hop_hosts = {Vantage(host, Network.EDGE) for host, _ in wanted}
    agents = tuple(agent for agent in snapshot.agents if agent.vantage in hop_hosts)
    observations = []
    for observation in snapshot.observations:
        check = observation.check
        if check.source in hop_hosts and (check.source.node, check.url) in wanted:
            observations.append(observation)
    return replace(NO_HOPS, chains=tuple(chains.values()), agents=agents, observations=tuple(observations))
