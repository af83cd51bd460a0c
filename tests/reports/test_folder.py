"""What a run may replace in its report folder, and what it must keep."""

import json
import shutil
import socket
import sys
import tarfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from scapy.layers.inet import IP, TCP
from scapy.utils import wrpcap

from netprobe.cli import main
from netprobe.model.inventory import Inventory
from netprobe.model.note import Note, NoteKind
from netprobe.report.documents import load_snapshot, to_json
from tests import recorded
from tests.running import FILES, netprobe

HEALTHY, CAPTURED = recorded.snapshot_of("healthy"), recorded.snapshot_of("captured-in-transit")
# As the first release wrote it, from CAPTURED.
WITHOUT_CHECKSUMS = Path(__file__).parent / "folder-without-checksums.tar.gz"
OUT = Path("reports/latest")
NO_CLUSTER = ("map", "--kubeconfig", "mistyped")
USERS_FILES = {
    "junit.xml": b"<?xml version='1.0'?>\n<testsuites name='pytest'><testsuite name='netprobe'/></testsuites>\n",
    "summary.md": b"## The netprobe: incident\n\nMy notes\n",
    "report.json": b'{\n  "format": 1,\n  "verdict": "pass"\n}\n',
    "report.html": b"<!doctype html><title>Coverage</title>",
    "report.schema.json": b"{}",
    "snapshot.json": b'{"format":1,"volumes":[]}',
    "topology.svg": b"<svg/>",
    "topology.png": b"\x89PNG\r\n\x1a\n",
    "topology.graphml": b"<graphml/>",
    "last-survey.json": b"[]",
}


class Run(NamedTuple):
    code: int
    stdout: str
    stderr: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """In this process, which saves loading the libraries for each run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["netprobe", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Run(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def written_today(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    netprobe("map", "--from", CAPTURED, "--out", folder)
    return folder


@pytest.fixture(params=["written today", "without checksums"])
def incident(request, run, written_today):
    """The files of a survey with a capture, which are in OUT."""
    if request.param == "written today":
        shutil.copytree(written_today, OUT)
    else:
        unpack_without_checksums()
    return contents(OUT)


def unpack_without_checksums():
    with tarfile.open(WITHOUT_CHECKSUMS) as archive:
        OUT.mkdir(parents=True, exist_ok=True)
        for member in archive:
            (OUT / member.name).write_bytes(archive.extractfile(member).read())


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def verdict():
    return json.loads((OUT / "report.json").read_text())["verdict"]


def unredacted_files(folder):
    """By a Service's name, and by the first bytes of a capture."""
    files = contents(folder).items()
    return [name for name, content in files if b"catalog" in content or content.startswith(b"\xd4\xc3\xb2\xa1")]


def test_a_survey_replaces_all_of_the_last_ones_files(incident, run):
    assert run("map", "--from", HEALTHY)[::2] == (0, "")
    assert (set(contents(OUT)), verdict()) == (FILES, "healthy")


def test_so_it_does_after_a_run_that_left_the_checksums_out_of_date(run):
    run("map", "--from", HEALTHY)
    unpack_without_checksums()
    assert run("map", "--from", HEALTHY)[::2] == (0, "")
    assert (set(contents(OUT)), verdict()) == (FILES, "healthy")


@pytest.mark.parametrize("name", USERS_FILES)
def test_a_users_file_is_not_replaced(name, incident, run):
    (OUT / name).write_bytes(USERS_FILES[name])
    before = contents(OUT)
    for arguments in (("map", "--from", HEALTHY), ("demo",), NO_CLUSTER):
        assert contents(OUT) == before
        done = run(*arguments)
        assert (done.code, done.stdout, f"won't replace {OUT / name}:" in done.stderr) == (2, "", True)
    # The survey that was refused leaves no report that could pass for its own, and keeps the snapshot.
    assert contents(OUT)[name] == USERS_FILES[name]
    assert name in ("report.json", "last-survey.json") or verdict() == "inconclusive"
    assert before["snapshot.json"] in contents(OUT).values()


def test_nor_is_a_summary_that_the_user_has_added_to(incident, run):
    (OUT / "summary.md").write_bytes(edited := incident["summary.md"] + b"\nWe rebooted n4.\n")
    assert (run("map", "--from", HEALTHY).code, contents(OUT)["summary.md"]) == (2, edited)


def test_any_edit_shows_where_there_are_checksums(run, written_today):
    shutil.copytree(written_today, OUT)
    # As after `cp -r`, which copies in any order.
    (OUT / "snapshot.json").touch()
    (OUT / "report.html").write_bytes(edited := contents(OUT)["report.html"].replace(b"<h2", b"<p>Mine</p><h2"))
    assert (run("map", "--from", HEALTHY).code, contents(OUT)["report.html"]) == (2, edited)


def test_a_users_capture_stays_and_is_in_the_way_only_of_a_capture(incident, run):
    wrpcap(str(OUT / "capture.pcap"), [IP(src="192.0.2.1", dst="192.0.2.2") / TCP()], linktype=101)
    own = contents(OUT)["capture.pcap"]
    for arguments, code, clashes in [
        (("map", "--from", HEALTHY), 0, False),
        (NO_CLUSTER, 2, False),
        (("map", "--from", CAPTURED), 2, True),
        ((*NO_CLUSTER, "--capture"), 2, True),
    ]:
        done = run(*arguments)
        assert (contents(OUT).get("capture.pcap"), done.code, "won't replace" in done.stderr) == (own, code, clashes)
    assert "not redacted: capture.pcap" in run("map", "--from", CAPTURED, "--redact").stderr


def test_the_empty_file_of_a_redirection_is_no_clash(run):
    OUT.mkdir(parents=True)
    (OUT / "report.json").touch()
    assert (run("map", "--from", HEALTHY).code, verdict()) == (0, "healthy")


def kubeconfig_for(server):
    cluster = {"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.getsockname()[1]}"}}
    context = {"name": "c", "context": {"cluster": "c"}}
    kubeconfig = {"current-context": "c", "contexts": [context], "clusters": [cluster]}
    Path("kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    return "kubeconfig"


def test_a_clash_is_told_before_the_cluster_is_asked_anything(run):
    OUT.mkdir(parents=True)
    (OUT / "junit.xml").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = run("map", "--kubeconfig", kubeconfig_for(server), "--timeout", "1")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (done.code, "won't replace" in done.stderr, contents(OUT)) == (2, True, {"junit.xml": b"mine"})


def test_a_file_that_appears_during_the_survey_stays_too(run):
    OUT.mkdir(parents=True)
    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(60)

    def write_when_asked():
        with server, server.accept()[0]:
            (OUT / "junit.xml").write_text("mine")

    kubeconfig = kubeconfig_for(server)
    (thread := threading.Thread(target=write_when_asked)).start()
    done = run("map", "--kubeconfig", kubeconfig, "--timeout", "2")
    thread.join()
    assert (contents(OUT)["junit.xml"], verdict(), "won't replace" in done.stderr) == (b"mine", "inconclusive", True)


def test_runs_that_survey_nothing_keep_the_last_snapshot_and_its_capture(incident, run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        unreachable = ("map", "--kubeconfig", kubeconfig_for(closed), "--timeout", "2")
        for arguments in (NO_CLUSTER, ("demo",), (*unreachable, "--context", "mistyped"), unreachable):
            done, files = run(*arguments), contents(OUT)
            kept = (files.get("last-survey.json"), files.get("last-survey.pcap"))
            assert kept == (incident["snapshot.json"], incident["capture.pcap"])
            assert set(files) == {*FILES, "last-survey.json", "last-survey.pcap"}
            assert f"kept as {OUT / 'last-survey.json'}" in done.stderr
    assert (verdict(), b"<error" in files["junit.xml"]) == ("inconclusive", True)

    # The kept snapshot passes for nothing that is asked of the folder.
    for arguments, code in [
        (("map", "--from", OUT), 3),
        (("map", "--from", CAPTURED, "--baseline", OUT, "--out", "other"), 1),
        (("diff", CAPTURED, OUT), 3),
    ]:
        done = run(*arguments)
        assert (done.code, str(OUT / "last-survey.json") in done.stderr) == (code, True)

    assert run("map", "--from", OUT / "last-survey.json").code == 1
    assert (set(contents(OUT)), contents(OUT)["capture.pcap"]) == ({*FILES, "capture.pcap"}, incident["capture.pcap"])


@pytest.mark.parametrize(
    "changes",
    [
        {"cut_short": Note(NoteKind.INTERRUPTED)},
        {"inventory": Inventory(taken=1, unlisted={"nodes": Note(NoteKind.TEXT, text="forbidden")}), "read_only": True},
        {"read_only": True},
    ],
    ids=["interrupted before any probe", "allowed to list nothing", "read-only"],
)
def test_a_survey_that_sent_no_probe_keeps_the_last_one(changes, run):
    unpack_without_checksums()
    snapshot = replace(load_snapshot(HEALTHY), agents=(), observations=(), **changes)
    Path("unprobed.json").write_bytes(to_json(snapshot))
    assert (run("map", "--from", "unprobed.json").code, (OUT / "last-survey.json").exists()) == (3, True)


@pytest.mark.parametrize(
    ("source", "out"),
    [
        (OUT, OUT),
        (OUT / "snapshot.json", "reports/../reports/latest/"),
        ("link", OUT),
        (OUT, "link"),
        (OUT / "copy.json", OUT),
        (OUT, "reports"),
    ],
    ids=str,
)
def test_a_snapshot_is_not_redacted_into_its_own_folder(source, out, run):
    unpack_without_checksums()
    Path("link").symlink_to(OUT)
    shutil.copy(OUT / "snapshot.json", OUT / "copy.json")
    before = contents("reports")
    done = run("map", "--from", source, "--redact", "--out", out)
    assert contents("reports") == before
    assert (done.code, "Pass another --out" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "runs",
    [
        [("map", "--from", "copy.json", "--redact")],
        [("map", "--from", OUT, "--redact", "--out", "public"), ("map", "--from", "public")],
        [(*NO_CLUSTER, "--redact")],
        [NO_CLUSTER, (*NO_CLUSTER, "--redact")],
    ],
    ids=["a copy or a pipe", "a redacted one", "no cluster", "no cluster twice"],
)
def test_an_unredacted_snapshot_moves_out_of_a_folder_that_becomes_redacted(runs, run):
    unpack_without_checksums()
    before = contents(OUT)
    shutil.copy(OUT / "snapshot.json", "copy.json")
    Path("reports/latest.unredacted").write_text("mine")
    done = [run(*arguments) for arguments in runs][-1]
    assert contents("reports/latest.unredacted-2") == {name: before[name] for name in ("snapshot.json", "capture.pcap")}
    assert (unredacted_files(OUT), "latest.unredacted-2/snapshot.json" in done.stderr) == ([], True)


def test_the_draft_of_a_killed_run_leaves_a_redacted_folder(run, written_today):
    shutil.copytree(written_today, OUT / ".draft-1")
    assert (run("map", "--from", CAPTURED, "--redact").code, unredacted_files(OUT)) == (1, [])


@pytest.mark.parametrize(("artifact", "says"), [("full", "isn't empty"), ("reports", "Give each its own folder")])
def test_an_artifact_needs_a_folder_of_its_own(artifact, says, run):
    Path("full").mkdir()
    Path("full/notes").write_text("mine")
    done = run("map", "--from", HEALTHY, "--public", "--artifact", artifact)
    assert (done.code, says in done.stderr, contents(".")) == (2, True, {"full/notes": b"mine"})
