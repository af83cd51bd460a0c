"""Scenarios with policies. Their mesh is `stand_in.py`, not Linkerd, and a firewall rule enforces a NetworkPolicy."""

from dataclasses import replace

from lab.extra import Extra, identity
from lab.faults import Firewall
from lab.policies import Policies
from lab.scenario import DNS, Expect, Scenario

SERVER, ADMIT_WORKER, DENY_INGRESS = Policies("server"), Policies("admit-worker"), Policies("deny-ingress")
MASTER = Extra(["grpc", "8080"], name="master", port=8080, port_name="grpc")
MESHED_MASTER = replace(MASTER, args=["grpc", "8081"], stand_in=["8081", identity("worker")])
WORKERS = Extra(["worker", "-server=master:8080"], name="worker", on="all", stand_in=[], fails=True)
LONE_WORKER = replace(WORKERS, on="peer", stand_in=None)
SHUT_OFF = Firewall("forward", "ip daddr $pod_address drop")
WORKER = "workload/extra/worker"

POLICY_SCENARIOS = [
    Scenario(
        "worker-cut-by-network",
        "workers that the mesh admits crash, as their master's node drops VXLAN",
        [SERVER, ADMIT_WORKER, MESHED_MASTER, Firewall("input", "udp dport 8472 drop"), WORKERS],
        [Expect("overlay-broken", "node/$node", explains=WORKER)],
    ),
    Scenario(
        "worker-denied-by-mesh",
        "the same workers crash, as no Linkerd policy admits them (stand-in proxy)",
        [SERVER, replace(MESHED_MASTER, stand_in=["8081"]), WORKERS],
        [Expect("mesh-denied", f"server/extra/master-grpc {WORKER}", f"denials of {identity('worker')}")],
    ),
    Scenario(
        "worker-not-meshed",
        "a worker has no proxy, and its master admits only an identity (stand-in proxy)",
        [SERVER, ADMIT_WORKER, MESHED_MASTER, LONE_WORKER],
        [Expect("mesh-mtls-required", f"server/extra/master-grpc {WORKER}", "carry none")],
    ),
    Scenario(
        "worker-denied-by-policy",
        "a default-deny NetworkPolicy, enforced here by a rule, keeps a worker from its master",
        [DENY_INGRESS, MASTER, SHUT_OFF, LONE_WORKER],
        [Expect("policy-denied", f"networkpolicy/extra/default-deny {WORKER}", "The same policy denies the agents")],
    ),
    Scenario(
        "policy-not-enforced",
        "the same policy, which nothing enforces",
        [DENY_INGRESS, MASTER, replace(LONE_WORKER, fails=False)],
        [Expect("policy-not-enforced", "networkpolicy/extra/default-deny", "flannel", severity="warning")],
        uses=DNS,
    ),
    Scenario(
        "mesh-stalls",
        "a server that speaks first is behind a proxy that waits for the client (stand-in proxy)",
        [
            Extra(["greeter", "8081"], port=7000, port_name="smtp", stand_in=["8081", "anyone"]),
            Extra(["client", "extra:7000"], name="caller", on="peer"),
        ],
        [Expect("mesh-protocol-stall", "service/extra/extra", "and hung up", "workload/extra/caller")],
        uses=DNS,
    ),
    Scenario(
        "proxy-without-app",
        "a proxy accepts connections, and nothing listens behind it (stand-in proxy)",
        [Extra(["http", "8082"], stand_in=["8081", "anyone"])],
        [Expect("backend-not-listening", "workload/extra/extra", "502", severity="warning")],
    ),
    Scenario(
        "denied-on-purpose",
        "no fault: a NetworkPolicy, enforced here by a rule, hides a pod from everyone",
        [DENY_INGRESS, Extra(), SHUT_OFF],
        [],
    ),
    Scenario(
        "mesh-denies-on-purpose",
        "no fault: the mesh admits a worker, and refuses netprobe's agents (stand-in proxy)",
        [SERVER, ADMIT_WORKER, MESHED_MASTER, replace(LONE_WORKER, stand_in=[], fails=False)],
        [],
    ),
    Scenario(
        "unknown-policy",
        "no finding: a pod times out under an Antrea policy, which may intend that",
        [Policies("antrea"), MASTER, SHUT_OFF],
        [],
        drawn=False,
    ),
]
