"""Breaks the lab at random, over and over, and counts how often netprobe names the right cause and place."""

import json
import random
import shlex
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import click

from lab import layout
from lab.churn import CHURN
from lab.cluster import Lab
from lab.faults import Site
from lab.scenario import Scenario, complaints
from lab.scenarios import SCENARIOS
from lab.settings import USUAL
from lab.shell import LabError

NONE, ONE, TWO = "no fault", "one fault", "two faults"
SHARES = {NONE: 4, ONE: 11, TWO: 5}
GOAL = 0.98
NODES = layout.nodes(USUAL.nodes)

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    kind: str
    parts: tuple[tuple[Scenario, layout.Node], ...]
    churn: str

    def __str__(self) -> str:
        parts = " + ".join(f"{scenario.name} on {node.name}" for scenario, node in self.parts)
        return f"{parts}, with {self.churn}" if self.churn else parts


def draw(seed: int) -> Iterator[Run]:
    """A cause first and then one of its methods, so that a cause with many methods isn't drawn more often."""
    dice = random.Random(seed)
    methods = defaultdict(list)
    for one in SCENARIOS.values():
        if one.shape == USUAL and one.drawn and len(one.expects) < 2:
            methods[one.expects[0].cause if _is_fault(one) else NONE].append(one)
    decks = {cause: _deck(scenarios, dice) for cause, scenarios in methods.items()}
    faults = [one for cause in methods if cause != NONE for one in methods[cause]]
    causes = _deck([cause for cause in methods if cause != NONE], dice)
    for kind in _deck([kind for kind, share in SHARES.items() for _ in range(share)], dice):
        parts = [(next(decks[NONE if kind == NONE else next(causes)]), dice.choice(NODES))]
        seconds = [(one, node) for one in faults for node in NODES if _are_independent(parts[0], (one, node))]
        parts += [dice.choice(seconds)] if kind == TWO and seconds else []
        churn = dice.choice(["", *CHURN]) if all(scenario.bears_churn for scenario, _ in parts) else ""
        yield Run(ONE if kind == TWO and not seconds else kind, tuple(parts), churn)


def _deck(cards: list[T], dice: random.Random) -> Iterator[T]:
    """Each comes up once before any comes up again."""
    while True:
        yield from dice.sample(cards, len(cards))


def _is_fault(scenario: Scenario) -> bool:
    return any(expect.severity != "info" for expect in scenario.expects)


def _are_independent(*parts: tuple[Scenario, layout.Node]) -> bool:
    """On different nodes, and with nothing in common that one could hide from the other."""
    one, other = (scenario.footprint(node, NODES) for scenario, node in parts)
    return one.isdisjoint(other) and len({expect.cause for scenario, _ in parts for expect in scenario.expects}) == 2


def play(lab: Lab, run: Run, out: Path) -> list[str]:
    """What was wrong with the answer."""
    with ExitStack() as stack:
        sites = [(scenario, Site(lab, node)) for scenario, node in run.parts]
        for _, node in run.parts:
            stack.callback(lab.wait_for_kubelet, node)
        stack.callback(lab.wait_until_settled)
        # Pods may not get to start once a fault is in, so they come first. The churn's loop comes last.
        churn = [(fault, sites[0][1]) for fault in CHURN.get(run.churn, [])]
        ordered = sorted(sites, key=lambda one: not one[0].starts_pods)
        faults = [(fault, site) for scenario, site in ordered for fault in scenario.faults]
        for fault, site in (*churn[:-1], *faults, *churn[-1:]):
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
    plan = {
        number: run for number, run in zip(range(1, runs + 1), draw(seed), strict=False) if not only or number in only
    }
    played, right = Counter[str](), Counter[str]()
    with Lab("campaign").running() as lab:
        for number, run in plan.items():
            try:
                wrong = play(lab, run, out.absolute() / str(number))
            except LabError as error:
                click.echo(f"{number:3} the lab failed, so it is started again and the run repeated: {error}", err=True)
                lab.down()
                lab.up(tethered=True)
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
