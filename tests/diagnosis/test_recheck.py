from dataclasses import replace

import pytest

from netprobe.model.diagnostic import Diagnostic
from netprobe.model.inventory import Inventory, Node, Trouble, TroubleKind
from netprobe.survey.recheck import changed_between, quiet_between
from tests.diagnosis.simulation import cluster


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ({}, False),
        ({"ready": False, "trouble": Trouble(TroubleKind.LOST_READINESS, Diagnostic())}, False),
        ({"ready": False, "trouble": Trouble(TroubleKind.CRASHING, Diagnostic())}, True),
        ({"ending": True}, True),
        ({"uid": "reborn"}, True),
        ({"restarts": 1}, True),
    ],
)
def test_a_pod_that_changed_takes_its_service_with_it(change, counts):
    before = cluster()
    after = replace(before, pods=(replace(before.pods[0], **change), *before.pods[1:]))
    assert changed_between(before, after) == (("pod/app/s0-0", "service/app/s0") if counts else ())


def test_a_node_is_quiet_only_if_its_lease_was_seen_not_to_move():
    def leases(*times):
        return Inventory(nodes=tuple(Node(name, lease_renewed=time) for name, time in zip("abc", times, strict=True)))

    assert quiet_between(leases(5, 5, None), leases(15, 5, None)) == ["b"]
