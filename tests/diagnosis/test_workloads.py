"""Simulated: when a workload's trouble is a finding, how grave, and when it folds under another."""

from dataclasses import replace

import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.diagnostic import Diagnostic
from netprobe.model.inventory import Dependency, Pod, Service, Source, SourceKind, Trouble, TroubleKind, Workload
from netprobe.model.note import Note, NoteKind
from netprobe.model.report import Severity
from netprobe.model.snapshot import Snapshot
from tests.diagnosis import simulation as sim
from tests.diagnosis.simulation import NOW, cluster, findings, survey


def troubled(name, kind, age=0, network_error=False, **fields):
    trouble = Trouble(kind, Diagnostic(), NOW - age, logs_network_error=network_error)
    return Pod("app", f"{name}-x", f"workload/app/{name}", node="m1", labels={"app": name}, trouble=trouble, **fields)


def with_(pods=(), services=(), calls=(), **fields):
    base = cluster()
    return replace(
        base,
        pods=(*base.pods, *pods),
        services=(*base.services, *(Service("app", name, selector={"app": name}) for name in services)),
        dependencies=tuple(
            Dependency(f"workload/app/{a}", f"service/app/{b}", Source(SourceKind.LOG)) for a, b in calls
        ),
        **fields,
    )


@pytest.mark.parametrize(
    ("pod", "reported"),
    [
        (troubled("w", TroubleKind.CRASHING), True),
        (troubled("w", TroubleKind.CANT_START), True),
        (troubled("w", TroubleKind.STARTING, age=59), False),
        (troubled("w", TroubleKind.STARTING, age=61), True),
        (troubled("w", TroubleKind.UNSCHEDULABLE, age=59), False),
        (troubled("w", TroubleKind.UNSCHEDULABLE, age=61), True),
        (troubled("w", TroubleKind.CRASHING, batch=True), False),
        (troubled("w", TroubleKind.CRASHING, skip=True), False),
    ],
)
def test_grace(pod, reported):
    assert findings(survey(with_([pod]))) == ({("backend-not-running", "workload/app/w")} if reported else set())


def test_it_is_an_error_only_if_something_depends_on_it():
    pods = [troubled("w", TroubleKind.CRASHING)]
    alone = survey(with_(pods, ["w"]))
    assert (diagnose(alone).verdict, diagnose(alone, Severity.WARNING).verdict) == ("healthy", "broken")
    assert diagnose(survey(with_(pods, ["w"], [("s0", "w")]))).verdict == "broken"


@pytest.mark.parametrize(("network_error", "count"), [(True, 1), (False, 2)])
def test_a_crash_folds_under_a_network_fault_only_if_its_log_says_so(network_error, count):
    inventory = with_([troubled("w", TroubleKind.CRASHING, network_error=network_error)], calls=[("w", "s0")])
    assert len(findings(survey(inventory, sim.no_cluster_ips("m1")))) == count


def test_a_crash_does_not_fold_under_a_fault_on_another_node():
    inventory = with_([troubled("w", TroubleKind.CRASHING, network_error=True)], calls=[("w", "s0")])
    assert len(findings(survey(inventory, sim.no_cluster_ips("m2")))) == 2


def test_a_chain_of_crashes_folds_under_its_root():
    pods = [troubled(name, TroubleKind.CRASHING, network_error=True) for name in "ab"]
    inventory = with_([*pods, troubled("c", TroubleKind.CANT_START)], "abc", [("a", "b"), ("b", "c")])
    [finding] = diagnose(survey(inventory)).findings
    assert finding.where == ("workload/app/c",)
    assert {"workload/app/a", "workload/app/b"} <= set(finding.explains)


def test_two_that_wait_for_each_other_are_still_reported():
    pods = [troubled(name, TroubleKind.CRASHING, network_error=True) for name in "ab"]
    assert len(findings(survey(with_(pods, "ab", [("a", "b"), ("b", "a")])))) == 1


@pytest.mark.parametrize(
    ("fields", "mismatch"),
    [
        ({}, True),
        ({"workloads": (Workload("app", "w", "Deployment", {"app": "w"}, wanted=0),)}, False),
        ({"pods": [Pod("app", "w-1", "workload/app/w", labels={"app": "w"}, ending=True, batch=True)]}, False),
        ({"unlisted": {"deployments": Note(NoteKind.TEXT, text="forbidden")}}, False),
    ],
)
def test_an_empty_service_is_a_mismatch_only_if_nothing_would_ever_match(fields, mismatch):
    expected = {("service-selector-mismatch", "service/app/w")} if mismatch else set()
    assert findings(survey(with_(services=["w"], **fields))) == expected


def test_from_the_api_alone_a_quiet_node_is_three_causes_in_one():
    base = cluster()
    nodes = (replace(base.nodes[0], ready="Unknown"), *base.nodes[1:])
    [finding] = diagnose(Snapshot(1, replace(base, nodes=nodes), read_only=True)).findings
    assert (finding.cause, finding.basis, finding.where) == ("node-unreachable", "api", ("node/m0",))
    assert finding.alternatives == ("apiserver-unreachable", "kubelet-unreachable")
