"""The NetworkPolicy evaluator, against real traffic under kube-router."""

import errno
import random
import selectors
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from functools import partial
from itertools import cycle, permutations

import pytest

from lab import binaries, layout
from lab.inside import inside
from lab.settings import Shape
from lab.shell import run, wait_for
from tests import observed
from tests.compatibility.staging import apply, idle_pod, namespace, places_of, trimmed

pytestmark = pytest.mark.lab
SETS, PATIENCE = 200, 0.5
NAMESPACES = {"red": {"team": "a"}, "green": {"team": "a", "env": "prod"}, "blue": {"team": "b", "env": "prod"}}
# Each has its namespace, its node, its labels, and the number of its port `api`.
PODS = {
    "red-web": ("red", "n1", {"app": "web", "tier": "front"}, 8080),
    "red-db": ("red", "n2", {"app": "db"}, 8081),
    "red-job": ("red", "n1", {}, None),
    "green-web": ("green", "n2", {"app": "web"}, 8081),
    "green-db": ("green", "n1", {"app": "db", "tier": "back"}, 8080),
    "blue-web": ("blue", "n2", {"app": "web", "tier": "back"}, 8080),
}
PORTS = [("TCP", 8080), ("TCP", 8081), ("TCP", 9000), ("UDP", 8080), ("UDP", 9125)]
# Above the servers' ports, and below those that the kernel hands out.
FRESH_PORTS = cycle(range(10_000, 32_768))
OUTSIDE = {"host-n1": ("10.244.1.1", "n1"), "outside": (layout.API_ADDRESS, "")}


def selector(dice, values):
    key = dice.choice(list(values))
    expression = {"key": key, "operator": (operator := dice.choice(["In", "NotIn", "Exists", "DoesNotExist"]))}
    expression |= {"values": dice.sample(values[key], dice.randint(1, 2))} if "In" in operator else {}
    labels = {name: dice.choice(values[name]) for name in dice.sample(list(values), dice.choice([1, 1, 2]))}
    both = {"matchLabels": labels, "matchExpressions": [expression]}
    return dice.choices([{}, {"matchLabels": labels}, {"matchExpressions": [expression]}, both], [3, 4, 3, 1])[0]


def of_pods(dice):
    return selector(dice, {"app": ["web", "db"], "tier": ["front", "back"]})


def peer(dice):
    pods = {"podSelector": of_pods(dice)}
    homes = {
        "namespaceSelector": selector(
            dice, {"team": ["a", "b"], "env": ["prod", "dev"], "kubernetes.io/metadata.name": [*NAMESPACES]}
        )
    }
    blocks = [
        {"cidr": "10.77.0.0/24"},
        {"cidr": "10.77.0.0/24", "except": ["10.77.0.0/30"]},
        {"cidr": "0.0.0.0/0", "except": [layout.POD_RANGE]},
        {"cidr": "10.244.2.0/24"},
        {"cidr": "0.0.0.0/0"},
    ]
    return dice.choice([pods, homes, pods | homes, {"ipBlock": dice.choice(blocks)}])


def rule(dice, side):
    ports = [
        {"port": 8080},
        {"port": 8081, "protocol": "TCP"},
        {"port": 8080, "protocol": "UDP"},
        {"port": "api"},
        {"port": "stats", "protocol": "UDP"},
        {"port": "stats"},
        {"port": 8081, "endPort": 9000},
        {"protocol": "UDP"},
    ]
    parts = {
        side: [peer(dice) for _ in range(dice.choice([0, 1, 1, 2]))],
        "ports": dice.sample(ports, dice.choice([0, 1, 1, 2])),
    }
    return {key: value for key, value in parts.items() if value or dice.random() < 0.3}


def policy(dice, name):
    spec = {"podSelector": of_pods(dice)}
    for direction, side in dice.sample([("ingress", "from"), ("egress", "to")], dice.choice([1, 1, 2])):
        spec[direction] = [rule(dice, side) for _ in range(dice.choice([0, 1, 1, 2]))]
    if dice.random() < 0.6:
        spec["policyTypes"] = dice.choice([["Ingress"], ["Egress"], ["Ingress", "Egress"]])
    return wrapped(dice.choice(["red", "red", "green", "blue"]), name, spec)


def wrapped(home, name, spec):
    metadata = {"name": name, "namespace": home}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}


def listen(stack):
    """Nothing is accepted but to be closed, and each datagram is sent back."""
    ready = stack.enter_context(selectors.DefaultSelector())
    for protocol, port in PORTS:
        one = socket.create_server(("", port)) if protocol == "TCP" else socket.socket(type=socket.SOCK_DGRAM)
        if protocol == "UDP":
            one.bind(("", port))
        ready.register(stack.enter_context(one), selectors.EVENT_READ, protocol)
    ending = threading.Event()

    def serve():
        while not ending.is_set():
            for key, _ in ready.select(0.5):
                key.fileobj.accept()[0].close() if key.data == "TCP" else key.fileobj.sendto(*key.fileobj.recvfrom(99))

    (thread := threading.Thread(target=serve)).start()
    stack.callback(thread.join)
    stack.callback(ending.set)


def dial(address, protocol, port):
    one = socket.socket(type=socket.SOCK_STREAM if protocol == "TCP" else socket.SOCK_DGRAM)
    one.setblocking(False)
    if protocol == "UDP":
        # A port that soon came round again would pass as the flow that an earlier set allowed.
        one.bind(("", next(FRESH_PORTS)))
    if one.connect_ex((address, port)) == 0 and protocol == "UDP":
        one.send(b"hello")
    return one


def outcomes(calls, networks, places):
    """All at once. Whatever has no answer in time is silent: the kernel sends only so many rejections a second."""
    found = dict.fromkeys(calls, "silent")
    with ExitStack() as stack:
        ready = stack.enter_context(selectors.DefaultSelector())
        for client in {call[0] for call in calls}:
            own = [call for call in calls if call[0] == client]
            opened = inside(
                networks[client], lambda own=own: [dial(places[to]["address"], *how) for _, to, *how in own]
            )
            for call, one in zip(own, opened, strict=True):
                ready.register(
                    stack.enter_context(one), selectors.EVENT_WRITE if call[2] == "TCP" else selectors.EVENT_READ, call
                )
        deadline = time.monotonic() + PATIENCE
        while ready.get_map() and (events := ready.select(max(deadline - time.monotonic(), 0))):
            for key, _ in events:
                error = key.fileobj.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                found[key.data] = errno.errorcode[error] if error else "answered"
                ready.unregister(key.fileobj)
    return found


def steady_outcomes(calls, networks, places):
    """Whenever kube-router rewrites its rules, pods that give one name to two ports may swap them for a moment."""
    earlier = None
    for _ in range(10):
        found = outcomes(calls, networks, places)
        if (answered := {call for call, how in found.items() if how == "answered"}) == earlier:
            return found
        earlier = answered
    pytest.fail("no two rounds of calls in a row had the same results")


def enforce(lab, number, policies, earlier):
    """A last policy, of pods that no call involves, shows when a node has taken in all that came before it."""
    if earlier:
        apply(lab, earlier, "delete --wait=false")
    marker = wrapped(
        "red", f"marker-{number}-last", {"podSelector": {"matchLabels": {"app": "marker"}}, "ingress": [{}]}
    )
    apply(lab, [*policies, marker], "create")
    for node in lab.nodes:
        rules = partial(run, ["nsenter", f"--net={lab.network_of(node)}", "iptables-save", "-t", "filter"])
        wait_for("kube-router", lambda rules=rules: f"marker-{number}-last" in rules(), 60)
    return [*policies, marker]


def test_the_evaluator_agrees_with_kube_router(cluster, request):
    lab, dice = cluster(Shape(nodes=2, cni="kube-router")), random.Random(1)
    objects = [namespace(name, **labels) for name, labels in NAMESPACES.items()]
    for name, (home, node, labels, api) in PODS.items():
        ports = [{"name": "api", "containerPort": api}, {"name": "stats", "containerPort": 9125, "protocol": "UDP"}]
        objects += idle_pod(home, name, node, labels | {"lab": "matrix"}, {"ports": ports if api else []})
    for node in lab.nodes:
        objects += idle_pod("red", f"marker-{node.name}", node.name, {"app": "marker"})
    lab.route_to_pods()
    apply(lab, objects)
    lab.wait_until_settled()
    pods = lab.get("pods -A -l lab=matrix")
    places, networks = places_of(lab, pods)
    places |= {name: {"address": address, "node": node} for name, (address, node) in OUTSIDE.items()}
    networks |= {"host-n1": lab.network_of("n1"), "outside": lab.network_of(None)}
    pairs = [*permutations([*PODS, "outside"], 2), *(("host-n1", name) for name, pod in PODS.items() if pod[1] == "n1")]
    calls, trials, standing = [(*pair, *port) for pair in pairs for port in PORTS], [], []
    with ExitStack() as stack:
        for name in (*PODS, "outside"):
            inside(networks[name], partial(listen, stack))
        assert set(outcomes(calls, networks, places).values()) == {"answered"}
        for number in range(SETS):
            policies = [policy(dice, f"p{number}-{at}") for at in range(dice.randint(1, 4))]
            standing = enforce(lab, number, policies, standing)
            found = steady_outcomes(calls, networks, places)
            keys = ("from", "to", "protocol", "port")
            seen = [
                dict(zip(keys, call, strict=True), arrived=how == "answered", reply=how) for call, how in found.items()
            ]
            trials.append({"objects": policies, "calls": seen})
    said = subprocess.run([binaries.program("kube-router"), "--version"], capture_output=True, text=True, check=True)
    version = said.stderr.partition("version ")[2].partition(",")[0]
    things = list(map(trimmed, [*lab.get(f"namespaces {' '.join(NAMESPACES)}"), *pods]))
    results = {"version": version, "standing": things, "places": places, "trials": trials}
    if request.config.getoption("--record"):
        observed.save("kube-router", results)
    answers, wrong = observed.compare(results, "kube-router")
    print(answers)
    assert wrong == []
