"""A resolver on each node's loopback, as systemd-resolved is."""

from dataclasses import dataclass

from lab.faults import Daemon, Fault, File, Script, Site

LOOPBACK_RESOLVER = "127.0.0.53"
OUTSIDE_NAME = "pay.example.test"
USE_LOOPBACK_RESOLVER = Script(
    f"echo nameserver {LOOPBACK_RESOLVER} > /etc/resolv.conf", ": > /etc/resolv.conf", on="all"
)
COREFILE = f"""{OUTSIDE_NAME} {{
  bind {LOOPBACK_RESOLVER} $address
  hosts /dev/null {{
    $outside {OUTSIDE_NAME}
  }}
}}
. {{
  bind {LOOPBACK_RESOLVER} $address
  template ANY ANY {{
    rcode NXDOMAIN
  }}
}}
"""


@dataclass(frozen=True)
class NodeResolvers:
    """Each knows one name outside the cluster, and answers on its node's own address too."""

    def apply(self, site: Site) -> None:
        for node in site.lab.nodes:
            for step in self._steps(node.name):
                step.apply(Site(site.lab, node))
        USE_LOOPBACK_RESOLVER.apply(site)

    def undo(self, site: Site) -> None:
        USE_LOOPBACK_RESOLVER.undo(site)
        for node in site.lab.nodes:
            for step in reversed(self._steps(node.name)):
                step.undo(Site(site.lab, node))

    def _steps(self, node: str) -> list[Fault]:
        name = f"resolver-{node}"
        is_listening = f"ss -Hlun src {LOOPBACK_RESOLVER} | grep -q ."
        return [File(name, COREFILE), Daemon(name, f"coredns -conf $state/{name}", on="node", ready=is_listening)]
