"""`--capture`: sends one failing probe of each fault again, while both of its nodes listen."""

import asyncio
import secrets
from dataclasses import replace

from netprobe.diagnose.case import Case
from netprobe.kube.agents.capture import record
from netprobe.kube.agents.fleet import Fleet
from netprobe.kube.agents.manifests import Run
from netprobe.kube.client.api import Api
from netprobe.model.inventory import Untested
from netprobe.model.messages import Order, Request
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import Probe, Protocol
from netprobe.model.snapshot import Capture, Check, Snapshot
from netprobe.plan.captures import worth_capturing
from netprobe.survey.packets import sightings

LIFETIME = 90
# Above the range that Linux picks from, so that no other connection has it.
SOURCE_PORTS = range(61000, 65535)


async def capture(api: Api, fleet: Fleet, snapshot: Snapshot, image: str) -> tuple[list[Capture], list[Untested]]:
    case = Case(snapshot)
    faults = case.localised.searched
    checks = worth_capturing(faults, case.index)
    if not checks:
        return [], [Untested("kind/packets", Note(NoteKind.NOTHING_TO_CAPTURE))] if faults else []
    port = secrets.choice(SOURCE_PORTS)
    probes = {check: Probe(Protocol.TCP, check.probe.host, check.probe.port, source_port=port) for check in checks}
    nodes = [
        case.index.nodes[name]
        for name in sorted({name for check in checks for name in (check.source.node, check.node)})
    ]
    run = Run(secrets.token_hex(4), snapshot.agent_namespace, image, tuple(node.name for node in nodes), LIFETIME)
    failed: list[Check] = []

    async def send(check: Check) -> None:
        reply = await fleet.ask(check.source, Request([Order(probes[check])]))
        if reply and not reply.results[0][0].connected:
            failed.append(check)

    async def send_all() -> None:
        await asyncio.gather(*map(send, checks))

    ports = (port, *{check.probe.port for check in checks})
    packets, gaps = await record(api, replace(run, captures=True), nodes, ports, send_all)
    found = []
    for check in (check for check in checks if check in failed):
        watched = tuple(name for name in (check.source.node, check.node) if name in packets)
        seen = (sighting for name in watched for sighting in sightings(name, packets[name], probes[check]))
        found.append(Capture(check, watched, tuple(seen)))
    return found, gaps
