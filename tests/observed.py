"""What a real CNI or mesh did with each call under generated policies, and what the evaluators say that it does."""

import gzip
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from netprobe.kube.inventory.from_manifests import Manifests
from netprobe.model.flow import Answer, AppProtocol, Flow, FlowEnd, Ruling
from netprobe.model.inventory import Platform
from netprobe.policy.judge import Judge

FOLDER = Path(__file__).parent / "observations"


def save(name, observed):
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(observed).encode(), mtime=0))


def load(name):
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def as_it_fares(judge, flow):
    """A call that its client's proxy is sure to send amiss fails as a denied one does."""
    if proxy := flow.client.proxy:
        for misroute in judge.engine_of(proxy).misroutes(flow, flow.client.pod, proxy):
            return Ruling(Answer.DENY, misroute.why)
    return judge.judge(flow).ruling


def compare(observed, cni=""):
    """How often each answer was given, and each call that went against its answer."""
    answers, wrong = Counter(), []
    for number, trial in enumerate(observed["trials"]):
        manifests = Manifests()
        manifests.add("observed.json", json.dumps(observed["standing"] + trial["objects"]))
        inventory, places = manifests.inventory(), observed["places"]
        pods = tuple(
            replace(pod, addresses=(places[pod.name]["address"],), node=places[pod.name]["node"])
            for pod in inventory.pods
        )
        parties = {name: FlowEnd(None, (one["address"],), one["node"]) for name, one in places.items()}
        parties |= {pod.name: FlowEnd.of(pod) for pod in pods}
        judge = Judge(replace(inventory, pods=pods, platform=Platform(cni=cni)))
        for seen in trial["calls"]:
            ends = parties[seen["from"]], parties[seen["to"]]
            request = AppProtocol(seen.get("speech", "unknown")), seen.get("method", ""), seen.get("path", "")
            way = {key: seen[key] for key in ("service", "is_direct") if key in seen}
            flow = Flow(*ends, seen["port"], seen.get("protocol", "TCP"), *request, **way)
            ruling = as_it_fares(judge, flow)
            answers[str(ruling.answer)] += 1
            if ruling.answer == ("deny" if seen["arrived"] else "allow"):
                wrong.append((number, seen, ruling.why))
    return answers, wrong
