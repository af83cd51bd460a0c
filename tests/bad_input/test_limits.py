"""Files beyond the limits, and a full disk."""

import gzip
import shlex
import subprocess
import sys

import pytest

from netprobe.errors import NetprobeError
from netprobe.report import documents
from tests import recorded
from tests.running import FILES, netprobe

BROKEN, HEALTHY = map(recorded.snapshot_of, ("tunnel-filtered", "healthy"))
BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{i + 1}: &a{i + 1} {{<<: {{}}, a: *a{i}, b: *a{i}}}\n" for i in range(60))
MERGES = "a0: &a0 {a: b}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(60))
LONG = f"a0: &a0 {'x' * 2000}\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(5))
DEEP = '{"format": 1, "x": ' + "[" * 100_000 + "]" * 100_000 + "}"


@pytest.mark.parametrize(
    ("command", "content", "words"),
    [
        ("policy FILE", BOMB, "aliases stand for more than 1,000,000"),
        ("policy FILE", DEEP, "nested"),
        ("map --config FILE", BOMB, "aliases stand for more than 1,000,000"),
        ("map --config FILE", DEEP, "nested"),
        ("map --config /dev/zero", "", "larger than 4 MiB"),
        ("map --kubeconfig FILE", MERGES, "aliases stand for more than 1,000,000"),
        ("map --kubeconfig FILE", LONG, "aliases stand for more than 1,000,000"),
        ("map --kubeconfig /dev/zero", "", "larger than"),
        ("map --from FILE", DEEP, "nested"),
        ("diff FILE FILE", DEEP, "nested"),
    ],
    ids=lambda value: value[:24],
)
def test_a_file_beyond_the_limits_is_refused(command, content, words, tmp_path):
    (tmp_path / "FILE").write_text(content)
    run = netprobe(*command.split(), cwd=tmp_path)
    assert (run.returncode, words in run.stderr) == (2, True), run.stderr


def test_a_snapshot_is_measured_before_it_is_read(tmp_path):
    with (file := tmp_path / "sparse.json").open("wb") as opened:
        opened.truncate(2**40)
    with pytest.raises(NetprobeError, match="larger than 1,024 MiB"):
        documents.load_snapshot(file)


@pytest.mark.parametrize("last", [b"", gzip.compress(b" ")], ids=["honest", "understated"])
def test_a_snapshot_that_unpacks_beyond_the_limit_is_refused(last, monkeypatch):
    monkeypatch.setattr(documents, "MAX_MIB", 2)
    with pytest.raises(NetprobeError, match="unpacked, is larger than 2 MiB"):
        documents.read_snapshot(gzip.compress(bytes(3 * 2**20)) + last, "bomb.gz")


@pytest.mark.parametrize("room", [0, 300], ids=["for no file", "for some files"])
def test_a_full_disk_leaves_the_earlier_report_whole(room, tmp_path):
    """On a real file system of 4 MiB, in a mount namespace of its own."""
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if subprocess.run([*isolated, "mount -t tmpfs none ."], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("no file system can be mounted here")
    replay = f"{shlex.quote(sys.executable)} -m netprobe map --out disk/report --from"
    script = f"""
        mkdir disk; mount -t tmpfs -o size=4m none disk
        {replay} {shlex.quote(str(HEALTHY))} >/dev/null; cp -r disk/report before
        cat /dev/zero >disk/filler 2>/dev/null || truncate -s -{room}K disk/filler
        {replay} {shlex.quote(str(BROKEN))} || echo "exit $?"; cp -r disk/report after
    """
    run = subprocess.run([*isolated, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    before, after = (
        {one.name: one.read_bytes() for one in (tmp_path / name).iterdir()} for name in ("before", "after")
    )
    assert (after.keys(), after == before) == (FILES, True)
    assert ("overlay-broken" in run.stdout, run.stdout.endswith("exit 2\n")) == (True, True)
    assert ("No space left" in run.stderr, "is unchanged" in run.stderr) == (True, True)


def test_a_file_that_cant_be_replaced_leaves_the_earlier_report_whole(tmp_path):
    netprobe("map", "--from", HEALTHY, "--out", "out", cwd=tmp_path)
    (picture := tmp_path / "out/topology.png").unlink()
    before = {one: one.read_bytes() for one in picture.parent.iterdir()}
    picture.mkdir()
    run = netprobe("map", "--from", BROKEN, "--out", "out", cwd=tmp_path)
    assert (run.returncode, "topology.png: Is a directory" in run.stderr) == (2, True)
    assert {one: one.read_bytes() for one in before} == before


def test_a_full_standard_output_is_named(tmp_path):
    command = f"{shlex.quote(sys.executable)} -m netprobe demo >/dev/full"
    run = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, "can't write to standard output: No space left" in run.stderr) == (2, True)
