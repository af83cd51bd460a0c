"""The matrix judges groups of workloads. It must give what judging each pair by itself does."""

import json
import os
from collections import Counter
from dataclasses import replace
from itertools import permutations, product

import pytest

from netprobe.model.inventory import Platform
from netprobe.policy.matrix import Matrix
from netprobe.policy.matrix.changes import matrices, pair_changes
from netprobe.policy.network import NetworkJudge
from tests.policy.generated import FLAVOURS, Generator
from tests.policy.pairwise import pair_by_pair
from tests.policy.world import World, app, matrix, pod, thing

SEEDS = range(int(os.environ.get("NETPROBE_MATRIX_SEEDS", "12")))


def generated(flavour, seed):
    generator = Generator(flavour, seed)
    return World(*generator.workloads(), *generator.policies()).unplaced


def in_order(entries):
    return sorted(json.dumps(entry, sort_keys=True) for entry in entries)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_groups_get_the_answers_and_the_reasons_that_each_pair_does(flavour):
    listed = Counter()
    for seed in SEEDS:
        inventory = generated(flavour, seed)
        found, expected = matrix(inventory), pair_by_pair(inventory)
        allowed = [{"from": one.source, "to": one.target, "ports": one.ports} for one in expected.allowed]
        unknown = [
            {"from": one.source, "to": one.target, "ports": one.ports, "by": one.by, "why": one.why}
            for one in expected.unknown
        ]
        mesh = [
            {"from": one.source, "to": one.target, "port": one.port}
            | {"answer": one.ruling.answer, "by": one.ruling.by, "why": one.ruling.why}
            for one in expected.mesh
        ]
        for key, entries in (("allowed", allowed), ("unknown", unknown), ("mesh", mesh)):
            assert in_order(found[key]) == in_order(entries), (seed, key)
            listed[key] += len(entries)
    assert (bool(listed["allowed"]), bool(listed["unknown"])) == (True, True)
    assert bool(listed["mesh"]) == (flavour in ("linkerd", "istio"))


def test_so_do_they_where_the_enforcer_departs_from_the_rules():
    for seed in SEEDS:
        inventory = replace(generated("plain", seed), platform=Platform(cni="kube-router"))
        found, expected = matrix(inventory), pair_by_pair(inventory)
        allowed = [{"from": one.source, "to": one.target, "ports": one.ports} for one in expected.allowed]
        assert in_order(found["allowed"]) == in_order(allowed), seed
        # The oracle cuts the ports by one direction's rules alone, so it may miss a doubt that the other's raise.
        doubts = {(one["from"], one["to"]) for one in found["unknown"]}
        assert doubts >= {(one.source, one.target) for one in expected.unknown}, seed


def answer_in(listed, source, target, port):
    for one in listed["mesh"]:
        if (one["from"], one["to"], one["port"]) == (source, target, port):
            return one["answer"]
    for key, answer in (("unknown", "unknown"), ("allowed", "allow")):
        ranges = (one["ports"].get("TCP", ()) for one in listed[key] if (one["from"], one["to"]) == (source, target))
        if any(first <= port <= last for first, last in next(ranges, ())):
            return answer
    return "deny"


@pytest.mark.parametrize("flavour", ["plain", "calico", "istio"])
def test_the_changes_are_the_differences_of_the_two_lists(flavour):
    turns = Counter()
    for seed in SEEDS[: len(SEEDS) // 2]:
        generator = Generator(flavour, seed)
        workloads = generator.workloads()
        old, new = (World(*workloads, *generator.policies()).unplaced for _ in range(2))
        changes, before, after = pair_changes(*matrices(old, new)), matrix(old), matrix(new)
        for (source, target), port in product(permutations(before["workloads"], 2), (80, 4143, 9000)):
            turn = answer_in(before, source, target, port), answer_in(after, source, target, port)
            turns[turn] += 1
            for entries, wanted in ((changes.opened, ("deny", "allow")), (changes.closed, ("allow", "deny"))):
                holding = [
                    one["certain"]
                    for one in entries
                    if source in one["from"] and target in one["to"]
                    if any(first <= port <= last for first, last in one["ports"].get("TCP", ()))
                ]
                is_in_doubt = turn in ((wanted[0], "unknown"), ("unknown", wanted[1]))
                assert holding == ([True] if turn == wanted else [False] * is_in_doubt), (seed, source, target, port)
    assert (turns["deny", "allow"] > 0, turns["allow", "deny"] > 0) == (True, True)


def test_the_work_grows_with_the_workloads_and_not_with_their_pairs(monkeypatch):
    asked, judge = [], NetworkJudge.judge
    monkeypatch.setattr(NetworkJudge, "judge", lambda *arguments: asked.append(1) or judge(*arguments))

    def questions(number):
        things = [pod(f"w{n}") for n in range(number)]
        for n in range(number):
            rule = {"from": [{"podSelector": app(f"w{(n + 1) % number}")}], "ports": [{"port": 8080}]}
            things.append(thing("NetworkPolicy", f"w{n}", {"podSelector": app(f"w{n}"), "ingress": [rule]}))
        asked.clear()
        found = Matrix(World(*things).unplaced)
        reached = [
            group.bit_count() for n in range(number) for group, outcome in found.clients_of(n) if outcome.allowed
        ]
        assert reached == [1] * number
        return len(asked)

    assert questions(80) <= 2 * questions(40)
