"""The evaluators, against what the real CNIs and meshes were seen to do."""

from pathlib import Path

import pytest

from netprobe.model.flow import Answer
from tests import observed


@pytest.mark.parametrize(
    ("name", "cni", "most_unknown"),
    [
        ("kube-router", "kube-router", 0.04),
        ("calico-vxlan", "Calico", 0.02),
        ("calico-bgp", "Calico", 0.02),
        ("linkerd", "", 0.02),
        ("istio-ambient", "", 0.02),
        ("istio-sidecars", "", 0.02),
    ],
)
def test_no_answer_goes_against_what_was_seen(name, cni, most_unknown):
    seen = observed.load(name)
    assert seen["version"].lstrip("v") in (Path(__file__).parents[2] / "docs/compatibility.md").read_text()
    assert seen["version"]
    answers, wrong = observed.compare(seen, cni)
    assert wrong == []
    # Agreeing by saying nothing would be easy.
    assert answers[Answer.UNKNOWN] <= answers.total() * most_unknown


def test_kube_routers_departures_cast_no_doubt_under_another_cni():
    seen = observed.load("kube-router")
    seen["trials"] = seen["trials"][:20]
    (here, _), (elsewhere, departures) = (observed.compare(seen, cni) for cni in ("kube-router", "Cilium"))
    assert departures
    assert elsewhere[Answer.UNKNOWN] + len(departures) <= here[Answer.UNKNOWN]
