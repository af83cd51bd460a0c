"""A live survey in a CI job that anyone can read."""

import pytest

from lab.faults import Site
from lab.scenarios import SCENARIOS

pytestmark = [pytest.mark.lab, pytest.mark.long]


def test_nothing_that_leaves_the_job_names_the_cluster(lab, run_map, tmp_path):
    artifact, summary = tmp_path / "artifact", tmp_path / "summary"
    with SCENARIOS["selector-typo"].injected(Site(lab, lab.nodes[0])):
        # While it waits, its progress names the finding.
        run = run_map(f"--public --artifact {artifact} --wait 20s", GITHUB_STEP_SUMMARY=summary)
    published = b"".join(path.read_bytes() for path in (summary, *artifact.iterdir()))
    published += (run.stdout + run.stderr).encode()
    assert (run.code, "service-selector-mismatch" in run.stdout) == (1, True)
    assert [name for name in (b"catalog", b"ledger", b"10.77.0.11") if name in published] == []
    assert "service/shop/catalog" in run.report["findings"][0]["where"]
