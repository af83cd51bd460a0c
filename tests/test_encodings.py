"""Each kind of file reads alike in every encoding that editors and shells save it in."""

import gzip
import json
from functools import partial

import pytest
import yaml

from netprobe.kube.client.kubeconfig import Context, find_context
from netprobe.report.documents import load_snapshot
from tests import recorded
from tests.policy.test_command import THINGS, YAML, answer

ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_snapshot(encoding, tmp_path):
    original = recorded.snapshot_of("healthy")
    (tmp_path / "saved.json").write_bytes(gzip.decompress(original.read_bytes()).decode().encode(encoding))
    assert load_snapshot(tmp_path / "saved.json") == load_snapshot(original)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("dump", [yaml.safe_dump, partial(json.dumps, indent="\t")], ids=["yaml", "json"])
def test_a_kubeconfig(encoding, dump, tmp_path):
    document = {
        "current-context": "é",
        "contexts": [{"name": "é", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://a.test"}}],
    }
    (tmp_path / "config").write_bytes(dump(document).encode(encoding))
    assert find_context(str(tmp_path / "config"), None) == Context("é", {"server": "https://a.test"}, {})


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_manifests(encoding):
    assert answer(YAML.encode(encoding)) == answer(YAML)


def test_manifests_that_were_joined_with_cat():
    files = [yaml.safe_dump(item, explicit_start=True).encode("utf-8-sig") for item in THINGS]
    assert answer(b"".join(files)) == answer(YAML)
