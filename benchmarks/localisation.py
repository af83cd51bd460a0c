"""How often the right faults are named in SIMULATED clusters, beside a baseline that only counts votes."""

import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks.simulated.network import Network
from benchmarks.simulated.surveying import index_of, survey
from benchmarks.simulated.world import World
from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.snapshot import Snapshot

CLUSTERS = 1000
TARGETS = {0: "100%", 1: "99%", 3: "95%"}
CAUSES = {
    "cut_off": "node-unreachable",
    "no_tunnel": "overlay-broken",
    "no_forwarding": "forwarding-broken",
    "no_proxy": "service-proxy-broken",
    "no_api": "apiserver-unreachable",
    "narrow": "mtu-blackhole",
    "lossy": "packet-loss",
    "dead": "endpoint-unreachable",
}
# With no fault, the baseline raises an alarm at as many failures as the localiser needs.
VOTES_FOR_AN_ALARM = 3

Answer = set[tuple[str, str]]
"""Each cause with a node or pod that it blames."""


def break_at_random(world: World, network: Network, count: int, dice: random.Random) -> Answer:
    """Each fault is on a node of its own."""
    truth = set()
    for node in dice.sample(world.nodes, count):
        pods = [pod for pod in world.pods if pod.node is node and pod.app is not world.dns]
        kind = dice.choice([kind for kind in CAUSES if pods or kind != "dead"])
        place = f"node/{node.name}"
        if kind == "lossy":
            network.faults.lossy[node] = dice.uniform(0.1, 0.5)
        elif kind == "dead":
            network.faults.dead.add(pod := dice.choice(pods))
            place = f"pod/{pod.app.namespace}/{pod.name}"
        else:
            getattr(network.faults, kind).add(node)
        truth.add((CAUSES[kind], place))
    return truth


def answer_of(snapshot: Snapshot) -> Answer:
    return {
        (str(finding.cause), ref)
        for finding in diagnose(snapshot).findings
        for ref in [ref for ref in finding.where if ref.startswith(("node/", "pod/"))] or [""]
    }


def most_voted(snapshot: Snapshot, count: int) -> set[str]:
    """Each failed probe votes for its two nodes and its pod. It is told how many faults there are."""
    votes: Counter[str] = Counter()
    for one in snapshot.observations:
        failed = sum(not result.ok or bool(result.loss) for result in one.results)
        for ref in filter(None, (one.check.pod, one.check.source.ref, one.check.node and f"node/{one.check.node}")):
            votes[ref] += failed
    return {ref for ref, number in votes.most_common(count or 1) if number >= VOTES_FOR_AN_ALARM}


def play(seed: int) -> dict[int, tuple[Answer, Answer, set[str]]]:
    """For each number of faults: the truth, netprobe's answer and the baseline's."""
    dice = random.Random(seed)
    nodes, services = round(6 * 10 ** dice.random()), dice.randint(3, 8)
    world = World(nodes, pods=services * dice.randint(2, 4), services=services, policies=0, seed=seed)
    index, played = index_of(world), {}
    for count in TARGETS:
        truth = break_at_random(world, network := Network(world, seed=dice.randrange(2**32)), count, dice)
        snapshot = survey(world, index, network)
        played[count] = truth, answer_of(snapshot), most_voted(snapshot, count)
    return played


def main() -> None:
    """Takes the number of clusters, and the first one's seed."""
    given = [int(word) for word in sys.argv[1:]]
    clusters, first = given + [CLUSTERS, 0][len(given) :]
    ours, theirs = Counter[int](), Counter[int]()
    with ProcessPoolExecutor() as pool:
        for seed, played in enumerate(pool.map(play, range(first, first + clusters)), first):
            for count, (truth, answer, voted) in played.items():
                ours[count] += answer == truth
                theirs[count] += voted == {place for _, place in truth}
                if answer != truth:
                    print(f"seed {seed}: {sorted(truth)} was taken for {sorted(answer)}", file=sys.stderr)
    print("| Faults at once | netprobe: cause and place | Votes: place alone | Target |\n|---|---|---|---|")
    for count, target in TARGETS.items():
        print(f"| {count} | {ours[count] / clusters:.1%} | {theirs[count] / clusters:.1%} | {target} |")


if __name__ == "__main__":
    main()
