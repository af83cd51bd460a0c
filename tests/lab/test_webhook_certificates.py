"""The real API server is the judge of the certificates that netprobe's own verdicts are tested on."""

import base64
import json
from contextlib import ExitStack

import pytest

from lab.certificates import ACCEPTED, CERTIFICATES
from lab.extra import namespace
from lab.faults import Daemon, Site
from lab.hosts import SERVER
from lab.shell import LabError, wait_for

pytestmark = pytest.mark.lab
# The API server dials an ExternalName's host, and still expects the Service's name in the certificate.
SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "extra", "namespace": "extra"},
    "spec": {"type": "ExternalName", "externalName": "127.0.0.1"},
}


def hook(name, port, bundle):
    service = {"namespace": "extra", "name": "extra", "port": port}
    return {
        "name": f"{name}.example.com",
        "clientConfig": {"service": service, "caBundle": base64.b64encode(bundle.encode()).decode()},
        "objectSelector": {"matchLabels": {"certificate": name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }


def complaint_about(lab, name):
    """The server is no webhook, so every call fails: in the handshake, or after it."""
    trial = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "trial", "labels": {"certificate": name}}}
    try:
        lab.kubectl("create --dry-run=server -f -", json.dumps(trial))
    except LabError as error:
        return str(error)
    return ""


def test_the_api_server_accepts_just_the_certificates_that_the_table_says(lab):
    site, hooks = Site(lab, lab.node("n1")), []
    with ExitStack() as undoing:
        for port, (name, make) in enumerate(CERTIFICATES.items(), 9400):
            served = make()
            (lab.state / f"{name}.pem").write_text(served.pem)
            server = Daemon(name, f"{SERVER} https {port} {name}.pem", ready=f"ss -ltn | grep -q :{port}")
            undoing.callback(server.undo, site)
            server.apply(site)
            hooks.append(hook(name, port, served.ca_bundle))
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        items = [SERVICE, kind | {"metadata": {"name": "certificates"}, "webhooks": hooks}]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        lab.kubectl("apply -f -", json.dumps(namespace(lab)))
        undoing.callback(lab.kubectl, "delete --ignore-not-found -f -", manifest)
        lab.kubectl("apply -f -", manifest)
        wait_for("the webhooks to be called", lambda: "x509: " in complaint_about(lab, "expired"), 30)
        complaints = {name: complaint_about(lab, name) for name in CERTIFICATES}
    assert all("failed calling webhook" in complaint for complaint in complaints.values()), complaints
    assert {name for name, complaint in complaints.items() if "x509: " not in complaint} == set(ACCEPTED), complaints
