"""Kubeconfigs and permissions, against the real API server."""

import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lab import layout
from lab.shell import wait_for

pytestmark = pytest.mark.lab
PERMISSIONS = Path(__file__).parents[2] / "docs/permissions.md"


@pytest.fixture
def kubeconfig(lab, tmp_path):
    def write(user, **cluster):
        authority = base64.b64encode((lab.state / "ca.crt").read_bytes()).decode()
        server = {"server": f"https://{layout.API_ADDRESS}:{layout.API_PORT}", "certificate-authority-data": authority}
        document = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": server | cluster}],
            "users": [{"name": "u", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(document))
        return tmp_path / "config"

    return write


@pytest.fixture
def admin(lab):
    return {"client-certificate": str(lab.state / "admin.crt"), "client-key": str(lab.state / "admin.key")}


@pytest.fixture
def documented_account(lab):
    """The account that docs/permissions.md defines. Returns its token."""
    manifest = re.search(r"```yaml\n(.*?)```", PERMISSIONS.read_text(), re.DOTALL)[1]
    lab.kubectl("apply -f -", manifest)
    yield lab.kubectl("-n netprobe create token netprobe-survey").strip()
    lab.kubectl("delete clusterrolebinding netprobe-survey")


def test_the_documented_permissions_suffice_through_an_exec_plugin(documented_account, kubeconfig, run_map):
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": documented_account}})
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({credential!r})"]}
    run = run_map(f"--kubeconfig {kubeconfig({'exec': plugin})}")
    assert (run.code, run.untested) == (0, [])


@pytest.mark.long
def test_a_plugins_credentials_are_renewed_throughout_a_survey(lab, kubeconfig, run_map, tmp_path):
    """The first is a token that the server rejects. Each later one is a certificate that is due in two seconds."""
    version = "client.authentication.k8s.io/v1"
    files = {"clientCertificateData": "admin.crt", "clientKeyData": "admin.key"}
    pems = {key: (lab.state / name).read_text() for key, name in files.items()}
    script = f"""
import datetime, json, pathlib
runs = pathlib.Path({str(tmp_path / "runs")!r})
status = {pems!r} if runs.exists() else dict(token="no")
due = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=2)
runs.open("a").write("x")
status["expirationTimestamp"] = due.isoformat()
print(json.dumps(dict(apiVersion={version!r}, kind="ExecCredential", status=status)))
"""
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", script]}
    run = run_map(f"--kubeconfig {kubeconfig({'exec': plugin})}")
    assert (run.code, run.untested) == (0, [])
    assert len((tmp_path / "runs").read_text()) > 2


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_whole_survey_goes_through_the_proxy_url(scheme, lab, admin, kubeconfig, run_map, tmp_path):
    # Only the proxy knows this name, so nothing can go around it.
    settings = {
        "server": "https://api.invalid",
        "tls-server-name": "kubernetes.default.svc",
        "proxy-url": f"{scheme}://127.0.0.1:3128",
    }
    script = Path(__file__).with_name("proxy.py")
    command = [*lab.enter(), sys.executable, script, "3128", layout.API_ADDRESS, str(layout.API_PORT), tmp_path / "up"]
    with subprocess.Popen(command) as proxy:
        try:
            wait_for("the proxy", (tmp_path / "up").exists, 10)
            run = run_map(KUBECONFIG=f"{tmp_path}/missing:{kubeconfig(admin, **settings)}:{lab.kubeconfig}")
        finally:
            proxy.kill()
    assert (run.code, run.untested, run.report["cluster"]["context"]) == (0, [], "c")


def test_bad_credentials_and_addresses(admin, kubeconfig, run_map):
    cases = [
        ({"token": "expired"}, {}, "wrong or expired"),
        (admin, {"server": f"https://{layout.API_ADDRESS}:1"}, "connection refused"),
        (admin, {"tls-server-name": "other"}, "can't trust the certificate"),
    ]
    for user, cluster, message in cases:
        run = run_map(f"--kubeconfig {kubeconfig(user, **cluster)}")
        assert (run.code, message in run.stderr) == (2, True)


def test_a_user_who_may_list_nothing(admin, kubeconfig, run_map):
    run = run_map(f"--kubeconfig {kubeconfig(admin | {'as': 'nobody'})}")
    assert (run.code, run.report["findings"]) == (3, [])
    assert "user nobody, verb list, resource nodes" in run.stdout


def test_a_user_who_may_only_look(lab, admin, kubeconfig, run_map):
    lab.kubectl("create clusterrole looker --verb=get,list --resource=nodes,pods,services,endpointslices,namespaces")
    lab.kubectl("create clusterrolebinding looker --clusterrole=looker --user=looker")
    run = run_map(f"--kubeconfig {kubeconfig(admin | {'as': 'looker'})}")
    assert (run.code, run.report["findings"], run.report["cluster"]["services"]) == (3, [], 5)
    assert "user looker, verb create" in run.stdout
    assert any(gap.startswith("kind/deployments") for gap in run.untested)
