"""Each kind of file reads alike in every encoding that editors and shells save it in."""

import gzip

import pytest

from netprobe.report.documents import load_snapshot
from tests import recorded

ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_snapshot(encoding, tmp_path):
    original = recorded.snapshot_of("healthy")
    (tmp_path / "saved.json").write_bytes(gzip.decompress(original.read_bytes()).decode().encode(encoding))
    assert load_snapshot(tmp_path / "saved.json") == load_snapshot(original)
