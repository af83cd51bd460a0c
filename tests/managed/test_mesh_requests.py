"""Mistakes in Istio's objects that fail only some requests, and so show only in a log. The cluster is simulated."""

import pytest

from netprobe.model.probe import Outcome, Phase, Result
from tests.managed import clusters
from tests.managed.test_clusters import named, report_of
from tests.policy.test_istio import operation, policy
from tests.policy.test_istio_routing import istio, tls, to

BY_PATH = policy("ALLOW", operation(paths=["/api"]), selector={"matchLabels": {"app": "orders"}})
ONE_PATH = istio("VirtualService", hosts=["orders"], http=[to("orders") | {"match": [{"uri": {"exact": "/api"}}]}])
IMPATIENT = istio("VirtualService", hosts=["orders"], http=[to("orders") | {"timeout": "0.05s"}])
EVERY_PATH = istio("VirtualService", hosts=["orders"], http=[to("orders")])
HUNG_UP = Result(Outcome.RESET, Phase.RESPONSE, connected=True)


def report_with(document, error):
    model = clusters.k3s()
    for (_, name), pod in model.objects["pods"].items():
        if name.startswith(("web-", "orders-")):
            pod["spec"]["containers"].append({"name": "istio-proxy", "args": ["proxy", "sidecar"]})
    model.objects["services"]["shop", "orders"]["spec"]["ports"][0]["appProtocol"] = "http"
    model.apply(document)
    if document is BY_PATH:
        model.drops.append(lambda check: "/orders-" in check.pod and HUNG_UP)
    if error:
        model.keeps_logging["web-w2"] = f"ERROR GET http://orders/api/items failed: HTTP Error {error}"
    return report_of(model)


@pytest.mark.parametrize(
    ("document", "error", "finding"),
    [
        (BY_PATH, "403: Forbidden b'RBAC: access denied'", ("mesh-denied", "error")),
        (BY_PATH, "403: Forbidden", ("mesh-denied", "warning")),
        (ONE_PATH, "404: Not Found", ("http-error", "warning")),
        (IMPATIENT, "504: Gateway Timeout", ("http-error", "warning")),
        (tls("SIMPLE", host="orders"), "503: Service Unavailable", ("http-error", "warning")),
    ],
)
def test_the_object_is_named_once_the_client_keeps_logging_its_error(document, error, finding):
    assert named(report_with(document, "")) == []
    report = report_with(document, error)
    assert (named(report), report.verdict == "healthy") == ([finding], False)
    assert any(ref.startswith(document["kind"].lower()) for ref in report.findings[0].where)


@pytest.mark.parametrize("error", ["403: Forbidden", "404: Not Found"])
def test_an_applications_own_refusals_are_no_fault(error):
    report = report_with(EVERY_PATH, error)
    assert (report.verdict, named(report)) == ("healthy", [])
