"""The real Linkerd: the evaluator against its proxies, and a denial from its diagnosis to its fix."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from lab import layout
from lab.faults import Site
from lab.inside import inside
from lab.scenarios import ELSEWHERE
from lab.scenarios.linkerd import WITH_LINKERD
from lab.shell import wait_for
from tests import observed
from tests.compatibility import linkerd_policies, requests
from tests.compatibility.conftest import netprobe
from tests.compatibility.staging import apply, idle_pod, namespace, places_of, trimmed

pytestmark = pytest.mark.lab
ROUNDS, SETTLING_SECONDS = 12, 3
# Named and probed; not declared; opaque as Linkerd ships.
PORTS = (8080, 8081, 5432)
MESHED = {"linkerd.io/inject": "enabled"}
SERVERS = {"as-shipped": {}} | {
    name: {"config.linkerd.io/default-inbound-policy": name} for name in linkerd_policies.POLICIES
}
CLIENTS = {"web": ("mesh", "n1", MESHED), "scraper": ("ops", "n2", MESHED), "plain": ("mesh", "n2", {})}
CONTAINER = {
    "ports": [{"name": "api", "containerPort": 8080}],
    "readinessProbe": {"httpGet": {"path": "/healthz", "port": "api"}, "periodSeconds": 2, "failureThreshold": 9999},
}


def test_a_denial_is_seen_from_inside_the_pod_and_its_fix_lets_traffic_flow(cluster):
    lab = cluster(WITH_LINKERD)
    asking = ("why", "ds/worker", "svc/master:8080", "-n", "extra", "--attach")
    with ELSEWHERE["worker-denied-by-mesh@linkerd"].injected(Site(lab, lab.nodes[0])):
        answer = netprobe(lab, *asking)
        [finding] = answer["findings"]
        assert (finding["cause"], finding["basis"]) == ("mesh-denied", "observed")
        assert "unauthorized request on route" in answer["steps"][-1]["detail"]
        lab.kubectl("apply -f -", finding["fix"])
        try:
            lab.kubectl("-n extra rollout restart daemonset worker")
            lab.kubectl("-n extra rollout status daemonset worker --timeout=120s")
            answer = netprobe(lab, *asking)
            assert (answer["findings"], {step["result"] for step in answer["steps"]}) == ([], {"ok"})
            boxes = (
                box for pod in lab.get("-n extra pods -l app=worker") for box in pod["status"]["containerStatuses"]
            )
            assert [box["restartCount"] for box in boxes] == [0] * len(lab.nodes)
        finally:
            lab.kubectl("delete -f -", finding["fix"])


def without_the_rest(pod):
    """Only what is read of each container, and no trust anchor."""
    read = ("name", "args", "ports", "readinessProbe", "livenessProbe", "startupProbe")
    spec = {"serviceAccountName": pod["spec"]["serviceAccountName"]}
    for key in ("initContainers", "containers"):
        spec[key] = [
            {name: box[name] for name in read if name in box}
            | {"env": [one for one in box.get("env", ()) if "value" in one and "CERTIFICATE" not in one["value"]]}
            for box in pod["spec"].get(key, ())
        ]
    return trimmed(pod) | {"spec": spec}


def settings_of(lab):
    [config] = lab.get("-n linkerd configmap linkerd-config")
    values = yaml.safe_load(config["data"]["values"])
    read = {
        "clusterNetworks": values["clusterNetworks"],
        "policyController": {"probeNetworks": values["policyController"]["probeNetworks"]},
        "proxy": {key: values["proxy"][key] for key in ("defaultInboundPolicy", "outboundTransportMode")},
    }
    return values["linkerdVersion"], trimmed(config) | {"data": {"values": yaml.safe_dump(read)}}


def stored(lab, objects):
    """Once every route has its status, which is what the proxies go by."""

    def read():
        return list(map(trimmed, json.loads(apply(lab, objects, "get -o json"))["items"]))

    apply(lab, objects, "create")
    wait_for("the routes' status", lambda: all("status" in one for one in read() if one["kind"].endswith("Route")))
    time.sleep(SETTLING_SECONDS)
    return read()


def replies(client, asked, networks, places):
    def ask(pod, port, *request):
        reply = requests.ask(places[pod]["address"], port, *request)
        said = dict(zip(("speech", "method", "path"), request, strict=True))
        return {"from": client, "to": pod, "port": port, **said, "arrived": requests.MARK in reply, "reply": reply}

    return inside(networks[client], lambda: [ask(*one) for one in asked])


def test_the_evaluator_agrees_with_linkerd(cluster, request):
    lab, dice, trials = cluster(WITH_LINKERD), random.Random(1), []
    objects = [namespace("mesh"), namespace("ops")]
    for name, notes in SERVERS.items():
        objects += idle_pod("mesh", name, "n2", {"app": name, "lab": "matrix"}, CONTAINER, MESHED | notes)
    for name, (home, node, notes) in CLIENTS.items():
        objects += idle_pod(home, name, node, {"lab": "matrix"}, notes=notes)
    with ExitStack() as stack:
        stack.callback(lab.kubectl, "delete namespace mesh ops")
        apply(lab, objects)
        lab.kubectl("wait pods -A -l lab=matrix --for=condition=Initialized --timeout=180s")
        pods = lab.get("pods -A -l lab=matrix")
        places, networks = places_of(lab, pods)
        places["outside"], networks["outside"] = {"address": layout.API_ADDRESS, "node": ""}, lab.network_of(None)
        ports = [(name, port) for name in SERVERS for port in PORTS]
        for name, port in ports:
            inside(networks[name], partial(requests.serve, stack, port))
        lab.wait_until_settled()
        # A proxy asks for a port's policy at its first connection there, which it judges by its default meanwhile.
        replies("plain", [(*place, *linkerd_policies.HTTP[0]) for place in ports], networks, places)
        for number in range(ROUNDS):
            made = {
                (pod, port): linkerd_policies.for_port(dice, f"r{number}-{pod}-{port}", pod, port)
                for pod, port in ports
            }
            objects = [one for things, _ in made.values() for one in things]
            if number % 4 == 3:
                objects += linkerd_policies.authorization(dice, f"r{number}", {"kind": "Namespace", "name": "mesh"})
            asked = [(*place, *one) for place, (_, possible) in made.items() for one in possible]
            things = stored(lab, objects)
            with ThreadPoolExecutor() as pool:
                seen = pool.map(partial(replies, asked=asked, networks=networks, places=places), [*CLIENTS, "outside"])
                trials.append({"objects": things, "calls": [call for calls in seen for call in calls]})
            apply(lab, objects, "delete --wait=false")
    version, config = settings_of(lab)
    results = {
        "version": version,
        "standing": [config, *map(without_the_rest, pods)],
        "places": places,
        "trials": trials,
    }
    if request.config.getoption("--record"):
        observed.save("linkerd", results)
    answers, wrong = observed.compare(results)
    print(answers)
    assert wrong == []
