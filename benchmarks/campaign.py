"""Breaks the lab at random, over and over, and counts how often netprobe names the right cause and place."""

import json
import random
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import click

from lab import layout
from lab.churn import CHURN
from lab.cluster import Lab
from lab.faults import Site
from lab.scenario import Scenario, complaints
from lab.scenarios import SCENARIOS
from lab.settings import USUAL

NONE, ONE, TWO = "no fault", "one fault", "two faults"
SHARES = {NONE: 15, ONE: 65, TWO: 20}
GOAL = 0.98
MOST_DRAWS = 1000
NODES = layout.nodes(USUAL.nodes)


@dataclass(frozen=True)
class Run:
    kind: str
    parts: tuple[tuple[Scenario, layout.Node], ...]
    churn: str

    def __str__(self) -> str:
        parts = " + ".join(f"{scenario.name} on {node.name}" for scenario, node in self.parts)
        return f"{parts}, with {self.churn}" if self.churn else parts


def draw(dice: random.Random) -> Run:
    """A cause first and then one of its methods, so that a cause with many methods isn't drawn more often."""
    kind = dice.choices(list(SHARES), list(SHARES.values()))[0]
    usable = [one for one in SCENARIOS.values() if one.shape == USUAL and one.drawn and len(one.expects) < 2]
    causes = sorted({one.expects[0].cause for one in usable if _is_fault(one)})

    def one_of(cause: str) -> tuple[Scenario, layout.Node]:
        methods = [one for one in usable if (one.expects[0].cause if _is_fault(one) else "") == cause]
        return dice.choice(methods), dice.choice(NODES)

    for _ in range(MOST_DRAWS):
        parts = tuple(map(one_of, [""] if kind == NONE else dice.sample(causes, 1 if kind == ONE else 2)))
        if kind != TWO or _are_independent(*parts):
            churn = dice.choice(["", *CHURN])
            return Run(kind, parts, churn if all(scenario.bears_churn for scenario, _ in parts) else "")
    raise click.ClickException("no two scenarios are independent")


def _is_fault(scenario: Scenario) -> bool:
    return any(expect.severity != "info" for expect in scenario.expects)


def _are_independent(*parts: tuple[Scenario, layout.Node]) -> bool:
    """On different nodes, and with nothing in common that one could hide from the other."""
    one, other = (scenario.footprint(node, NODES) for scenario, node in parts)
    return one.isdisjoint(other)


def play(lab: Lab, run: Run, out: Path) -> list[str]:
    """What was wrong with the answer."""
    with ExitStack() as stack:
        sites = [(scenario, Site(lab, node)) for scenario, node in run.parts]
        for _, node in run.parts:
            stack.callback(lab.wait_for_kubelet, node)
        stack.callback(lab.wait_until_settled)
        churn = Scenario("churn", "", CHURN.get(run.churn, []), []), sites[0][1]
        # The churn's workload comes first, as it may not get to start once a fault is in. Its loop comes last.
        steps = [(fault, churn[1]) for fault in churn[0].faults[:-1]]
        steps += [
            (fault, site)
            for scenario, site in sorted(sites, key=lambda one: not one[0].starts_pods)
            for fault in scenario.faults
        ]
        for fault, site in (*steps, *((fault, churn[1]) for fault in churn[0].faults[-1:])):
            stack.callback(fault.undo, site)
            fault.apply(site)
        expected = [
            replace(one, says="", explains="") for scenario, site in sites for one in scenario.expected_at(site)
        ]
        arguments = [word for scenario, site in sites for word in shlex.split(site.fill(scenario.arguments))]
        shutil.rmtree(out, ignore_errors=True)
        words = [*lab.enter(), sys.executable, "-m", "netprobe", "map", "--out", str(out), *arguments]
        done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    if not (out / "report.json").exists():
        return [f"netprobe failed: {done.stderr[-300:]}"]
    report = json.loads((out / "report.json").read_text())
    if run.kind == NONE:
        return run.parts[0][0].judge(sites[0][1], expected, report)
    return complaints(expected, report)


@click.command(help=__doc__)
@click.option("--runs", type=click.IntRange(1), default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--only", multiple=True, type=int, metavar="N", help="Play only the run with this number. Repeatable.")
@click.option("--out", type=click.Path(path_type=Path), default="reports/campaign", help="Keeps each run's report.")
def main(runs: int, seed: int, only: tuple[int, ...], out: Path) -> None:
    dice = random.Random(seed)
    plan = {number: run for number in range(1, runs + 1) if (run := draw(dice)) and (not only or number in only)}
    played, right = Counter[str](), Counter[str]()
    with Lab("campaign").running() as lab:
        for number, run in plan.items():
            wrong = play(lab, run, out.absolute() / str(number))
            click.echo(f"{number:3} {'MISS' if wrong else 'ok  '} {run}  {'; '.join(wrong)}".rstrip(), err=True)
            causes = (f"`{scenario.expects[0].cause}`" for scenario, _ in run.parts if _is_fault(scenario))
            rows = ["all", run.kind, *(["with churn"] if run.churn else []), *causes]
            played.update(rows)
            right.update([] if wrong else rows)
    click.echo("| Runs | Played | Right |\n|---|---|---|")
    for row in sorted(played, key=lambda row: (row.startswith("`"), row)):
        click.echo(f"| {row} | {played[row]} | {right[row]} |")
    sys.exit(right["all"] < GOAL * played["all"] or right[NONE] < played[NONE])


if __name__ == "__main__":
    main()
