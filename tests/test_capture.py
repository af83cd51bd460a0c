"""Packet evidence. Geneve and IPIP packets are built here, since the lab's kernel has neither."""

import os
import socket
from dataclasses import replace

import pytest
from scapy.contrib.geneve import GENEVE
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.layers.vxlan import VXLAN
from scapy.utils import rdpcap

from netprobe.agent.packet_capture import PacketCapture
from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.messages import Packet
from netprobe.model.probe import Probe, Protocol
from netprobe.report.documents import load_snapshot
from netprobe.survey.captures import sightings
from tests import recorded
from tests.running import netprobe

PROBE = Probe(Protocol.TCP, "192.0.2.2", 80, source_port=61001)
SYN = IP(src="192.0.2.1", dst="192.0.2.2") / TCP(sport=61001, dport=80, flags="S")
ANSWER = IP(src="192.0.2.2", dst="192.0.2.1") / TCP(sport=80, dport=61001, flags="SA")
OUTER, FRAME = IP(src="198.51.100.1", dst="198.51.100.2"), Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def decoded(packet):
    return [(one.tunnel, one.reply) for one in sightings("n", [Packet("eth0", True, 0, bytes(packet).hex())], PROBE)]


@pytest.mark.parametrize(
    ("wrapper", "tunnel"),
    [
        (OUTER / UDP(sport=5000, dport=8472) / VXLAN(flags=8) / FRAME, "VXLAN"),
        (OUTER / UDP(sport=5000, dport=4789) / VXLAN(flags=8) / FRAME, "VXLAN"),
        (OUTER / UDP(sport=5000, dport=9999) / VXLAN(flags=8) / FRAME, "VXLAN"),
        (IPv6(src="2001:db8::1", dst="2001:db8::2") / UDP(sport=5000, dport=6081) / GENEVE() / FRAME, "Geneve"),
        (OUTER, "IPIP"),
    ],
    ids=range(5),
)
def test_a_probe_is_followed_through_a_tunnel(wrapper, tunnel):
    assert decoded(wrapper / SYN) + decoded(wrapper / ANSWER) == [(tunnel, False), (tunnel, True)]


def test_other_packets_are_left_out():
    elsewhere = IP(src="192.0.2.1", dst="192.0.2.3") / SYN[TCP]
    others = [elsewhere, OUTER / ICMP(type=3) / SYN, OUTER / UDP(sport=61001, dport=80) / (b"x" * 40), b"\x45\x00"]
    assert (decoded(SYN), [decoded(one) for one in others]) == ([("", False)], [[]] * 4)


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs NET_RAW")
def test_the_tap_keeps_the_probes_packets_and_no_others():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        source, port = ours.getsockname()[1], server.getsockname()[1]
        tap = PacketCapture(source, port)
        with socket.create_connection(("127.0.0.1", port)) as other:
            other.sendall(b"private")
        ours.connect(("127.0.0.1", port))
        packets = [IP(bytes.fromhex(packet.content)) for packet in tap.finish()]
    assert {frozenset((packet.sport, packet.dport)) for packet in packets} == {frozenset((source, port))}


def test_the_pcap_opens_and_does_not_outlive_its_run(tmp_path):
    run = netprobe("map", "--from", recorded.snapshot_of("captured-in-transit"), "--out", tmp_path)
    packets = rdpcap(str(tmp_path / "capture.pcap"))
    assert ("lost in transit" in run.stdout, "capture.pcap" in run.stdout) == (True, True)
    assert {(packet.haslayer(TCP), bool(packet.haslayer(VXLAN))) for packet in packets} == {(True, True), (True, False)}
    netprobe("map", "--from", recorded.snapshot_of("healthy"), "--out", tmp_path)
    assert not (tmp_path / "capture.pcap").exists()


def test_a_node_that_did_not_listen_is_not_taken_to_have_seen_nothing():
    snapshot = load_snapshot(recorded.snapshot_of("captured-at-the-firewall"))
    [capture], [finding] = snapshot.captures, diagnose(snapshot).findings
    assert "a drop in transit" in finding.ruled_out
    blamed = finding.where[-1].removeprefix("node/")
    others = tuple(one for one in capture.sightings if one.node != blamed)
    deaf = replace(capture, watched=tuple(set(capture.watched) - {blamed}), sightings=others)
    [finding] = diagnose(replace(snapshot, captures=(deaf,))).findings
    assert ("A capture shows" in finding.summary, "wasn't listening" in " ".join(finding.evidence)) == (False, True)
