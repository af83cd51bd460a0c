"""Faults of nodes and of the links between them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from netprobe.diagnose import evidence, whereabouts
from netprobe.diagnose.blame import blamed_nodes, sides
from netprobe.diagnose.case import EVERYWHERE, Case, Draft, Place, calls_of, explained, finding_id, listed, victims_of
from netprobe.diagnose.naming import LINKS, alternatives, cause_of
from netprobe.graph.components import OWN_ADDRESS, Part
from netprobe.graph.localise import Fault
from netprobe.graph.paths import Path
from netprobe.model import addresses, refs
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import HOST_ROLES, AgentState, Network, Role

FIREWALL = "sudo nft list ruleset; sudo iptables-save"
WITH_BGP = ("kube-router",)
ZONE = "/zone="
CNI_CAUSES = (Cause.OVERLAY_BROKEN, Cause.FORWARDING_BROKEN)
CLUE_PARTS = {
    Cause.NODE_UNREACHABLE: (Part.HOST,),
    Cause.OVERLAY_BROKEN: (Part.TUNNEL, Part.ROUTE),
    Cause.FORWARDING_BROKEN: (Part.FORWARD,),
}


@dataclass
class Scene:
    case: Case
    faults: list[Fault]
    paths: list[Path]
    nodes: set[str]
    place: Place
    clues: list[str]
    node: str
    """The one to start with."""


@dataclass
class Story:
    summary: str
    next: list[str]
    works: list[Path] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)


def drafts(case: Case) -> Iterator[Draft]:
    by_cause = defaultdict(list)
    for fault in case.faults_of(*LINKS):
        by_cause[cause_of(fault.component, fault.loss)].append(fault)
    for cause, tell in STORIES.items():
        if by_cause[cause]:
            yield _draft(case, cause, by_cause[cause], tell)


def _draft(case: Case, cause: Cause, faults: list[Fault], tell: Callable[[Scene], Story]) -> Draft:
    nodes, uncertain = blamed_nodes(faults, case.index)
    if cause is Cause.NETWORK_PARTITION:
        nodes, uncertain = {node for fault in faults for node in (fault.component.node, fault.component.what)}, False
    paths = explained(faults)
    packets = whereabouts.of(case, paths)
    if uncertain and len(faults) == 1 and packets.droppers & nodes:
        nodes, uncertain = nodes & packets.droppers, False
    place = case.place(nodes, by_label=not uncertain)
    pairs = {frozenset((path.check.source.node, path.check.node)) for path in paths}
    clues = [
        clue
        for clue in case.clues
        if clue.part in CLUE_PARTS.get(cause, ())
        and (frozenset((clue.node, clue.peer)) in pairs if clue.peer else clue.node in nodes)
    ]
    clues.sort(key=lambda clue: (bool(clue.peer), clue.node not in nodes))
    story = tell(
        Scene(case, faults, paths, nodes, place, [clue.text for clue in clues], clues[0].node if clues else min(nodes))
    )
    ailing = case.ailing(case.index.inventory.platform.cni_pods, nodes if cause in CNI_CAUSES else ())
    story.found += ailing.values()
    _allow_for_silence(case, story, nodes)
    summary = f"{story.summary} The probes can't tell which end is at fault." if uncertain else story.summary
    if {fault.component.family for fault in faults} == {6} and any(
        addresses.family(path.check.probe.host) == 4 for path in case.paths
    ):
        summary += " Only IPv6 is affected."
    groups = sides(faults) or () if cause is Cause.NETWORK_PARTITION else ()
    labels = [ref for group in groups if len(group) > 1 for ref in case.place(group).where if refs.kind(ref) == "label"]
    hosts_only, severity = all(fault.component.scope == OWN_ADDRESS for fault in faults), Severity.ERROR
    if hosts_only:
        summary += " Pod traffic, which no tunnel carries here, still passes."
        if case.index.inventory.platform.cni in WITH_BGP:
            summary += " Its routes come by BGP between the hosts, and may lapse."
        # Security groups are often drawn around pools, and seldom around a zone, one node or a pair.
        elif len(nodes) > 2 and not victims_of(paths) and not any(ZONE in label for label in labels):
            summary += " No Service is seen to suffer, so a firewall may be meant to keep them apart."
            severity = Severity.WARNING
    finding = Finding(
        finding_id(cause, ",".join(labels) if labels[1:] else place.key),
        cause,
        severity,
        Basis.OBSERVED,
        tuple(dict.fromkeys((*labels, *place.where))),
        summary + packets.verdict,
        (
            *evidence.found(*story.found[:4]),
            *packets.lines,
            *evidence.fails(paths, groups[0] if groups else nodes),
            *evidence.works(story.works, nodes),
        ),
        (*story.ruled_out, *packets.ruled_out),
        alternatives(faults, cause),
        victims_of(paths),
        tuple(packets.next or story.next),
    )
    stops = nodes if cause is Cause.NODE_UNREACHABLE and not hosts_only else set()
    return Draft(finding, calls_of(paths), impairs=nodes, stops=stops, replaces=set(ailing))


def _allow_for_silence(case: Case, story: Story, nodes: set[str]) -> None:
    """The agents' link to the aggregator rides on the network that is broken. Exec doesn't."""
    silent = {vantage.node for vantage, agent in case.index.agents.items() if agent.state is AgentState.SILENT}
    home = case.snapshot.watch.node if case.snapshot.watch else ""
    if nodes == {home} == {source.node for source in case.index.sources} and len(silent) > 1:
        story.summary += (
            f" The aggregator runs on {home} and hears no other node, so a fault on every node would look the same."
        )
    elif silent & nodes:
        story.found.append(f"agents on {listed(silent & nodes)} can't reach the aggregator")
    else:
        return
    story.next.insert(0, case.commands.survey())


def _hosts_talk(scene: Scene) -> tuple[list[Path], list[str]]:
    paths = scene.case.passing(Role.KUBELET, touching=scene.nodes) or scene.case.passing(
        *HOST_ROLES, touching=scene.nodes
    )
    return paths, ["the network between the hosts"] if paths else []


def _node_unreachable(scene: Scene) -> Story:
    case, commands = scene.case, scene.case.commands
    others = [
        path for path in case.passing(Role.KUBELET) if not {path.check.source.node, path.check.node} & scene.nodes
    ]
    # Only an answer through exec shows that the API server gets through.
    heard = not case.snapshot.watch and any(source.node in scene.nodes for source in case.index.sources)
    down = [node for node in case.index.nodes.values() if node.name in scene.nodes and node.ready != "True"]
    return Story(
        f"Other hosts can't reach {scene.place.text}"
        + (", although the API server can." if heard else ". It is down, or cut off from the network."),
        [commands.describe_node(scene.node), commands.on_node(scene.node, f"ip addr; ip route; {FIREWALL}")],
        works=others,
        found=[*scene.clues, *(f"{node.name} is NotReady" for node in down)],
        ruled_out=["the overlay and the Service proxy, which traffic between hosts doesn't use"],
    )


def _partition(scene: Scene) -> Story:
    works = _hosts_talk(scene)[0]
    if groups := sides(scene.faults):
        one, other = (scene.case.place(group).text for group in groups)
        starts = {path.check.source.node for path in scene.paths if path.check.role in HOST_ROLES}
        if starts <= groups[1]:
            one, other = other, one
        # From one side only, or the lines would read as if the sides did reach each other.
        side = groups[0] if starts <= groups[1] else groups[1]
        works = [path for path in works if path.check.source.node in side]
        both = starts & groups[0] and starts & groups[1]
        summary = (
            f"The hosts {one} and {other} can't connect to each other." if both else f"{one} can't connect to {other}."
        )
    else:
        pairs = (f"{fault.component.node} and {fault.component.what}" for fault in scene.faults)
        summary = f"These pairs of hosts can't connect: {listed(pairs)}."
    return Story(
        summary,
        [scene.case.commands.on_node(node, f"ip route; {FIREWALL}") for node in sorted(scene.faults[0].component[1:3])],
        works=works,
        ruled_out=["a dead host", "the overlay, which traffic between hosts doesn't use"],
    )


def _overlay(scene: Scene) -> Story:
    case, commands = scene.case, scene.case.commands
    hosts, ruled_out = _hosts_talk(scene)
    if any(path.check.role is Role.GATEWAY and path.check.source.network is Network.HOST for path in scene.paths):
        ruled_out.append("forwarding, which the path to a pod gateway doesn't use")
    pairs = {
        frozenset((path.check.source.node, path.check.node))
        for path in scene.paths
        if path.check.role is Role.POD_AGENT
    }
    if len(pairs) == 1:
        between = f"between {' and '.join(sorted(*pairs))}"
    else:
        between = "between any two nodes" if scene.place.key == EVERYWHERE else f"to or from {scene.place.text}"
    although = ", although the hosts reach each other" if hosts else ""
    why = f": {scene.clues[0]}." if scene.clues else "."
    suspect = (
        "a network that drops pods' addresses (a cloud's source and destination check does), a firewall"
        if case.index.is_routed
        else "a firewall on the tunnel"
    )
    unseen = [f"nothing amiss in the hosts' main routes and devices; suspect {suspect}, or a routing rule"]
    seen = all(case.index.facts(node, Network.HOST) for node in scene.nodes)
    command = "ip -d link; ip route; ip neigh" if scene.clues else f"{FIREWALL}; ip rule; bridge fdb"
    if case.index.inventory.platform.cni in WITH_BGP and any("has no route" in clue for clue in scene.clues):
        scene.clues.insert(1, "those routes come by BGP, which needs TCP port 179 open between the hosts")
        command, ruled_out = f"ss -tan '( sport = 179 or dport = 179 )'; {FIREWALL}", ruled_out[bool(hosts) :]
    return Story(
        f"Pod traffic doesn't pass {between}{although}{why}",
        [*commands.cni_logs(scene.node), commands.on_node(scene.node, command)],
        works=hosts,
        found=scene.clues or (unseen if seen else []),
        ruled_out=[*ruled_out, "the Service proxy and DNS, since pods fail by their own addresses"],
    )


def _forwarding(scene: Scene) -> Story:
    case, commands = scene.case, scene.case.commands
    hosts, ruled_out = _hosts_talk(scene)
    tunnel = [path for path in case.passing(Role.GATEWAY) if path.check.node in scene.nodes]
    tunnel += [
        path for path in case.passing(Role.POD_AGENT, network=Network.HOST) if path.check.source.node in scene.nodes
    ]
    seen = all(case.index.facts(node, Network.HOST) for node in scene.nodes)
    unseen = (
        ["forwarding is on in the kernel, so look for a firewall rule that drops forwarded packets"] if seen else []
    )
    command = (
        "sysctl -a --pattern 'forward(ing)?$'" if scene.clues else "sudo iptables -nvL FORWARD; sudo nft list ruleset"
    )
    summary, starts = f"Pod traffic reaches {scene.place.text} and isn't forwarded", [scene.node]
    if all(fault.component.what for fault in scene.faults):
        ends = {node for fault in scene.faults for node in (fault.component.node, fault.component.what)}
        summary = (
            f"Pod traffic between {listed(ends)} isn't forwarded on {' or '.join(starts := sorted(scene.nodes)[:4])}"
        )
    return Story(
        summary + (f": {scene.clues[0]}." if scene.clues else "."),
        [*(commands.on_node(node, command) for node in starts), *commands.cni_logs(scene.node)],
        works=tunnel or hosts,
        found=scene.clues or unseen,
        ruled_out=[
            *ruled_out,
            *evidence.given(tunnel, "the overlay"),
            "the Service proxy and DNS, since pods fail by their own addresses",
        ],
    )


def _loss(scene: Scene) -> Story:
    loss = max(fault.loss or 0 for fault in scene.faults)
    others = [
        path
        for path in scene.case.passing(Role.POD_AGENT)
        if not {path.check.source.node, path.check.node} & scene.nodes
    ]
    return Story(
        f"About {loss:.0%} of connections through {scene.place.text} fail, and the rest pass.",
        [scene.case.commands.on_node(scene.node, "ip -s link; sudo conntrack -S")],
        works=others,
    )


STORIES: dict[Cause, Callable[[Scene], Story]] = {
    Cause.NODE_UNREACHABLE: _node_unreachable,
    Cause.NETWORK_PARTITION: _partition,
    Cause.OVERLAY_BROKEN: _overlay,
    Cause.FORWARDING_BROKEN: _forwarding,
    Cause.PACKET_LOSS: _loss,
}
