"""The packed agent, with no root and no capability, on a node with several pods."""

import json
import re
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.pod_processes import PEER_ADDRESS
from netprobe.agent.sockets.node import SURVEY_PACE, WatchedNode
from netprobe.agent.sockets.processes import pod_uid_in
from netprobe.model.messages import Request
from netprobe.model.probe import POD_ECHO_PORT
from netprobe.model.sockets import MAX_ENTRIES, UdpFlow

UID, OUTER = "0a1b2c3d-1111-2222-3333-444455556666", "ffffffff-1111-2222-3333-444455556666"
SYSTEMD = UID.replace("-", "_")
DROPPED = "10.96.0.9"
AUDITED_AGENT = """
import json, runpy, sys
opened = set()
sys.addaudithook(lambda event, details: event == "open" and opened.add(str(details[0])))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
print(json.dumps(list(opened)))
"""


@pytest.mark.parametrize(
    ("cgroups", "uid"),
    [
        (f"0::/kubepods/burstable/pod{UID}/{'a' * 64}", UID),
        (f"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{SYSTEMD}.slice/crio-a.scope", UID),
        (f"0::/../../kubepods-besteffort-pod{SYSTEMD}.slice/cri-containerd-a.scope", UID),
        (f"12:rdma:/\n4:memory:/kubepods/pod{UID}/a\n0::/system.slice/containerd.service", UID),
        (f"4:memory:/kubepods/pod{OUTER}/a/kubepods/pod{UID}/b\n0::/kubepods/pod{OUTER}/a", UID),
        (f"0::/kubepods/burstable/pod{'b' * 32}/a", "b" * 32),
        ("0::/system.slice/kubelet.service", ""),
        (f"0::/machine.slice/libpod-{'a' * 64}.scope", ""),
        ("", ""),
    ],
)
def test_a_pods_uid_is_found_in_each_spelling(cgroups, uid):
    assert pod_uid_in(cgroups.encode()) == uid


def test_it_reads_each_pod_with_a_network_of_its_own_and_follows_their_coming_and_going(node):
    first, on_host, pod_agent = node.pod(), node.pod(host_network=True), node.pod()
    first.run("web = listen(80); call(web)")
    on_host.run("web = listen(80)")
    pod_agent.run(f"kept += listen({POD_ECHO_PORT}), socket.socket(type=socket.SOCK_DGRAM)")
    pod_agent.run(f"kept[1].bind(('', {POD_ECHO_PORT}))")
    session = node.session()
    assert session.ask(Request()).sockets is None
    reading = session.read()
    assert (list(reading.pods), reading.sees_pods) == ([first.uid], True)
    assert [(peer.address, peer.completed) for peer in reading.pods[first.uid].outbound] == [(PEER_ADDRESS, 1)]
    second = node.pod()
    first.stop()
    session.read(until=lambda reading: list(reading.pods) == [second.uid])


def test_of_other_processes_it_opens_no_command_line_environment_or_file(node):
    pod = node.pod()
    pod.run(f"web = listen(80); call(web); client = dial({DROPPED!r}, 80)")
    session = node.session(options=["-c", AUDITED_AGENT])
    session.read(until=lambda reading: any(peer.failed for peer in reading.pods[pod.uid].outbound))
    session.process.stdin.close()
    opened = " ".join(json.loads(session.process.stdout.readline()))
    assert set(re.findall(r"/proc/\d+/(\w+)", opened)) == {"cgroup", "stat", "net"}


def test_without_host_pid_it_says_that_it_sees_no_pods(node):
    node.pod()
    reading = node.session(before=["unshare", "--pid", "--mount-proc", "--kill-child"]).read()
    assert (reading.pods, reading.sees_pods) == ({}, False)


@pytest.mark.parametrize("timeout", [0.7, 1.5])
def test_it_catches_a_client_that_gives_up_quickly_and_clears_its_healthy_neighbour(node, timeout):
    failing, healthy = node.pod(), node.pod()
    session = node.session()
    session.ask(Request(watch_sockets=True))
    healthy.run("web = listen(80); repeat(lambda: call(web), 0.05)")
    failing.run(f"repeat(lambda: (dial({DROPPED!r}, 80), time.sleep({timeout}))[0].close(), 0.5)")
    pods = session.read(
        until=lambda reading: any(len(peer.failed) > 1 for peer in reading.pods[failing.uid].outbound)
    ).pods
    assert [(peer.address, peer.worked) for peer in pods[failing.uid].outbound] == [(DROPPED, ())]
    assert [(peer.failed, bool(peer.worked)) for peer in pods[healthy.uid].outbound] == [((), True)]


def test_with_little_cpu_to_spend_a_pod_whose_connect_was_refused_is_read_before_its_busy_neighbours(node):
    pods = [node.pod() for _ in range(4)]
    refused = pods[-1]
    # The budget is spent by one reading.
    watched = WatchedNode(replace(SURVEY_PACE, poll_interval=0, discovery_budget=1e-9), node.proc)
    watched.step()
    for pod in pods:
        pod.run("web = listen(80); call(web)")
    refused.run(f"dial({PEER_ADDRESS!r}, 81)")
    time.sleep(0.5)
    watched.step()
    assert [uid for uid, sockets in watched.describe().pods.items() if sockets.listeners] == [refused.uid]


def test_a_reading_of_many_busy_pods_is_cut_to_fit_a_message(node):
    pods = [node.pod() for _ in range(22)]
    for pod in pods:
        pod.run("ports = [listen(port) for port in range(100, 164)]; [call(port) for port in ports]")
        pod.run("kept += [connect(port) for port in ports]")
    reading = node.session().read()
    assert MAX_ENTRIES / 4 < sum(pod.entries for pod in reading.pods.values()) <= MAX_ENTRIES
    assert [pod.is_cut_short for pod in reading.pods.values()] == [True] * len(pods)


@pytest.mark.skipif(not Path("/proc/net/nf_conntrack").exists(), reason="this kernel doesn't list its connections")
def test_a_udp_flow_is_live_only_while_its_client_sends(node):
    rules = "table ip nat { chain out { type nat hook output priority 0; ip daddr 10.96.0.10 dnat to 10.1.0.9; }; }"
    subprocess.run([*node.enter, "nft", rules], check=True)
    host = node.pod(host_network=True)
    host.ip(
        "address add 10.1.0.2/32 dev lo",
        "address add 11.0.0.1/32 dev lo",
        "route add local 10.0.0.0/8 dev lo src 10.1.0.2",
    )
    host.run("live, quiet, user, server = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(4))")
    host.run("live.bind(('10.1.0.2', 0)); quiet.bind(('10.1.0.2', 0)); user.bind(('11.0.0.1', 0))")
    host.run("server.bind(('10.1.0.9', 53)); quiet.sendto(b'', ('10.96.0.10', 53)); server.sendto(*server.recvfrom(1))")
    host.run("repeat(lambda: [client.sendto(b'', ('10.96.0.10', 8125)) for client in (live, user)], 0.5)")
    session = node.session()
    session.read(until=lambda reading: any(flow.is_live for flow in reading.udp_flows))
    time.sleep(2)
    assert session.read().udp_flows == (
        UdpFlow("10.1.0.2", "10.96.0.10", 8125, "10.1.0.9", is_live=True),
        UdpFlow("10.1.0.2", "10.96.0.10", 53, "10.1.0.9", is_answered=True),
    )
    assert node.session(groups="--clear-groups").read().udp_flows == ()


@pytest.mark.parametrize(
    ("bridge", "setting", "is_off"),
    [
        ("cni0", "link set veth1 type bridge_slave hairpin off", True),
        ("cni0", "link set veth1 type bridge_slave hairpin on", False),
        ("cni0", "link set cni0 promisc on", False),
        ("docker0", "link set veth1 type bridge_slave hairpin off", False),
    ],
)
def test_hairpin_is_off_only_on_a_bridge_of_pods_that_is_not_promiscuous(node, bridge, setting, is_off):
    host = node.pod(host_network=True)
    host.ip(f"link add {bridge} type bridge", f"link add veth1 master {bridge} type veth peer name eth0", setting)
    subprocess.run([*node.enter, "mount", "-t", "sysfs", "sysfs", "/sys"], check=True)
    assert node.session().ask(Request(facts=True)).facts.hairpin_off == is_off
