"""What edge hosts see behind a gateway. They report only to the aggregator, so a survey has to ask that."""

from dataclasses import dataclass

from netprobe.errors import NetprobeError
from netprobe.kube.agents.installed import read_named
from netprobe.kube.client.api import Api
from netprobe.kube.install import names
from netprobe.kube.install.edge_hosts import read_edge_hosts
from netprobe.model import refs
from netprobe.model.inventory import Untested
from netprobe.model.note import Note, NoteKind, error_note
from netprobe.model.secrets import masked
from netprobe.model.snapshot import Agent, Network, Observation, Vantage
from netprobe.model.target import Chain
from netprobe.survey.latest import fetch_snapshot

FETCH_SECONDS = 5


@dataclass(frozen=True)
class Hops:
    chains: tuple[Chain, ...] = ()
    agents: tuple[Agent, ...] = ()
    observations: tuple[Observation, ...] = ()
    gaps: tuple[Untested, ...] = ()


async def read_hops(api: Api, namespace: str, declared: tuple[Chain, ...], installed: bool) -> Hops:
    chains = {chain.url: chain for chain in declared}
    try:
        hosts, _ = read_edge_hosts(await read_named(api, namespace, names.EDGE) if installed else {})
        chains = {chain.url: chain for host in hosts.values() for chain in host.chains} | chains
        if not chains:
            return Hops()
        snapshot = await fetch_snapshot(api, namespace, FETCH_SECONDS)
    except NetprobeError as error:
        why = Note(NoteKind.EDGE_HOST_UNHEARD, cause=error_note(error))
        hops = (hop for chain in chains.values() for hop in chain.hops)
        return Hops(tuple(chains.values()), gaps=tuple(Untested(refs.url(hop.url), why) for hop in hops))
    wanted = {(hop.host, masked(hop.url)) for chain in chains.values() for hop in chain.hops}
    hop_hosts = {Vantage(host, Network.EDGE) for host, _ in wanted}
    agents = tuple(agent for agent in snapshot.agents if agent.vantage in hop_hosts)
    observations = []
    for observation in snapshot.observations:
        check = observation.check
        if check.source in hop_hosts and (check.source.node, check.url) in wanted:
            observations.append(observation)
    return Hops(tuple(chains.values()), agents, tuple(observations))
