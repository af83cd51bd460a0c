"""Where a survey's agents run, and with what settings."""

import secrets

from netprobe.errors import BadUsage, NetprobeError
from netprobe.kube.agents import manifests
from netprobe.kube.client.api import Api, Refusal
from netprobe.model.inventory import Node
from netprobe.parsing import objects
from netprobe.survey.options import Options

# How long a killed run's objects outlive its timeout.
EXPIRY_MARGIN = 15


def new_run(options: Options, nodes: list[Node]) -> manifests.Run:
    expected = [expectation.target.name for expectation in options.gate.expectations]
    return manifests.Run(
        id=secrets.token_hex(4),
        namespace=options.agent_namespace,
        image=options.image,
        nodes=tuple(node.name for node in nodes),
        lifetime=int(options.timeout) + EXPIRY_MARGIN,
        pings=any(url.lower().startswith("icmp:") for url in (*options.targets, *expected)),
        reads_sockets=options.sockets,
    )


async def nodes_matching(api: Api, selector: str) -> set[str]:
    fix = "See the labels with: kubectl get nodes --show-labels"
    try:
        found = await api.list_all("/api/v1/nodes", objects.Object, labelSelector=selector)
    except Refusal as refusal:
        raise BadUsage(f"--node-selector is malformed: {selector!r} is no label selector", fix) from refusal
    if not found:
        raise NetprobeError(f"--node-selector {selector!r} matches no node", fix)
    return {node.metadata.name for node in found}
