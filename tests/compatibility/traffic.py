"""Six pods in three namespaces, a node and an outside host, and real calls between them all."""

import errno
import selectors
import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, permutations

import pytest

from lab import layout
from lab.inside import inside
from tests.compatibility.staging import apply, idle_pod, namespace, places_of, trimmed

PATIENCE = 0.5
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
    """While a CNI rewrites its rules, a call may go either way."""
    earlier = None
    for _ in range(10):
        found = outcomes(calls, networks, places)
        if (answered := {call for call, how in found.items() if how == "answered"}) == earlier:
            return found
        earlier = answered
    pytest.fail("no two rounds of calls in a row had the same results")


@contextmanager
def staged(lab, host_address, more=(), with_calls_to_host=False):
    """Yields the objects that stand throughout, where each end is, and a function that makes every call."""
    objects = [namespace(name, **labels) for name, labels in NAMESPACES.items()]
    for name, (home, node, labels, api) in PODS.items():
        ports = [{"name": "api", "containerPort": api}, {"name": "stats", "containerPort": 9125, "protocol": "UDP"}]
        objects += idle_pod(home, name, node, labels | {"lab": "matrix"}, {"ports": ports if api else []})
    for node in lab.nodes:
        objects += idle_pod("red", f"marker-{node.name}", node.name, {"app": "marker"})
    lab.route_to_pods()
    apply(lab, objects)
    for thing in more:
        apply(lab, [thing])
    lab.wait_until_settled()
    pods = lab.get("pods -A -l lab=matrix")
    places, networks = places_of(lab, pods)
    places |= {
        "host-n1": {"address": host_address, "node": "n1"},
        "outside": {"address": layout.API_ADDRESS, "node": ""},
    }
    networks |= {"host-n1": lab.network_of("n1"), "outside": lab.network_of(None)}
    on_n1 = [name for name, pod in PODS.items() if pod[1] == "n1"]
    pairs = [*permutations([*PODS, "outside"], 2), *(("host-n1", name) for name in on_n1)]
    pairs += [(name, "host-n1") for name in PODS] if with_calls_to_host else []
    calls = [(*pair, *port) for pair in pairs for port in PORTS]

    def call_all():
        found = steady_outcomes(calls, networks, places)
        keys = ("from", "to", "protocol", "port")
        return [dict(zip(keys, call, strict=True), arrived=how == "answered", reply=how) for call, how in found.items()]

    with ExitStack() as stack:
        for name in places:
            inside(networks[name], partial(listen, stack))
        assert set(outcomes(calls, networks, places).values()) == {"answered"}
        yield [*map(trimmed, [*lab.get(f"namespaces {' '.join(NAMESPACES)}"), *pods]), *more], places, call_all
