"""Each format, read back by a library that its users' tools would use."""

import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import jsonschema
import junitparser
import networkx as nx
import pytest
from markdown_it import MarkdownIt

from netprobe import api
from netprobe.analysis import analyse
from netprobe.gate.baseline import baseline_of
from netprobe.model.gate import Gate
from netprobe.report import folder, terminal
from netprobe.report.documents import report_schema, to_json
from netprobe.report.graphml import to_graphml
from netprobe.report.junit import to_junit
from netprobe.report.maps import Maps
from netprobe.report.markdown import to_markdown
from tests import recorded
from tests.conftest import ROOT
from tests.reports.samples import MARKUP, NAMES, analysed, hostile
from tests.running import netprobe

SCHEMA = jsonschema.Draft202012Validator(report_schema())
REMAKE = "run make example, or netprobe demo --out reports/example"


def totals(report):
    suites = junitparser.JUnitXml.fromstring(to_junit(report))
    stated = (suites.tests, suites.failures, suites.errors)
    suites.update_statistics()
    assert stated == (suites.tests, suites.failures, suites.errors)
    return suites.failures, suites.errors


@pytest.mark.parametrize("name", NAMES)
def test_every_format_agrees_with_the_report(name):
    report = analysed(name).report
    SCHEMA.validate(json.loads(to_json(report)))
    assert totals(report) == (sum(one.severity == "error" for one in report.findings), bool(report.incomplete))
    maps = Maps(analysed(name))
    assert all(f"`{one.cause}`" in to_markdown(report, maps.overview).decode() for one in report.findings)
    graph = nx.read_graphml(io.BytesIO(to_graphml(maps.graph)))
    marked = {key for _, keys in graph.nodes(data="findings", default="") for key in keys.split()}
    assert marked >= {one.id for one in report.findings if one.severity == "error"}
    assert bool(report.findings) or "broken" not in {state for *_, state in graph.edges(data="state")}


@pytest.mark.parametrize("change", [{"verdict": "fine"}, {"format": 2}, {"findings": [{"id": "a"}]}, {"untested": [1]}])
def test_the_schema_refuses_a_wrong_report(change):
    SCHEMA.check_schema(SCHEMA.schema)
    assert not SCHEMA.is_valid(json.loads(to_json(analysed("healthy").report)) | change)


def test_junit_has_no_failure_for_what_the_gate_lets_by():
    analysis = analysed("tunnel-filtered")
    known = replace(analysis.snapshot, gate=Gate(baseline=baseline_of(analysis.report)))
    assert (totals(analysis.report), totals(analyse(known).report)) == ((1, 0), (0, 0))


def test_the_summary_is_appended_and_a_bad_path_for_it_costs_nothing(tmp_path, monkeypatch):
    (tmp_path / "summary").write_text("an earlier step")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    netprobe("demo", cwd=tmp_path)
    own = (tmp_path / "reports/latest/summary.md").read_text()
    assert (tmp_path / "summary").read_text() == f"an earlier step\n\n{own}"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "no/such/folder")
    run = netprobe("demo", cwd=tmp_path)
    assert (run.returncode, "can't append" in run.stderr) == (0, True)


def test_hostile_text_stays_text_in_every_file(tmp_path):
    analysis = analyse(hostile())
    folder.write_report(tmp_path, analysis)
    texts = {path.name: path.read_text() for path in tmp_path.iterdir() if path.suffix not in (".png", ".json")}
    for name, text in (texts | {"terminal": terminal.render(analysis.report)}).items():
        assert all(line.isprintable() and not line.lstrip().startswith("::") for line in text.split("\n")), name
    for name in ("junit.xml", "topology.svg", "topology.graphml"):
        root = ElementTree.fromstring(texts[name])
        assert "<img src=x" in "".join(root.itertext())
        assert not any(element.tag.endswith(("img", "script")) for element in root.iter())
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(texts["summary.md"])
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert "html_block" not in {block.type for block in blocks}
    assert MARKUP in "".join(token.content for token in inline)


def test_the_python_api(tmp_path):
    survey = api.load(recorded.snapshot_of("pool-loses-api-cluster-ip"))
    [finding] = survey.findings
    assert (finding.cause, survey.report.verdict) == (api.Cause.SERVICE_PROXY_BROKEN, api.Verdict.BROKEN)
    states = {node: survey.graph.edges[f"node/{node}", "service/default/kubernetes"]["state"] for node in ("n1", "n3")}
    assert states == {"n1": "ok", "n3": "broken"}
    assert nx.has_path(survey.graph, "workload/shop/web", "workload/shop/ledger")
    (tmp_path / "report.json").write_bytes(to_json(survey.report))
    assert api.load_report(tmp_path) == survey.report
    with pytest.raises(api.NetprobeError, match="is a report, not a snapshot"):
        api.load(tmp_path / "report.json")


def test_the_manuals_python_example_prints_what_it_says(capsys, monkeypatch):
    code, output = (ROOT / "docs/python.md").read_text().split("```")[1:4:2]
    monkeypatch.chdir(ROOT)
    exec(code.removeprefix("python"))
    assert capsys.readouterr().out == output.lstrip()


def test_the_example_and_the_readme_are_what_the_demos_snapshot_gives_today(tmp_path):
    run, example = netprobe("demo", "--out", tmp_path), ROOT / "reports/example"
    # The picture and GraphML depend on the versions of their libraries.
    for name in ("snapshot.json", "report.json", "report.schema.json", "report.html", "junit.xml", "summary.md"):
        read = json.loads if name.endswith(".json") else str
        assert read((example / name).read_text()) == read((tmp_path / name).read_text()), REMAKE
    finding = " ".join(run.stdout.partition("\n\n")[0].split())
    assert finding in " ".join((ROOT / "README.md").read_text().split())
