"""Short-lived pods that record netprobe's own failing probes."""

from collections.abc import Awaitable, Callable

from netprobe.kube.agents.fleet import Fleet
from netprobe.kube.agents.manifests import Run
from netprobe.kube.agents.temporary import Deployment
from netprobe.kube.client.api import Api
from netprobe.model import refs
from netprobe.model.inventory import Node, Untested
from netprobe.model.messages import Packet, Request
from netprobe.model.note import Note, NoteKind
from netprobe.model.snapshot import AgentState, Network

STARTING_SECONDS = 30


async def record(
    api: Api, run: Run, nodes: list[Node], ports: tuple[int, ...], send: Callable[[], Awaitable[None]]
) -> tuple[dict[str, tuple[Packet, ...]], list[Untested]]:
    """What each node saw while `send` ran."""
    deployment = Deployment(api, run)
    fleet = Fleet(api, deployment, nodes)
    found = {}
    try:
        await fleet.start(STARTING_SECONDS, lambda _: None, hosts_only=True)
        ready = [agent.vantage for agent in fleet.agents if agent.state is AgentState.ANSWERED]
        listening = [vantage for vantage in ready if await fleet.ask(vantage, Request(capture=ports))]
        await send()
        for vantage in listening:
            if (reply := await fleet.ask(vantage, Request())) and reply.packets is not None:
                found[vantage.node] = reply.packets
    finally:
        await fleet.close()
        await deployment.remove()
    gaps = []
    for agent in fleet.agents:
        if agent.vantage.network is Network.HOST and agent.vantage.node not in found:
            cause = agent.detail or Note(NoteKind.CAPTURE_OVERRUN)
            gaps.append(Untested(refs.node(agent.vantage.node), Note(NoteKind.NOT_CAPTURED, cause=cause)))
    return found, gaps
