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


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "targets:\n", "---\ntargets: []\n---\n"])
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
        ("https://gateway", "http://gateway", "has no TLS"),
        ("https://gateway", "https://me:s3cret@gateway", "holds credentials"),
        ("    edge: *site\n", "", "targets[1].edge must name the edge host"),
        ("tcp://db.example.com:5432", "db:5432", ":3: targets[0].url is wrong"),
        ("tcp://db.example.com:5432", "https://gateway.example.com/pinglink", "earlier target"),
        ("    caFile", "    edge: twice\n    caFile", "stands twice"),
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
def test_commands_refuse_before_they_look_for_a_cluster(arguments, message, saved):
    run = netprobe(*arguments.format(saved(GATEWAY)).split())
    assert (run.returncode, message in run.stderr) == (2, True)
