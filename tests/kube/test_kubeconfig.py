"""Finding a cluster and its credentials. tests/lab/test_access.py uses them on a real API server."""

import os

import pytest
import yaml

from netprobe.errors import NetprobeError
from netprobe.kube.client import credentials, kubeconfig
from netprobe.kube.client.api import connect
from netprobe.kube.client.kubeconfig import Context, find_context

CLUSTER = {"server": "https://127.0.0.1:1"}


def write(path, name, current=True, **cluster):
    document = {
        "current-context": name if current else "",
        "contexts": [{"name": name, "context": {"cluster": "shared", "user": name}}],
        "clusters": [{"name": "shared", "cluster": {"server": f"https://{name}.test", **cluster}}],
        "users": [{"name": name, "user": {"token": name}}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(document))
    return path


def listed(*paths):
    return {"KUBECONFIG": os.pathsep.join(map(str, paths))}


def test_the_first_file_wins_and_empty_or_missing_ones_are_passed_over(tmp_path):
    (tmp_path / "empty").touch()
    files = [tmp_path / "missing", tmp_path / "empty", write(tmp_path / "a", "a"), write(tmp_path / "b", "b")]
    assert find_context(None, None, listed(*files)) == Context("a", {"server": "https://a.test"}, {"token": "a"})
    assert find_context(None, "b", listed(*files)) == Context("b", {"server": "https://a.test"}, {"token": "b"})


def test_the_flag_replaces_the_variable(tmp_path):
    assert find_context(str(write(tmp_path / "b", "b")), None, listed(write(tmp_path / "a", "a"))).name == "b"


def test_a_path_is_relative_to_the_file_that_holds_it(tmp_path):
    first = write(tmp_path / "one/a", "a", current=False, **{"certificate-authority": "ca.crt"})
    context = find_context(None, None, listed(first, write(tmp_path / "two/b", "b")))
    assert (context.name, context.cluster["certificate-authority"]) == ("b", str(tmp_path / "one/ca.crt"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(encoding, tmp_path):
    path = write(tmp_path / "a", "a")
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert find_context(str(path), None).name == "a"


async def test_in_a_pod_the_service_account_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    (tmp_path / "token").write_text("abc\n")
    (tmp_path / "ca.crt").touch()
    context = find_context(None, None, listed(tmp_path / "none") | {"KUBERNETES_SERVICE_HOST": "fd00::1"})
    configuration = await credentials.configure(context)
    assert configuration.host == "https://[fd00::1]:443"
    assert credentials.headers(context, configuration) == [("Authorization", "Bearer abc")]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("users: [\n token: hunter2", r"not valid YAML \(line 2\)"),
        ("users: !!int hunter2", "not valid YAML"),
        ("users: &hunter2 [*hunter2]", "inside its own anchor"),
        ("current-context: {token: hunter2}\ncontexts: [{name: a}]", "none of its contexts"),
        ("contexts: [{name: {token: hunter2}}]", "contexts of the kubeconfig .* are malformed"),
        ("- a list", "is not a kubeconfig"),
        ("clusters: [nameless]", "clusters of the kubeconfig .* are malformed"),
        ("contexts: [{name: a}]", "no current context.*one of: a"),
        ("current-context: b\ncontexts: [{name: a}]", "none of its contexts.*one of: a"),
        ("current-context: a\ncontexts: [{name: a}]", "no server"),
    ],
)
def test_a_broken_file_gets_its_reason(content, reason, tmp_path):
    (tmp_path / "config").write_text(content)
    with pytest.raises(NetprobeError, match=reason) as caught:
        find_context(str(tmp_path / "config"), None)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("cluster", "user", "reason"),
    [
        ({}, {"exec": {"apiVersion": "v", "command": "no-such", "installHint": "Get it"}}, "no-such.*Get it"),
        ({}, {"exec": {"apiVersion": "v", "command": "no-such --key hunter2"}}, "can't run .* 'no-such'"),
        ({}, {"exec": {"command": "login", "args": ["hunter2"]}}, "exec entry is malformed"),
        ({}, {"exec": {"apiVersion": "v", "command": "a", "env": [{"KEY": "hunter2"}]}}, "exec entry is malformed"),
        ({}, {"exec": {"apiVersion": "v", "command": "a", "interactiveMode": "hunter2"}}, "exec entry is malformed"),
        ({}, {"client-key": "/hunter2"}, "its client-key names a file that is missing"),
        ({}, {"tokenFile": "/hunter2"}, "its tokenFile names a file that is missing"),
        ({}, {"client-certificate-data": "hunter2=", "client-key-data": "hunter2="}, "aren't PEM"),
        ({}, {"client-certificate-data": "hunter2"}, "is malformed"),
        ({}, {"auth-provider": {"name": "oidc", "config": {"refresh-token": "hunter2"}}}, "OIDC token .* kubectl"),
        ({"server": "https://127.0.0.1:1 token hunter2"}, {}, "its server is not a URL"),
        ({"server": "https://127.0.0.1:hunter2"}, {}, "its server is not a URL"),
        ({"proxy-url": "socks5://127.0.0.1:hunter2"}, {}, "SOCKS proxy's URL"),
    ],
)
async def test_a_context_that_cannot_be_used_is_not_quoted(cluster, user, reason):
    with pytest.raises(NetprobeError, match=reason) as caught:
        async with connect(Context("it", CLUSTER | cluster, user)):
            pass
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("server", "exempt", "proxied"),
    [
        ("https://api.example.test", "", True),
        ("https://api.example.test", "other.test, .example.test", False),
        ("https://api.example.test:6443", "*.example.test", False),
        ("https://10.1.2.3:6443", "10.0.0.0/8", False),
        ("https://10.1.2.3:6443", "192.168.0.0/16", True),
        ("https://127.0.0.1:6443", "", False),
        ("https://api.example.test", "api.example.test:443", False),
        ("https://example.test", ".example.test", True),
        ("https://10.1.2.3", "2.3", True),
        ("https://[fd00::1]:6443", "fd00::/8", False),
    ],
)
def test_proxy_variables_mean_what_they_do_to_kubectl(server, exempt, proxied):
    found = credentials.proxy_from_environment(server, {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": exempt})
    assert found == ("http://proxy.test:3128" if proxied else None)
