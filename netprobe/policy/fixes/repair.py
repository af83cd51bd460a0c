"""Applies manifests to the evaluators until the denials go. One denial can hide another."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from netprobe.model.flow import Flow, Ruling, Stage
from netprobe.model.network_policy import Direction
from netprobe.model.policy_fix import FixWriter, Manifest
from netprobe.parsing.fields import Fields
from netprobe.platforms import registry
from netprobe.policy.fixes import network
from netprobe.policy.judge import Judge
from netprobe.policy.reading import read_item

# Several tiers; a mesh's mutual TLS, its route and its authorization, any of which may move the call to another port.
MOST_ROUNDS = 6
Opener = Callable[[Judge, FixWriter, Flow, Direction, Ruling], network.Opening]


class Repair:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        """Of the cluster as it would be with the manifests applied."""
        self.manifests: dict[str, Manifest] = {}
        self._writer = FixWriter(judge.inventory, [mesh.label_domain for mesh in registry.MESHES])

    def open_network(self, flows: Iterable[Flow], opener: Opener) -> bool:
        """Add network policies for all the flows at once, which keeps hundreds of them quick. False if none helps."""
        openings = []
        for flow in flows:
            for stage, ruling in self.judge.judge(flow).of_network().rulings.items():
                if ruling.denies:
                    openings.append(opener(self.judge, self._writer, flow, Direction(stage), ruling))
        manifests = list(network.manifests(self.judge, self._writer, openings))
        self._apply(manifests)
        return bool(manifests)

    def open_mesh(self, flows: Iterable[Flow]) -> None:
        """End each flow's first denial by a mesh. They go one by one, since two fixes may rewrite the same object."""
        for flow in flows:
            judgement, pod, proxy = self.judge.judge(flow), flow.server.pod, flow.server.proxy
            if not judgement.ruling.denies or judgement.stage is not Stage.MESH:
                continue
            if judgement.ruling.by_client and (client := flow.client.pod) and client.proxy:
                self._apply(registry.mesh(client.proxy.mesh).let_out(self._writer, flow, client))
            elif pod and proxy:
                self._apply(registry.mesh(proxy.mesh).admit(self._writer, flow, pod, proxy, judgement.ruling))

    def _apply(self, manifests: list[Manifest]) -> None:
        if not manifests:
            return
        read = [(item, manifest) for manifest in manifests if (item := read_item(Fields(manifest.document)))]
        items = [item for item, _ in read]
        self.manifests |= {item.ref: manifest for item, manifest in read}
        inventory = replace(self.judge.inventory, rules=self.judge.inventory.rules.applying(items))
        self.judge, self._writer.inventory = Judge(inventory), inventory
