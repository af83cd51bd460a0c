"""Flags that take pairs or lists: a comma never makes one wrong value out of two right ones."""

import pytest
import yaml
from click.testing import CliRunner

from netprobe.cli import netprobe

INSTALL = ["install", "--image", "example.com/netprobe:1", "--dry-run", "--service-monitor", "--expose", "NodePort"]
AWS = "service.beta.kubernetes.io/aws-load-balancer"


def rendered(*flags):
    done = CliRunner().invoke(netprobe, [*INSTALL, *flags], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return list(yaml.safe_load_all(done.stdout))


def test_labels_with_a_comma_between_are_two():
    (monitor,) = (item for item in rendered("--service-monitor-label", "a=b,c=d") if item["kind"] == "ServiceMonitor")
    assert monitor["metadata"]["labels"].items() >= {"a": "b", "c": "d"}.items()


@pytest.mark.parametrize(
    ("flag", "first", "second"),
    [
        ("--service-monitor-label", "a=b", "example.com/c="),
        ("--pull-secret", "first", "second"),
        ("--toleration", "gpu=yes:NoSchedule", "edge"),
        ("--aggregator-toleration", "gpu", "edge:NoExecute"),
        ("--agent-resources", "requests.cpu=11m", "limits.memory=333Mi"),
        ("--aggregator-resources", "requests.cpu=11m", "limits.memory=333Mi"),
    ],
)
def test_a_list_is_the_same_as_a_repeated_flag(flag, first, second):
    assert rendered(flag, f"{first}, {second}") == rendered(flag, first, flag, second) != rendered(flag, second)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("subnet-1,subnet-2", "subnet-1,subnet-2"),
        ("Team=sre,Stage=live", "Team=sre,Stage=live"),
        ('{"a": "b", "c": "d=e"}', '{"a": "b", "c": "d=e"}'),
        (r"b\,c=d", "b,c=d"),
    ],
)
def test_an_annotations_value_keeps_its_commas(written, value):
    found = [item["metadata"].get("annotations") for item in rendered("--expose-annotation", f"{AWS}-x={written}")]
    assert {f"{AWS}-x": value} in found


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([*INSTALL, "--service-monitor-label", "a=b,c"], "'c' is not KEY=VALUE"),
        ([*INSTALL, "--service-monitor-label", "a=b c=d"], "no valid value"),
        ([*INSTALL, "--service-monitor-label", "a:b=c"], "no valid key"),
        ([*INSTALL, "--service-monitor-label", "a=b,a=c"], "given twice"),
        ([*INSTALL, "--agent-resources", "limits.cpu=1,limits.cpu=2"], "given twice"),
        ([*INSTALL, "--expose-annotation", "a=b,c=d"], "Repeat the flag"),
        ([*INSTALL, "--expose-annotation", f"{AWS}-tags=a=b,{AWS}-type=nlb"], "Repeat the flag"),
        ([*INSTALL, "--pull-secret", "first second"], "not a Secret's name"),
        ([*INSTALL, "--target", "http://a.test/up,http://b.test/up"], "repeat the flag"),
        (["map", "--target", "http://a.test/up,http://b.test/up"], "repeat the flag"),
        (["agent", "--credential", "absent", "--allow-socket", "/run/a.sock,/run/b.sock"], "repeat the flag"),
        (["agent", "--credential", "absent", "--aggregator", "a.test:1,b.test:1"], "repeat the flag"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(arguments, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(netprobe, arguments)
    assert (done.exit_code, reason in done.stderr) == (2, True)


def test_a_url_may_hold_a_comma():
    assert "http://a.test/up?parts=db,cache" in str(rendered("--target", "http://a.test/up?parts=db,cache"))
