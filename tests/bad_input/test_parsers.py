"""Each parser of the project's own, on damaged input: it reads it, or refuses it with an error of its own."""

import gzip
import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.layers.vxlan import VXLAN

from netprobe.analysis import analyse
from netprobe.cli.config import read_config
from netprobe.errors import NetprobeError
from netprobe.kube.client.kubeconfig import find_context
from netprobe.kube.inventory import log_parser, setting_addresses
from netprobe.kube.inventory.from_manifests import Manifests
from netprobe.model.message_parser import parse_message
from netprobe.model.messages import Packet
from netprobe.model.probe import Probe, Protocol
from netprobe.model.proxy_settings import proxy_for
from netprobe.model.question import read_end
from netprobe.report import terminal
from netprobe.report.documents import read_snapshot
from netprobe.survey.captures import sightings
from tests import recorded
from tests.bad_input.damage import altered, seeded, spliced
from tests.compatibility import linkerd_policies, test_network_policies
from tests.compatibility.staging import idle_pod
from tests.policy.world import matrix

CONFIG = (Path(__file__).parents[2] / "examples/netprobe.yaml").read_text()
KUBECONFIG = {
    "current-context": "a",
    "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    "clusters": [{"name": "a", "cluster": {"server": "https://192.0.2.1", "certificate-authority": "ca.pem"}}],
    "users": [{"name": "a", "user": {"exec": {"command": "./login", "args": ["a"]}}}],
}
SNAPSHOTS = [
    json.loads(gzip.decompress(recorded.snapshot_of(name).read_bytes()))
    for name in ("tunnel-filtered", "worker-denied-by-mesh", "selector-typo")
]
SYN = IP(src="10.0.0.1", dst="10.0.0.2") / TCP(sport=1, dport=80)
TUNNELLED = IP(src="192.0.2.1", dst="192.0.2.2") / UDP(dport=8472) / VXLAN() / Ether(bytes(12) + b"\x08\0" + bytes(SYN))
SETTINGS = ("http://db.shop.svc:5432/a?token=b", "host: [::1]:80", 'dial tcp 10.0.0.1:443: i/o timeout "a.example"')


def some_manifests(seed):
    dice, ports = random.Random(seed), {"ports": [{"name": "api", "containerPort": 8080}]}
    pods = idle_pod("mesh", "web", "n1", {"app": "web"}, ports, {"linkerd.io/inject": "enabled"})
    pods += idle_pod("red", "db", "n1", {"app": "db"}, ports)
    return [*pods, test_network_policies.policy(dice, "a"), *linkerd_policies.for_port(dice, "a", "web", 8080)[0]]


MANIFESTS = list(map(some_manifests, range(12)))


@seeded(400)
@given(
    altered(*({"apiVersion": "v1", "kind": "List", "items": [one], "rest": []} for all_ in MANIFESTS for one in all_))
)
def test_a_manifest_with_an_odd_value(document):
    manifests = Manifests()
    manifests.add("sound.json", json.dumps(MANIFESTS[1]))
    with suppress(NetprobeError):
        manifests.add("odd.json", json.dumps(document))
        assert matrix(manifests.inventory())["workloads"]


@seeded(200)
@given(spliced(*map(yaml.safe_dump_all, MANIFESTS[:3])))
def test_damaged_manifests(text):
    assert refusal(Manifests().add, "damaged.yaml", text).startswith(("damaged.yaml:", ACCEPTED))


ACCEPTED = "accepted"


def refusal(read, *arguments):
    try:
        read(*arguments)
    except NetprobeError as error:
        return error.message
    return ACCEPTED


@seeded(400)
@given(text=spliced(CONFIG) | altered(yaml.safe_load(CONFIG)).map(yaml.safe_dump))
def test_a_damaged_configuration(text, tmp_path):
    (file := tmp_path / "netprobe.yaml").write_bytes(text.encode(errors="replace"))
    assert refusal(read_config, file, False).startswith((str(file), ACCEPTED))


@seeded(200)
@given(document=altered(KUBECONFIG))
def test_a_kubeconfig_with_an_odd_value(document, tmp_path):
    (file := tmp_path / "config").write_text(json.dumps(document))
    assert refusal(find_context, str(file), None)


@seeded(120)
@given(altered(*SNAPSHOTS))
def test_a_snapshot_with_an_odd_value(document):
    with suppress(NetprobeError):
        assert terminal.render(analyse(read_snapshot(json.dumps(document).encode(), "odd.json")).report, "")


@seeded(300)
@given(spliced(*SETTINGS))
def test_settings_and_logs(text):
    settings = (
        setting_addresses.in_variables({"DB_HOST": text}),
        setting_addresses.in_command_line(f"nc -z {text}"),
        setting_addresses.in_file("app.yaml", f"db:\n  {text}\n"),
    )
    found = [address.mention for each in settings for address in each.called]
    found += [failure.mention for failure in log_parser.parse(text, 0).failures if failure.mention.host]
    found += log_parser.failed_urls(text)
    assert all(one.host and 0 <= one.port < 2**16 for one in found)
    assert "hunter2" not in repr(parse_message(f"{text} https://me:hunter2@a.example/"))


@seeded(200)
@given(spliced("a.example,.b.example:80, 10.0.0.0/8,[::1]:443,*.c"), st.sampled_from(["a.example", "10.0.0.1", "::1"]))
def test_no_proxy(text, host):
    assert proxy_for(host, 80, False, {"HTTP_PROXY": "http://proxy:1", "NO_PROXY": text}) in ("", "http://proxy:1")


@seeded(300)
@given(spliced("deploy/web", "svc/db.shop:5432", "pod/shop/web-0:http", "https://a.example:8443/b?c"))
def test_the_ends_of_a_question(text):
    with suppress(NetprobeError):
        assert read_end(text, "default").name


@seeded(200)
@given(spliced(bytes(SYN), bytes(TUNNELLED)))
def test_captured_packets(content):
    probe = Probe(Protocol.TCP, "10.0.0.2", 80, source_port=1)
    assert {one.packet for one in sightings("a", [Packet("eth0", True, 0, content.hex())], probe)} <= {content.hex()}


@pytest.mark.parametrize("packet", [SYN, TUNNELLED], ids=["plain", "tunnelled"])
def test_the_packets_are_recognised_as_they_are(packet):
    probe = Probe(Protocol.TCP, "10.0.0.2", 80, source_port=1)
    assert list(sightings("a", [Packet("eth0", True, 0, bytes(packet).hex())], probe))
