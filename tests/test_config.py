"""The configuration file."""

import pytest
import trustme

from netprobe.cli.config import read_config
from netprobe.errors import NetprobeError
from netprobe.model.target import Hop, Target
from tests.running import netprobe

GATEWAY = """\
x-site: &site site-1
targets:
  - tcp://db.example.com:5432
  - url: https://gateway.example.com/pinglink
    caFile: ca.pem
    tokenFile: token
    edge: *site
    behind:
      - http://127.0.0.1:3000/pinglink
      - {url: "unix:///run/plugin.sock", edge: site-2}
"""
GATE = """\
expectations:
  - namespace: shop
    from: deploy/web
    mustReach: svc/catalog:80
    maxLatency: 50ms
  - from: {nodes: pool=gpu}
    mustNotReach: tcp://db:1
    aliveFrom: here
waivers:
  - id: overlay-broken:node/n1
    reason: replaced soon
    expires: 2030-01-31
"""


@pytest.fixture
def saved(tmp_path):
    authority = trustme.CA()
    (tmp_path / "ca.pem").write_bytes(authority.private_key_pem.bytes() + authority.cert_pem.bytes())
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    (tmp_path / "two-lines").write_text("s3cret\r\nX-Other: header")

    def save(text, encoding="utf-8"):
        (tmp_path / "netprobe.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "netprobe.yaml"

    return save


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_gateway_with_its_hops(encoding, end, saved):
    plain, gateway = read_config(saved(GATEWAY.replace("\n", end), encoding)).targets
    assert plain == Target("tcp://db.example.com:5432")
    assert gateway.behind == (Hop("http://127.0.0.1:3000/pinglink", "site-1"), Hop("unix:///run/plugin.sock", "site-2"))
    assert (gateway.token, "s3cret" in repr(gateway)) == ("s3cret", False)
    assert ("BEGIN CERTIFICATE" in gateway.ca, "PRIVATE" in gateway.ca) == (True, False)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_anchors_and_other_spellings_read_like_a_clean_file(encoding, end, saved):
    loose = """\
x-web: &web {namespace: shop, from: deployment/web}
targets:
expectations:
  - <<: *web
    mustReach: service/catalog:80
    maxLatency: 0.05 s
  - {from: {nodes: {pool: gpu}}, mustNotReach: "tcp://db:1", aliveFrom: here}
waivers:
  - {id: "overlay-broken:node/n1", reason: replaced soon, expires: "2030-01-31"}
"""
    assert read_config(saved(loose.replace("\n", end), encoding)).gate == read_config(saved(GATE)).gate


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("expectations:", "expectation:", ":1: expectation is no known field; did you mean expectations?"),
        ("mustReach", "must_reach", ":4: expectations[0].must_reach is no known field; did you mean mustReach?"),
        ("50ms", "50", ":5: expectations[0].maxLatency must be a time such as 50ms"),
        ("maxLatency: 50ms", "maxLoss: 0.05", "must be a share such as 5%"),
        ("aliveFrom: here", "maxLoss: 1%", ":8: expectations[1].maxLoss goes only with mustReach"),
        ("deploy/web", "svc/web", ":3: expectations[0].from must be a workload"),
        ("deploy/web", "deplyo/web", "deploy"),
        ("{nodes:", "{node:", ":6: expectations[1].from.node is no known field; did you mean nodes?"),
        (
            "pool=gpu",
            "pool=gpu,zone=b",
            ":6: expectations[1].from.zone=b is no known field; write `key: value`, and in",
        ),
        ("pool=gpu", "pool=gpu,spot", ":6: expectations[1].from.spot is no known field"),
        ("{nodes: pool=gpu}", "{namespace: a, pods:app=web}", "put a space after the colon, as in `pods: app=web`"),
        ("{nodes: pool=gpu}", "{namespace: a, nodes: }", ":6: expectations[1].from.nodes has no selector"),
        ("pool=gpu", "{pool: 'gpu,zone=b'}", ":6: expectations[1].from.nodes.pool is no valid value"),
        ("pool=gpu", "'pool in (gpu cpu)'", "has 'gpu cpu', which is no valid value"),
        ("maxLatency: 50ms", "maxLatncy:", ":5: expectations[0].maxLatncy is no known field; did you mean maxLatency?"),
        ("pool=gpu", "pool gpu", "must be a selector"),
        ("overlay-broken:", "overlay-borken:", ":10: waivers[0].id must start with a cause, not 'overlay-borken'; did"),
        ("2030-01-31", "31/01/2030", ":12: waivers[0].expires must be a day"),
        ("2030-01-31", "2030-02-31", ":12: "),
        ("    expires: 2030-01-31\n", "", "expires is missing"),
        ("    reason: replaced soon\n", "", "reason is missing"),
    ],
)
def test_a_mistake_in_the_gate_is_named_with_its_line(old, new, message, saved):
    with pytest.raises(NetprobeError) as refused:
        read_config(saved(GATE.replace(old, new)))
    assert message in str(refused.value)


def test_a_quoted_selector_keeps_all_its_terms(saved):
    expectation = read_config(saved(GATE.replace("pool=gpu", '"pool=gpu,zone=b"'))).gate.expectations[1]
    assert str(expectation.source.selector) == "pool=gpu,zone=b"


def test_a_key_that_stands_twice_in_json(tmp_path):
    (tmp_path / "netprobe.json").write_text('{"targets": ["tcp://a:1"],\n"targets": []}')
    with pytest.raises(NetprobeError, match=":2: targets appears twice"):
        read_config(tmp_path / "netprobe.json")


def test_a_request_of_the_users_own(saved, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret-too")
    headers = "{Accept: text/plain, X-Key: {env: KEY}, X-Other: {file: token}}"
    text = (
        f"targets: [{{url: 'a.example.com/b', protocol: https, method: head, headers: {headers}, from: {{pool: gpu}}}}]"
    )
    config = read_config(saved(text))
    sent = (("Accept", "text/plain"), ("X-Key", "s3cret-too"), ("X-Other", "s3cret"))
    assert config.targets == (Target("https://a.example.com/b", method="HEAD", headers=sent),)
    assert (str(config.gate.origins["https://a.example.com/b"]), "s3cret" in repr(config)) == ("pool=gpu", False)


def test_a_file_that_merely_lies_here_is_mentioned_and_not_obeyed(saved):
    run = netprobe("map", cwd=saved("nonsense").parent)
    assert ("is ignored. To use it, pass --config" in run.stderr, "no kubeconfig found" in run.stderr) == (True, True)


@pytest.mark.parametrize(
    "text", ["", "expectations:\nwaivers: {}\n", "# nothing yet\n", "targets:\n", "---\ntargets: []\n---\n"]
)
def test_an_empty_file_has_no_targets(text, saved):
    assert read_config(saved(text)).targets == ()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("targets:", "target:", ":2: target is no known field; did you mean targets?"),
        ("tokenFile:", "token_file:", ":6: targets[1].token_file is no known field; did you mean tokenFile?"),
        ("tokenFile: token", "tokenFile: absent", ":6: targets[1].tokenFile is wrong: can't read"),
        ("tokenFile: token", "tokenFile: two-lines", "one token, on one line"),
        ("caFile: ca.pem", "caFile: token", ":5: targets[1].caFile names a file that holds no certificate"),
        ("https://gateway", "http://gateway", "only for URLs that use TLS"),
        ("https://gateway", "https://me:s3cret@gateway", "holds credentials"),
        ("tokenFile: token", "method: DELETE", ":6: targets[1].method"),
        ("tokenFile: token", "headers: {X-A: {file: two-lines}}", "on one line"),
        ("tokenFile: token", "headers: {X-A: {env: NO_SUCH_VARIABLE}}", "empty or not set"),
        ("tokenFile: token", "headers: {X-Key:s3cret}", ":6: targets[1].headers has a name with no value"),
        ("tokenFile: token", "headers: {Accept: text/html,text/plain}", "quotes around a value with a comma"),
        ("    edge: *site\n", "", "targets[1].edge must name the edge host"),
        ("tcp://db.example.com:5432", "db:5432", ":3: targets[0].url is wrong"),
        ("tcp://db.example.com:5432", "https://gateway.example.com/pinglink", "earlier target"),
        ("    caFile", "    edge: twice\n    caFile", "appears twice"),
        (GATEWAY, "- tcp://a:1", "must be a mapping"),
        (GATEWAY, "targets:\n---\ntargets:", "a second document"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message, saved):
    with pytest.raises(NetprobeError) as refused:
        read_config(saved(GATEWAY.replace(old, new)))
    assert message in str(refused.value)
    assert "s3cret" not in str(refused.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("edge targets other --config {}", "`edge: other`"),
        ("map --config {}.gone", "can't read"),
        ("map --capture --read-only", "no effect"),
    ],
)
def test_commands_refuse_before_they_look_for_a_cluster(arguments, message, saved, tmp_path):
    run = netprobe(*arguments.format(saved(GATEWAY)).split(), cwd=tmp_path)
    assert (run.returncode, message in run.stderr) == (2, True)
