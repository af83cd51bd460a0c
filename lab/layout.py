"""Where things are: the lab's addresses, names and folders."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).parent
CACHE = Path(
    os.environ.get("NETPROBE_LAB_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "netprobe-lab"
).absolute()
CONDA = CACHE / "conda"
DEBS = CACHE / "debs"
IMAGES = CACHE / "images"
TOOLS = CACHE / "tools"

API_ADDRESS = "10.77.0.1"
API_PORT = 6443
# Stands for a host outside the cluster. It is one more address of the lab's own switch.
OUTSIDE_ADDRESS = "10.78.0.1"
POD_RANGE = "10.244.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"
API_CLUSTER_IP = "10.96.0.1"
DNS_CLUSTER_IP = "10.96.0.10"
PYTHON_IMAGE = "localhost/python:lab"
MAX_NODES = 9
# Inside a node.
CNI_CONFIG = "/var/lib/cni-config"
# A host on the switch that is no node.
GATEWAY_ADDRESS = "10.77.0.210"
POD_RANGE_6, SERVICE_RANGE_6 = "fd00:244::/32", "fd00:96::/112"


@dataclass(frozen=True)
class Node:
    number: int

    @property
    def name(self) -> str:
        return f"n{self.number}"

    @property
    def address(self) -> str:
        return f"10.77.0.{10 + self.number}"

    @property
    def tunnel_address(self) -> str:
        return f"10.244.{self.number}.0"

    @property
    def pod_range(self) -> str:
        return f"{self.tunnel_address}/24"

    @property
    def address_6(self) -> str:
        return f"fd00:77::{10 + self.number}"

    @property
    def tunnel_address_6(self) -> str:
        return f"fd00:244:{self.number}::"

    @property
    def pod_range_6(self) -> str:
        return f"{self.tunnel_address_6}/64"

    @property
    def tunnel_mac(self) -> str:
        return f"02:00:00:00:00:{self.number:02x}"

    @property
    def labels(self) -> dict[str, str]:
        """Pools and zones cut across each other, so that a finding has to pick the right label."""
        return {
            "pool": "gpu" if self.number in (3, 4) else "general",
            "topology.kubernetes.io/zone": "a" if self.number % 2 else "b",
        }


def nodes(count: int) -> list[Node]:
    return [Node(number) for number in range(1, count + 1)]


def select(which: str, node: Node, everyone: list[Node]) -> list[Node]:
    """`node`, `peer`, `all`, a node's name, or a label's value such as `gpu`."""
    chosen = {"node": [node], "peer": [everyone[node.number % len(everyone)]], "all": everyone}
    return chosen.get(which) or [one for one in everyone if which in (one.name, *one.labels.values())]


def other_kubernetes(version: str) -> Path:
    return CACHE / f"kubernetes-{version}"


def search_path(kubernetes: str = "") -> str:
    ours = [Path(sys.executable).parent, CONDA / "bin", TOOLS / "bin", DEBS / "usr/bin", DEBS / "usr/sbin"]
    ours[:0] = [other_kubernetes(kubernetes) / "bin"] if kubernetes else []
    return os.pathsep.join([*map(str, ours), os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
