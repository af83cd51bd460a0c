"""Links that work, but badly."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, calls_of, finding_id, listed, victims_of
from netprobe.diagnose.network import FIREWALL, Story
from netprobe.graph.quality import Flaw, echoes, round_trip
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Observation, Role

VXLAN_BYTES = 50


def drafts(case: Case) -> Iterator[Draft]:
    known = case.conditions
    for cause, flaw, tell in (
        (Cause.MTU_BLACKHOLE, known.blackhole, _blackhole),
        (Cause.PACKET_LOSS, known.loss, _loss),
        (Cause.SLOW_LINK, known.delay, _delay),
    ):
        if flaw:
            yield _draft(case, cause, flaw, tell(case, flaw))


def gaps(case: Case) -> Iterator[Gap]:
    for node in without_udp(case):
        yield Gap(refs.node(node), "its pods take TCP and no UDP echo, so loss and MTU weren't measured on the way in")


def without_udp(case: Case) -> set[str]:
    """The nodes whose pod agent takes connections, and returned no echo to anyone."""
    trains = case.observed(Role.ECHO)
    heard = {one.check.node for one in trains if any(result.connected for result in one.results)}
    connected = {path.check.node for path in case.passing(Role.POD_AGENT, network=Network.POD)}
    return ({one.check.node for one in trains} & connected) - heard


def _draft(case: Case, cause: Cause, flaw: Flaw, story: Story) -> Draft:
    place, paths = case.place(flaw.nodes, by_label=not flaw.uncertain), case.conditions.explains[cause]
    suspects = sorted(flaw.nodes)[: 2 if flaw.uncertain else 1]
    finding = Finding(
        finding_id(cause, place.key),
        cause,
        Severity.ERROR,
        Basis.OBSERVED,
        place.where,
        story.summary + (" The probes can't tell which end is at fault." if flaw.uncertain else ""),
        (*story.found, *evidence.fails(paths, flaw.nodes)[:2]),
        (*story.ruled_out, *evidence.given(flaw.good, "the links between the other nodes")),
        explains=victims_of(paths),
        next=tuple(case.commands.on_node(node, command) for node in suspects for command in story.next),
    )
    return Draft(finding, calls_of(paths), impairs=set() if cause is Cause.SLOW_LINK else set(flaw.nodes))


def _blackhole(case: Case, flaw: Flaw) -> Story:
    # A search that runs out of time ends low, so the highest result is the nearest.
    passes = min(
        max(
            result.size or 0
            for one in flaw.bad
            if node in (one.check.source.node, one.check.node)
            for result in one.results
        )
        for node in flaw.nodes
    )
    full, facts = max(one.check.probe.size for one in flaw.bad), list(_of_mtus(case, flaw.nodes))
    return Story(
        f"Full-size packets vanish {_way(case, flaw)}: the largest that passes is {passes} bytes, and pods send up to "
        f"{full}. So connections open, and then hang" + (f": {facts[0]}." if facts else "."),
        [f"ip link | grep mtu; {FIREWALL}"],
        found=[
            *evidence.found(*facts[:3]),
            f"fails: {_between(flaw.bad, flaw)}: packets of {passes + 1} to {full} bytes vanish, with no ICMP error",
            *(f"works: {_between(flaw.good, flaw)}: packets of {full} bytes" for _ in flaw.good[:1]),
        ],
        ruled_out=["a broken overlay and random loss, since small packets pass"],
    )


def _of_mtus(case: Case, nodes: Iterable[str]) -> Iterator[str]:
    hosts = {name: facts for name in case.index.nodes if (facts := case.index.facts(name, Network.HOST))}
    for name in sorted(hosts.keys() & nodes):
        facts, node = hosts[name], case.index.nodes[name]
        uplink = next((one for one in facts.interfaces if one.name == facts.way_to_hosts(node.addresses)), None)
        tunnel = next((one for one in facts.interfaces if node.tunnel_mac and one.mac == node.tunnel_mac), None)
        if uplink and tunnel and tunnel.mtu + VXLAN_BYTES > uplink.mtu:
            yield (
                f"{uplink.name} has mtu {uplink.mtu} on {name}, too little for {tunnel.name}, which has mtu "
                f"{tunnel.mtu} and adds {VXLAN_BYTES} bytes"
            )
            continue
        for interface in facts.interfaces:
            mtus = Counter(
                one.mtu for other in hosts.values() for one in other.interfaces if one.name == interface.name
            )
            if (usual := mtus.most_common(1)[0][0]) != interface.mtu:
                yield f"{interface.name} has mtu {interface.mtu} on {name}, and {usual} on other nodes"


def _loss(case: Case, flaw: Flaw) -> Story:
    def counted(seen: Iterable[Observation]) -> tuple[int, int]:
        counts = [echoes(one) for one in seen]
        return sum(lost for lost, _ in counts), sum(sent for _, sent in counts)

    lost, sent = counted(flaw.bad)
    others_lost, others_sent = counted(flaw.good)
    return Story(
        f"{lost / sent:.0%} of round trips are lost {_way(case, flaw)}"
        + (f", against {others_lost / others_sent:.0%} between other nodes." if others_sent else "."),
        [f"ip -s link; tc -s qdisc; {FIREWALL}"],
        found=[
            f"fails: {_between(flaw.bad, flaw)}: {lost} of {sent} echoes lost",
            *(f"works: {_between(flaw.good, flaw)}: {others_lost} of {others_sent} lost" for _ in flaw.good[:1]),
        ],
        ruled_out=[
            "the MTU, since these packets are small",
            "the Service proxy and DNS, since pods are dialled by address",
        ],
    )


def _delay(case: Case, flaw: Flaw) -> Story:
    slow, usual = (statistics.median(map(round_trip, seen or flaw.bad)) for seen in (flaw.bad, flaw.good))
    return Story(
        f"A round trip takes {slow:.0f} ms {_way(case, flaw)}"
        + (f", against {usual:.2g} ms between other nodes." if flaw.good else "."),
        ["tc -s qdisc; ip -s link; ip route"],
        found=[
            f"fails: {_between(flaw.bad, flaw)}: {slow:.0f} ms at best",
            *(f"works: {_between(flaw.good, flaw)}: {usual:.2g} ms" for _ in flaw.good[:1]),
        ],
        ruled_out=["a busy program, since the kernel answers and times these handshakes"],
    )


def _way(case: Case, flaw: Flaw) -> str:
    ends = {node for one in flaw.bad for node in (one.check.source.node, one.check.node)}
    place = case.place(flaw.nodes, by_label=not flaw.uncertain)
    return f"{'between' if ends == flaw.nodes else 'on the way to or from'} {place.text}"


def _between(seen: Iterable[Observation], flaw: Flaw) -> str:
    ends = {node for one in seen for node in (one.check.source.node, one.check.node)}
    if ends & flaw.nodes and ends - flaw.nodes:
        return f"pods on {listed(ends & flaw.nodes)} <-> pods on {listed(ends - flaw.nodes)}"
    return f"pods on {listed(ends)} -> each other"
