"""The lab's own promises. This file sorts early, so that these labs are gone before the shared one starts."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from lab import cgroups
from lab.cluster import Lab
from lab.node import KUBELET_SYSCTLS
from lab.shell import wait_for

pytestmark = [pytest.mark.lab, pytest.mark.usefixtures("lab_can_run")]
NAME = "by-hand"
COMMAND = [sys.executable, "-m", "lab"]
SETTINGS = [*KUBELET_SYSCTLS, "net/netfilter/nf_conntrack_max", "net/ipv4/ip_forward"]


@pytest.fixture(autouse=True)
def _own_lab(monkeypatch):
    monkeypatch.setenv("NETPROBE_LAB_NAME", NAME)
    yield
    Lab(NAME).down()


def by_hand(*words):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=600)


def machine_settings():
    return {path: path.read_text() for key in SETTINGS if (path := Path("/proc/sys", key)).exists()}


def traces():
    state, found = Lab(NAME).state, []
    for entry in (process / "cmdline" for process in Path("/proc").iterdir() if process.name.isdecimal()):
        with suppress(OSError):
            found += [entry] if os.fsencode(state) in entry.read_bytes() else []
    return found + [path for path in (state, *cgroups.groups_for(f"netprobe-lab-{NAME}-n1")) if path.exists()]


def test_up_break_heal_down(tmp_path):
    before = machine_settings()
    assert by_hand("up", "--nodes", 3, "--proxy-mode", "nftables").returncode == 0
    assert by_hand("shell", "ip", "route", "show", "default").stdout == ""
    assert by_hand("break", "cluster-ips-filtered", "--node", "n3").returncode == 0
    broken = by_hand("shell", "netprobe", "map", "--out", tmp_path)
    assert (broken.returncode, "Pods on n3" in broken.stdout, "kube-proxy (nftables)" in broken.stdout) == (
        1,
        True,
        True,
    )
    assert by_hand("heal").returncode == 0
    assert by_hand("shell", "netprobe", "map", "--out", tmp_path).returncode == 0
    assert traces()
    assert by_hand("down").returncode == 0
    assert (traces(), before.items() <= machine_settings().items()) == ([], True)
    assert "the lab is not up" in by_hand("heal").stderr


def test_ctrl_c_while_starting_leaves_nothing():
    with subprocess.Popen([*COMMAND, "up", "--nodes", "2"]) as starting:
        wait_for("a kubelet", (Lab(NAME).state / "n1/kubelet.log").exists, 600)
        starting.send_signal(signal.SIGINT)
    assert (starting.returncode, traces()) == (1, [])
