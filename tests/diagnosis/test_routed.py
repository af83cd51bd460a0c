"""Simulated: firewalls between hosts, on a network whose pod traffic is in no tunnel and passes them."""

from dataclasses import replace

import pytest

from netprobe.diagnose.commands import Commands
from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.snapshot import HOST_ROLES
from netprobe.model.tunnels import Tunnels
from netprobe.report.documents import load_snapshot
from tests import recorded
from tests.diagnosis.simulation import cluster, survey

CONTROL_PLANE = {0, 1, 2}


@pytest.mark.parametrize("size", [6, 12])
@pytest.mark.parametrize(
    ("is_open", "expected"),
    [
        pytest.param(lambda a, b: False, [], id="all closed"),
        pytest.param(lambda a, b: {a, b} <= CONTROL_PLANE, [], id="open within the control plane"),
        pytest.param(lambda a, b: a in CONTROL_PLANE, [], id="open to the control plane"),
        pytest.param(lambda a, b: a % 3 == b % 3, [("network-partition", "warning")], id="open within pools"),
        pytest.param(lambda a, b: {a, b} != {1, 4}, [("network-partition", "error")], id="one pair closed"),
        pytest.param(lambda a, b: 4 not in (a, b), [("node-unreachable", "error")], id="one host closed"),
    ],
)
def test_closed_hosts_are_a_fault_only_where_they_are_the_exception(monkeypatch, size, is_open, expected):
    def drops(check):
        between_hosts = check.role in HOST_ROLES and check.node != check.source.node
        return between_hosts and not is_open(int(check.source.node[1:]), int(check.node[1:]))

    monkeypatch.setattr(Tunnels, "are_unusual", True)
    assert [(one.cause, one.severity) for one in diagnose(survey(cluster(size), drops)).findings] == expected


def test_lost_bgp_routes_lead_to_the_port_on_the_node_that_is_blamed():
    [finding] = diagnose(load_snapshot(recorded.snapshot_of("bgp-filtered@kube-router"))).findings
    [node] = (ref.removeprefix("node/") for ref in finding.where if ref.startswith("node/"))
    assert "179" in finding.next[-1]
    assert finding.next[-1].endswith(f"# on {node}")
    assert "the network between the hosts" not in finding.ruled_out


def test_the_cnis_logs_are_not_offered_for_a_kube_proxy_that_runs_on_the_hosts():
    snapshot = load_snapshot(recorded.snapshot_of("healthy@kube-router"))
    platform = snapshot.inventory.platform
    platform = replace(platform, service_proxy="kube-router", proxy_pods=platform.cni_pods)
    snapshot = replace(snapshot, inventory=replace(snapshot.inventory, platform=platform))
    assert Commands(snapshot).proxy_logs("n1") == []
    assert Commands(replace(snapshot, agents=())).proxy_logs("n1")
