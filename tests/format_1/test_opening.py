"""Files of format 1 open whole. Those beside this one, and most recordings, are as its release wrote or read them.

The snapshot and the report are of one survey of the lab, with this configuration and the pods of talkative.yaml.
"""

import gzip
import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

from netprobe.model.diagnostic import Diagnostic, Reason
from netprobe.model.inventory import Source
from netprobe.model.note import Note, NoteKind, message_note
from netprobe.model.problems import Problem
from netprobe.report.documents import load_either, load_snapshot, read_snapshot, to_json
from tests import recorded
from tests.kube.messages import MESSAGES, SECRET
from tests.running import netprobe

FOLDER = Path(__file__).parent
SNAPSHOT, REPORT, CONFIG = FOLDER / "snapshot.json.gz", FOLDER / "report.json", FOLDER / "netprobe.yaml"
# Fields of the oldest recordings, which no release read.
NEVER_RELEASED = {("pods", "meshed"), ("policies",)}
RENAMED = {"proxied_calls": "detours"}


def stored(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def lost(before, after, path=()):
    """The values of `before` that `after` lacks, each with its path."""
    if before == after or (before == "" and after is None):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            yield from lost(value, after.get(key, "no such field"), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, pair in enumerate(zip(before, after, strict=True)):
            yield from lost(*pair, (*path, position))
    else:
        yield path, before


def in_words(value):
    """The value as JSON, with each typed fact in the words that format 1 stored in its place."""
    if isinstance(value, Source | Note):
        return str(value)
    if is_dataclass(value):
        value = {RENAMED.get(field.name, field.name): getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: in_words(part) for key, part in value.items()}
    return list(map(in_words, value)) if isinstance(value, tuple | list) else value


def is_a_message(path, value):
    is_detail = path[-1] == "detail" and (path[0] == "agents" or value.startswith("gRPC"))
    return is_detail or (path[0] == "inventory" and path[-1] in ("message", "ready_message", "failure"))


def test_every_value_of_a_snapshot_is_kept_but_the_text_of_messages():
    opened = 0
    for file in (SNAPSHOT, *recorded.FOLDER.glob("*.json.gz")):
        if (before := stored(file))["format"] != 1:
            continue
        opened, after = opened + 1, in_words(load_snapshot(file))
        for path, value in lost(before | {"format": 2}, after):
            if path[:2] == ("inventory", "services") and path[3:] == ("ca",):
                assert {"".join(port["ca_bundles"]) for port in after["inventory"]["services"][path[2]]["ports"]} <= {
                    value
                }
            else:
                assert is_a_message(path, value) or path[1::2] in NEVER_RELEASED, (file.name, path)
    assert opened > 200


def test_every_value_of_a_report_is_kept_but_the_text_of_messages():
    before, after = json.loads(REPORT.read_bytes()), json.loads(to_json(load_either(REPORT)))
    reworded = {before["findings"][path[1]]["where"][0]: path[2:] for path, _ in lost(before, after)}
    names = ("image-name", "missing-secret", "refused", "start-error")
    assert reworded == {f"workload/talkative/{name}": ("summary",) for name in names}
    assert (SECRET in str(before), SECRET in str(after)) == (True, False)


def test_a_new_report_opens_unchanged(tmp_path):
    netprobe("map", "--from", SNAPSHOT, "--out", tmp_path)
    assert to_json(load_either(tmp_path)) == (tmp_path / "report.json").read_bytes()


def test_what_a_credential_plugin_printed_is_dropped():
    why = "nothing was surveyed: the kubeconfig's credential plugin 'login' failed"
    document = {"format": 1, "inventory": {}, "cut_short": f"{why}: {SECRET}. Log in"}
    assert str(read_snapshot(json.dumps(document).encode(), "blank").cut_short) == why


@pytest.mark.parametrize(
    ("sentence", "note"),
    [
        ("it is a virtual node", Note(NoteKind.VIRTUAL_NODE)),
        (
            "one of its pods is on w1, and it runs Windows",
            Note(NoteKind.POD_ON_UNFIT_NODE, name="w1", cause=Note(NoteKind.NOT_LINUX, value="Windows")),
        ),
        ("only 300 of 412 were read; narrow the survey with -n", Note(NoteKind.MANY_CONFIG_MAPS, value="300 of 412")),
        ("no route to host", message_note(Diagnostic(problems=(Problem.NO_ROUTE,)))),
        ("a sentence that no note has", Note(NoteKind.TEXT, text="a sentence that no note has")),
    ],
)
def test_a_sentence_becomes_the_note_that_prints_it(sentence, note):
    document = {"format": 1, "inventory": {"unlisted": {"pods": sentence}}, "gaps": [{"what": "a", "why": sentence}]}
    snapshot = read_snapshot(json.dumps(document).encode(), "old")
    assert (snapshot.inventory.unlisted["pods"], snapshot.gaps[0].why, str(note)) == (note, note, sentence)


def test_an_agents_reason_is_found_in_the_message_that_format_1_stored():
    document = stored(SNAPSHOT)
    message = f'Internal error occurred: failed calling webhook "a.b": Post "https://a.b.svc/{SECRET}"'
    document["agents"][0] |= {"state": "refused", "detail": message}
    agent = read_snapshot(json.dumps(document).encode(), "old").agents[0]
    assert (agent.reason, SECRET in repr(agent)) == (Reason.WEBHOOK_FAILED, False)


def test_a_replay_gives_the_stored_report_without_its_passwords(tmp_path, monkeypatch):
    assert SECRET.encode() in gzip.decompress(SNAPSHOT.read_bytes())
    monkeypatch.setenv("PAY_API_KEY", "a key")
    run = netprobe("map", "--from", SNAPSHOT, "--config", CONFIG, "--out", tmp_path, "--format", "json")
    now, then = json.loads(run.stdout), json.loads(REPORT.read_bytes())
    assert run.returncode == 1
    for field in ("verdict", "gate", "cluster", "untested"):
        assert now[field] == then[field]
    kept = ("id", "severity", "basis", "where", "evidence", "explains", "standing")
    assert [[one[key] for key in kept] for one in now["findings"]] == [
        [one[key] for key in kept] for one in then["findings"]
    ]
    assert "StartError: program redis-server" in run.stdout
    assert [file.name for file in tmp_path.iterdir() if SECRET.encode() in file.read_bytes()] == []


def test_a_stored_report_is_still_a_baseline(tmp_path):
    assert netprobe("map", "--from", SNAPSHOT, "--baseline", REPORT, "--out", tmp_path).returncode == 0
    changes = json.loads(netprobe("diff", REPORT, tmp_path, "--format", "json").stdout)
    assert (changes["broke"], changes["healed"]) == ([], [])


@pytest.mark.parametrize("lead", ["a/b can't start, and not because of the network", "found: p on n1 is not well"])
def test_a_finding_that_an_aggregator_held_open_loses_its_message_too(lead):
    document, finding = stored(SNAPSHOT), json.loads(REPORT.read_bytes())["findings"][0]
    held = [finding | {"summary": f"{lead}: {text}", "evidence": [f"{lead}: {text}"]} for text in MESSAGES]
    snapshot = read_snapshot(json.dumps(document | {"watch": {"held": held}}).encode(), "held")
    assert [one.summary for one in snapshot.watch.held] == [f"{lead}: {shown}" for shown in MESSAGES.values()]
    assert SECRET not in repr(snapshot)
