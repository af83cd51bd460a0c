"""Links on which full-size packets vanish."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from netprobe.diagnose.bad_links import BadLinks
from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.evidence import failed, found, worked
from netprobe.diagnose.wording import given
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network
from netprobe.routes.components import Part

VXLAN_BYTES = 50


def detect(case: Case) -> Iterator[Draft]:
    if not case.faults_of(Part.MTU):
        return
    links = BadLinks(case, Part.MTU)
    # A search that runs out of time ends low, so a node's highest result is the nearest.
    passes = min(
        max(result.size or 0 for route in links.bad if node in route.ends for result in route.results)
        for node in links.nodes
    )
    full, facts = max(route.check.probe.size for route in links.bad), list(_odd_mtus(case, links.nodes))
    yield links.draft(
        Cause.MTU_BLACKHOLE,
        summary=f"Full-size packets vanish {links.way}: the largest that passes is {passes} bytes, and pods send up to "
        f"{full}. So connections open, and then hang" + (f": {facts[0]}." if facts else "."),
        evidence=[
            found(*facts[:3]),
            failed(f"{links.ends(links.bad)}: packets of {passes + 1} to {full} bytes vanish, with no ICMP error"),
            worked(*given(links.good, f"{links.ends(links.good)}: packets of {full} bytes")),
        ],
        ruled_out=["a broken overlay and random loss, since small packets pass"],
        command=f"ip link | grep mtu; {FIREWALL}",
    )


def _odd_mtus(case: Case, nodes: set[str]) -> Iterator[str]:
    hosts = {name: facts for name in case.index.nodes if (facts := case.index.facts(name, Network.HOST))}
    mtus: dict[str, Counter[int]] = defaultdict(Counter)
    for interface in (interface for facts in hosts.values() for interface in facts.interfaces):
        mtus[interface.name][interface.mtu] += 1
    for name in sorted(hosts.keys() & nodes):
        interfaces, node = hosts[name].interfaces, case.index.nodes[name]
        uplink = next((each for each in interfaces if each.name == hosts[name].way_to_hosts(node.addresses)), None)
        tunnel = next((each for each in interfaces if node.tunnel_mac and each.mac == node.tunnel_mac), None)
        if uplink and tunnel and tunnel.mtu + VXLAN_BYTES > uplink.mtu:
            yield (
                f"{uplink.name} has mtu {uplink.mtu} on {name}, too little for {tunnel.name}, which has mtu "
                f"{tunnel.mtu} and adds {VXLAN_BYTES} bytes"
            )
            continue
        for interface in interfaces:
            if (usual := mtus[interface.name].most_common(1)[0][0]) != interface.mtu:
                yield f"{interface.name} has mtu {interface.mtu} on {name}, and {usual} on other nodes"


CAUSES = [
    Definition(
        cause=Cause.MTU_BLACKHOLE,
        means="Small packets pass, and full-size ones vanish with no ICMP error",
        detect=detect,
        hits_any_packet=True,
        needs_no_inventory=True,
    )
]
