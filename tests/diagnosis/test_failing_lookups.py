"""A client that fails to look up a Service which netprobe's agents resolve."""

from dataclasses import replace

import pytest

from tests.diagnosis.healthy_shop import told
from tests.diagnosis.logged_shop import NOW, with_log

LOST_QUERY = "dial tcp: lookup catalog on 10.96.0.10:53: i/o timeout"


@pytest.mark.parametrize(
    ("dns_pods_age", "verdict", "severity"), [(15, "inconclusive", "warning"), (60, "broken", "error")]
)
def test_a_query_that_is_lost_as_the_dns_pods_are_replaced_is_not_put_down_to_the_client(
    dns_pods_age, verdict, severity
):
    snapshot = with_log([(330, LOST_QUERY), (300, LOST_QUERY), (2, LOST_QUERY)], CATALOG_URL="http://catalog")
    pods = tuple(
        replace(pod, created=NOW - dns_pods_age) if "dns" in pod.name else pod for pod in snapshot.inventory.pods
    )
    services = tuple(replace(service, created=NOW - 5000) for service in snapshot.inventory.services)
    report, causes = told(replace(snapshot, inventory=replace(snapshot.inventory, pods=pods, services=services)))
    assert (report.verdict, causes) == (verdict, [("pod-network-broken", severity)])
    assert ("resolv.conf" in report.findings[0].summary) == (severity == "error")
