"""The real Istio: the evaluator against its proxies, and denials from their diagnosis to their fix."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from lab import binaries, istio
from lab.faults import Site
from lab.inside import inside
from lab.scenarios import ELSEWHERE
from lab.scenarios.istio import WITH_AMBIENT, WITH_SIDECARS
from lab.shell import run
from lab.symptoms import Works
from tests import observed
from tests.compatibility import istio_policies, requests
from tests.compatibility.conftest import netprobe
from tests.compatibility.istio_policies import HOME, PORTS, REQUESTS
from tests.compatibility.staging import apply, idle_pod, namespace, places_of, trimmed

pytestmark = pytest.mark.lab
ROUNDS, SETTLING_SECONDS = 40, 4
SERVERS = [f"server-{letter}" for letter in "abcdef"]
OPTED_OUT = {"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none"}
CLIENTS = {"web": (HOME, "n1", {}), "scraper": ("ops", "n2", {}), "plain": (HOME, "n1", OPTED_OUT)}


def service(name):
    ports = [{"name": protocol, "port": port} for port, protocol in PORTS.items()]
    metadata = {"name": name, "namespace": HOME}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata,
        "spec": {"selector": {"app": name}, "ports": ports},
    }


def without_the_rest(pod):
    """Only what is read of each container."""
    spec = {"serviceAccountName": pod["spec"]["serviceAccountName"]}
    for key in ("initContainers", "containers"):
        spec[key] = [{name: box[name] for name in ("name", "args") if name in box} for box in pod["spec"].get(key, ())]
    return trimmed(pod) | {"spec": spec}


def replies(client, networks, addresses):
    """Through each Service, and to the first server's own address too."""

    def ask(server, address, port, *request):
        reply = requests.ask(address, port, *request)
        said = dict(zip(("speech", "method", "path"), request, strict=True))
        way = {"service": f"service/{HOME}/{server}"} if address == addresses[server] else {"is_direct": True}
        return {
            "from": client,
            "to": server,
            "port": port,
            **said,
            **way,
            "arrived": requests.MARK in reply,
            "reply": reply,
        }

    ends = [*((server, addresses[server]) for server in SERVERS), (SERVERS[0], addresses["direct"])]
    asked = [(*end, port, *request) for end in ends for port in PORTS for request in REQUESTS[port]]
    return inside(networks[client], lambda: [ask(*one) for one in asked])


def steady_replies(networks, addresses):
    """istiod pushes to each proxy in its own time."""
    earlier = None
    for _ in range(10):
        with ThreadPoolExecutor() as pool:
            seen = [
                call
                for calls in pool.map(partial(replies, networks=networks, addresses=addresses), CLIENTS)
                for call in calls
            ]
        if (arrived := [call["arrived"] for call in seen]) == earlier:
            return seen
        earlier = arrived
        time.sleep(1)
    pytest.fail("no two rounds of calls in a row had the same results")


def agrees(lab, request):
    mode, dice, trials = lab.shape.istio, random.Random(1), []
    objects = [namespace(name, **istio.NAMESPACE_LABELS[mode]) for name in (HOME, "ops")]
    for name in SERVERS:
        objects += [*idle_pod(HOME, name, "n2", {"app": name, "lab": "matrix"}), service(name)]
    for name, (home, node, labels) in CLIENTS.items():
        objects += idle_pod(home, name, node, labels | {"lab": "matrix"})
    with ExitStack() as stack:
        stack.callback(lab.kubectl, f"delete namespace {HOME} ops")
        apply(lab, objects)
        lab.kubectl("wait pods -A -l lab=matrix --for=condition=Ready --timeout=240s")
        pods = lab.get("pods -A -l lab=matrix")
        places, networks = places_of(lab, pods)
        for name in SERVERS:
            for port in PORTS:
                inside(networks[name], partial(requests.serve, stack, port))
        addresses = {each["metadata"]["name"]: each["spec"]["clusterIP"] for each in lab.get(f"-n {HOME} services")}
        addresses["direct"] = places[SERVERS[0]]["address"]
        time.sleep(SETTLING_SECONDS)
        assert all(call["arrived"] for call in steady_replies(networks, addresses))
        ranges = [places["web"]["address"], *(lab.pod_range(lab.node(name)) for name in ("n1", "n2")), "192.0.2.0/24"]
        for number in range(ROUNDS):
            made = istio_policies.configuration(dice, number, SERVERS, ranges)
            apply(lab, made, "create")
            things = list(map(trimmed, json.loads(apply(lab, made, "get -o json"))["items"]))
            try:
                time.sleep(SETTLING_SECONDS)
                trials.append({"objects": things, "calls": steady_replies(networks, addresses)})
            finally:
                apply(lab, made, "delete --wait=false")
    version = run([binaries.program("istioctl"), "version", "--remote=false", "--short"]).split()[-1]
    results = {"version": version, "standing": list(map(without_the_rest, pods)), "places": places, "trials": trials}
    if request.config.getoption("--record"):
        observed.save(f"istio-{mode}", results)
    answers, wrong = observed.compare(results)
    print(answers)
    assert wrong == []


def is_mended_by_its_fix(lab, scenario):
    site = Site(lab, lab.nodes[0])
    with ELSEWHERE[scenario].injected(site):
        [finding] = [
            each for each in netprobe(lab, "map", "--out", lab.state / "out")["findings"] if each["severity"] == "error"
        ]
        lab.kubectl("apply -f -", finding["fix"])
        try:
            Works("client").apply(site)
        finally:
            lab.kubectl("delete -f -", finding["fix"])
    return finding["basis"] == "observed"


def test_the_evaluator_agrees_with_ztunnel(cluster, request):
    agrees(cluster(WITH_AMBIENT), request)


def test_the_fix_opens_the_port_of_ztunnel(cluster):
    assert is_mended_by_its_fix(cluster(WITH_AMBIENT), "policy-lacks-hbone-port@istio-ambient")


def test_the_evaluator_agrees_with_the_sidecars(cluster, request):
    agrees(cluster(WITH_SIDECARS), request)


def test_the_fix_registers_an_outside_host(cluster):
    assert is_mended_by_its_fix(cluster(WITH_SIDECARS), "outside-host-unregistered@istio-sidecars")


@pytest.mark.parametrize("flags", [(), ("--attach",)])
def test_a_sidecars_call_to_a_strict_server_is_no_fault(cluster, flags):
    lab = cluster(WITH_SIDECARS)
    with ELSEWHERE["locked-down@istio-sidecars"].injected(Site(lab, lab.nodes[0])):
        answer = netprobe(lab, "why", "deploy/client", "svc/orders", "-n", "apps", *flags)
    assert [step for step in answer["steps"] if step["result"] == "failed"] == answer["findings"] == []
