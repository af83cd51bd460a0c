"""Simulated: ports on which a mesh's proxy waits for a client that waits for the server."""

from dataclasses import replace

import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.index import Index
from netprobe.model.mesh import Mesh, Proxy
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import GREETING, Outcome, Phase, Protocol, Result
from netprobe.model.snapshot import Observation
from netprobe.plan.mesh import mesh_checks
from tests.diagnosis.simulation import cluster, findings, survey
from tests.diagnosis.test_policies import CALLS, with_pods


def with_port(inventory, **changes):
    services = (
        replace(one, ports=(replace(one.ports[0], **changes),)) if one.name == "s1" else one
        for one in inventory.services
    )
    return replace(inventory, services=tuple(services))


@pytest.mark.parametrize(
    ("mesh", "port", "opaque", "stalls"),
    [
        (Mesh.LINKERD, {"name": "mysql", "skip": Note(NoteKind.MYSQL)}, (), True),
        (Mesh.LINKERD, {"name": "mysql"}, ((8001, 8001),), False),
        (Mesh.LINKERD, {"name": "mysql", "app_protocol": "tcp"}, (), False),
        (Mesh.LINKERD, {"name": "mysql-metrics"}, (), False),
        (Mesh.ISTIO, {"name": "smtp"}, (), True),
        (Mesh.ISTIO, {"name": "tcp-smtp"}, (), False),
        (Mesh.AMBIENT, {"name": "smtp"}, (), False),
    ],
)
def test_a_stall_is_predicted_from_a_ports_name(mesh, port, opaque, stalls):
    meshed = with_pods(cluster(), "s1", proxy=Proxy(mesh, "s1", opaque_ports=opaque))
    found = findings(survey(with_port(meshed, **port)))
    assert found == ({("mesh-protocol-stall", "service/app/s1")} if stalls else set())


def after(seconds, outcome, detail=""):
    return Result(
        outcome,
        Phase.RESPONSE,
        detail,
        connected=True,
        greeted=detail == GREETING,
        timings_ms={Phase.RESPONSE: seconds * 1000},
    )


@pytest.mark.parametrize(
    ("name", "heard", "counted", "expected"),
    [
        ("smtp", after(10, Outcome.RESET), "", [("error", "observed")]),
        ("smtp", after(0.1, Outcome.RESET), "", [("error", "predicted")]),
        ("smtp", after(0.1, Outcome.OK, GREETING), "", []),
        ("feed", None, "7000 s1.app.svc 3", [("warning", "observed")]),
        ("feed", None, "7000 s1.app.svc 2", []),
        ("feed", None, "7001 s1.app.svc 9", []),
        ("feed", None, "7000 s1.app.svc many", []),
    ],
)
def test_what_the_proxies_show(name, heard, counted, expected):
    """The client has two pods, whose counts add up."""
    meshed = replace(with_port(cluster(), name=name, port=7000), dependencies=(replace(CALLS, port=7000),))
    for workload in ("s0", "s1"):
        meshed = with_pods(meshed, workload, proxy=Proxy(Mesh.LINKERD, workload))
    snapshot, counters = survey(meshed), Result(Outcome.OK, Phase.RESPONSE, answers=(counted,))
    checks = mesh_checks(Index(meshed, snapshot.agents))
    assert any(check.probe.listen for check in checks) == bool(heard)
    seen = (Observation(one, (counters if one.probe.protocol is Protocol.DETECTIONS else heard,)) for one in checks)
    report = diagnose(replace(snapshot, observations=(*snapshot.observations, *seen)))
    assert [(one.severity, one.basis) for one in report.findings] == expected
