"""Writes the manifests that would end a denial. Each is tried on the judge before it is offered."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec
import yaml

from netprobe.model.flow import Flow, Stage
from netprobe.model.network_policy import Direction
from netprobe.model.policy_fix import FixWriter, Manifest
from netprobe.parsing.fields import Fields
from netprobe.platforms import registry
from netprobe.policy.fixes import network
from netprobe.policy.fixes.side_effects import side_effects
from netprobe.policy.judge import Judge
from netprobe.policy.reading import read_item

# Egress and ingress on two ports, then a mesh's mutual TLS, its route and its authorization.
MOST_STEPS = 8


def write_fix(judge: Judge, flows: Iterable[Flow]) -> str:
    """Write YAML that lets the calls through every layer that denies them. Empty if no manifest can."""
    found: dict[str, Manifest] = {}
    before, flows = judge, list(flows)
    for flow in flows:
        for _ in range(MOST_STEPS):
            if not judge.judge(flow).ruling.denies:
                break
            manifests = _end_first_denial(judge, flow)
            items = [item for manifest in manifests if (item := read_item(Fields(manifest.document)))]
            found |= {item.ref: manifest for item, manifest in zip(items, manifests, strict=True)}
            judge = Judge(replace(judge.inventory, rules=judge.inventory.rules.applying(items)))
        else:
            return ""
    warnings = "".join(f"# {' '.join(line.split())}\n" for line in side_effects(before, judge, flows))
    return warnings + "---\n".join(map(_as_yaml, found.values()))


def _as_yaml(manifest: Manifest) -> str:
    # In a copy no part appears twice, which YAML would write as an alias.
    return f"# {manifest.purpose}\n{yaml.safe_dump(msgspec.to_builtins(manifest.document), sort_keys=False)}"


def _end_first_denial(judge: Judge, flow: Flow) -> list[Manifest]:
    judgement, pod, proxy = judge.judge(flow), flow.server.pod, flow.server.proxy
    writer = FixWriter(judge.inventory, [mesh.label_domain for mesh in registry.MESHES])
    if judgement.stage is not Stage.MESH:
        return network.allow(judge, writer, flow, Direction(judgement.stage), judgement.ruling)
    return registry.mesh(proxy.mesh).admit(writer, flow, pod, proxy, judgement.ruling) if pod and proxy else []
