"""One pod among several. Each case is a recording of three pods behind the real Traefik, with other answers put in."""

from collections import Counter
from dataclasses import replace
from itertools import cycle

import pytest

from netprobe.analysis import analyse
from netprobe.model.index import Index
from netprobe.model.probe import Outcome, Phase, Result
from netprobe.model.snapshot import Observation, Role
from netprobe.plan import ingress as plan
from netprobe.plan.backend_pods import backend_pod_checks
from netprobe.plan.follow_ups import follow_ups
from netprobe.report.documents import load_snapshot
from tests import recorded
from tests.ingress.test_answers import HUNG_UP, SILENCE, status

NEW = replace(load_snapshot(recorded.snapshot_of("site-one-pod-erring@traefik")), counted_requests=())
AGED = tuple(replace(pod, created=pod.created - 600) for pod in NEW.inventory.pods)
RECORDED = replace(NEW, inventory=replace(NEW.inventory, pods=AGED))
SITE, SERVICE = "ingress/farm/web", "service/farm/web"
SLOW = replace(status(200), timings_ms={Phase.RESPONSE: 2500})
UNREACHED = Result(Outcome.TIMEOUT, Phase.CONNECT, "timed out")
HEALTHY = ("healthy", [])


def surveyed(first, others=(200,), through=(200,), snapshot=RECORDED):
    """web-0 gives the `first` answers in turn, and each other pod the `others`. Also counts the requests."""
    index, asked, turns = Index(snapshot.inventory, snapshot.agents), Counter(), {}

    def answer(check):
        name = check.pod.rpartition("/")[2]
        asked[name] += check.role is Role.BACKEND_POD
        given = through if check.role is Role.INGRESS else first if name == "web-0" else others
        given = next(turns.setdefault(check, cycle(given)))
        return status(given) if isinstance(given, int) else given

    seen = {each.check: each for each in snapshot.observations if each.check.service != SITE}
    seen |= {
        check: Observation(check, (answer(check),))
        for check in (*plan.ingress_checks(index), *backend_pod_checks(index))
        if check.service == SITE
    }
    for _ in range(4):
        for check, order in follow_ups(index, seen.values()).items():
            before = seen.get(check, Observation(check))
            seen[check] = replace(before, again=(*before.again, *(answer(check) for _ in range(order.attempts))))
    return analyse(replace(snapshot, observations=tuple(seen.values()))).report, +asked


def told(*arguments, **options):
    report, _ = surveyed(*arguments, **options)
    return report.verdict, [finding.cause for finding in report.findings]


def with_inventory(**parts):
    return replace(RECORDED, inventory=replace(RECORDED.inventory, **parts))


def with_rule(**fields):
    rules = RECORDED.inventory.ingress_rules
    return with_inventory(
        ingress_rules=tuple(replace(each, **fields) if each.owner == SITE else each for each in rules)
    )


@pytest.mark.parametrize(
    ("first", "others", "expected"),
    [
        ([SILENCE], [200], ("broken", ["endpoint-unreachable"])),
        ([SILENCE], [401], ("broken", ["endpoint-unreachable"])),
        ([HUNG_UP], [200], ("broken", ["endpoint-unreachable"])),
        ([500], [200], ("broken", ["http-error"])),
        ([502], [404], ("broken", ["http-error"])),
        ([500], [SLOW], ("broken", ["http-error"])),
        ([500, 500, 200, 500], [200], ("broken", ["http-error"])),
        ([SILENCE], [200, 200, 500, 200], ("broken", ["endpoint-unreachable"])),
        ([SILENCE, SILENCE, UNREACHED, UNREACHED], [200], ("broken", ["endpoint-unreachable"])),
        ([200], [503], ("inconclusive", ["http-error"])),
        ([429], [500], HEALTHY),
        ([403], [500], HEALTHY),
        ([503], [200], ("inconclusive", ["http-error"])),
        ([SILENCE, 200, 200, 200], [200], HEALTHY),
        ([SILENCE], [SLOW], HEALTHY),
        ([500], [500], HEALTHY),
        ([500], [200, 500, 200, 500], HEALTHY),
        ([429], [200], HEALTHY),
        ([404], [200], HEALTHY),
        ([UNREACHED], [200], HEALTHY),
        ([HUNG_UP], [400], HEALTHY),
    ],
)
def test_a_pod_is_at_fault_only_if_it_keeps_failing_what_another_keeps_serving(first, others, expected):
    assert told(first, others) == expected


@pytest.mark.parametrize(("failure", "cause"), [(SILENCE, "endpoint-unreachable"), (503, "http-error")])
def test_the_requests_that_fail_through_the_controller_are_its_doing(failure, cause):
    [finding] = surveyed([failure], through=[failure, 200])[0].findings
    assert (finding.cause, finding.severity) == (cause, "error")
    assert "web-0" in finding.summary
    assert SITE in finding.explains


def test_pods_that_agree_are_each_asked_once():
    for answer in (200, 404, 500):
        assert surveyed([answer], [answer])[1] == {"web-0": 1, "web-1": 1, "web-2": 1}
    assert surveyed([500])[1] == {"web-0": 4, "web-1": 4, "web-2": 1}


def test_a_mesh_proxy_that_hangs_up_on_a_stranger_is_no_fault():
    meshed = load_snapshot(recorded.snapshot_of("site-mesh-denies-controller@traefik"))
    proxy = next(pod.proxy for pod in meshed.inventory.pods if pod.proxy)
    pods = tuple(replace(pod, proxy=proxy) if pod.name == "web-0" else pod for pod in RECORDED.inventory.pods)
    assert told([HUNG_UP], snapshot=with_inventory(pods=pods)) == HEALTHY


def test_a_pod_that_changed_meanwhile_proves_nothing():
    assert told([SILENCE], snapshot=replace(RECORDED, changed=("pod/farm/web-0", SERVICE))) == HEALTHY


def test_a_clouds_load_balancer_may_have_taken_the_pod_out():
    [rule] = (rule for rule in RECORDED.inventory.ingress_rules if rule.owner == SITE)
    outside = replace(rule.controller, is_outside=True, workloads=(), services=())
    snapshot = with_rule(controller=outside, listeners=())
    assert told([200], [SILENCE], snapshot=snapshot) == ("inconclusive", ["endpoint-unreachable"])


@pytest.mark.parametrize("fields", [{"skip": True}, {"is_conditional": True}])
def test_no_pod_is_asked_for_a_rule_that_gets_no_request(fields):
    assert not surveyed([200], snapshot=with_rule(**fields))[1]


def test_a_backends_pods_are_compared_once_however_many_rules_it_has():
    [rule] = (rule for rule in RECORDED.inventory.ingress_rules if rule.owner == SITE)
    rules = tuple(replace(rule, id=str(number), host=f"{number}.example") for number in range(50))
    checks = backend_pod_checks(Index(with_inventory(ingress_rules=rules).inventory, RECORDED.agents))
    assert sum(check.role is Role.BACKEND_POD for check in checks) == 3


def with_service(**fields):
    services = RECORDED.inventory.services
    return with_inventory(services=tuple(replace(each, **fields) if each.ref == SERVICE else each for each in services))


def test_a_new_pod_may_be_warming_up():
    assert told([SILENCE], snapshot=NEW) == ("inconclusive", ["endpoint-unreachable"])
    assert told([SILENCE], through=[SILENCE, 200], snapshot=NEW) == ("broken", ["endpoint-unreachable"])


def test_one_bad_pod_does_not_stand_for_a_site_that_is_wholly_down():
    assert told([200], [500], through=[502]) == ("broken", ["gateway-upstream-down", "http-error"])


def test_a_service_with_no_selector_has_pods_too():
    assert told([SILENCE], snapshot=with_service(selector={})) == ("broken", ["endpoint-unreachable"])


def test_nothing_is_sent_to_a_backend_whose_protocol_is_not_known():
    [rule] = (rule for rule in RECORDED.inventory.ingress_rules if rule.owner == SITE)
    unknown = tuple(replace(backend, protocol=None) for backend in rule.backends)
    assert not surveyed([200], snapshot=with_rule(backends=unknown))[1]


def test_pods_that_no_request_reached_are_listed_as_not_tested():
    def gaps(first):
        return [gap.why for gap in surveyed(first)[0].untested if gap.what == SERVICE]

    assert (gaps([200]), gaps([UNREACHED])[0][:13]) == ([], "1 of its pods")


def test_a_hung_pod_and_a_selector_that_is_too_wide_are_two_faults():
    snapshot = load_snapshot(recorded.snapshot_of("site-selector-takes-in-a-worker@traefik"))
    report, _ = surveyed([SILENCE], snapshot=snapshot)
    assert sorted(finding.cause for finding in report.findings) == ["endpoint-unreachable", "service-selector-too-wide"]
