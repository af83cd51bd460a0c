"""Calls as their clients' settings, sockets and logs show them. Each test edits the healthy recording."""

from dataclasses import replace

import pytest

from netprobe.agent.kernel_codes import SYN_SENT, TIME_WAIT
from netprobe.agent.sockets.history import SocketHistory
from netprobe.agent.sockets.tables import Address, Socket, SocketTable
from netprobe.analysis import analyse
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency
from netprobe.model.logged import LoggedFailure, RequestError, Symptom
from netprobe.model.note import Note, NoteKind
from netprobe.model.sockets import Connections, FailureCounts, Listener, NodeSockets, PodSockets, UdpFlow
from netprobe.report.documents import load_snapshot
from netprobe.report.wording import calls as counted
from netprobe.routes.socket_calls import with_sockets
from netprobe.survey import attach_to_clients
from netprobe.survey.watching import doubts_about_clients
from tests import recorded
from tests.diagnosis.healthy_shop import (
    CATALOG,
    CATALOG_IP,
    HEALTHY,
    IN_ENVIRONMENT,
    INDEX,
    LEDGER,
    LEDGER_IP,
    WEB,
    call_to,
    dialling,
    edited,
    logging,
    reading,
    setting,
    stuck,
    told,
    unprobed,
    with_service,
)


def test_a_name_that_leads_nowhere_is_only_a_note_until_a_call_fails():
    report, causes = told(setting("catalogue", 80))
    assert (report.verdict, causes) == ("healthy", [("service-missing", "info")])
    assert counted(report) == "3 calls: 0 broken, 1 would fail if made, 2 seen working"

    report, causes = told(logging(setting("catalogue", 80), "catalogue", 80, Symptom.LOOKUP_FAILED))
    assert causes == [("service-missing", "error")]
    assert "Did you mean catalog?" in report.findings[0].summary
    assert call_to(report, "") | {"findings": ()} == {
        "from": WEB.workload,
        "to": "",
        "dials": "catalogue:80",
        "protocol": "TCP",
        "state": "broken",
        "basis": "observed",
        "seen_in": ("environment",),
        "findings": (),
    }


def test_a_log_that_names_no_host_gives_one_finding_for_all_the_names_that_it_may_mean():
    def logged(*hosts):
        calls = (setting(host, 80).inventory.dependencies[-1] for host in hosts)
        snapshot = edited(dependencies=(*HEALTHY.inventory.dependencies, *calls))
        return told(logging(snapshot, "", 0, Symptom.LOOKUP_FAILED, is_ongoing=True))

    report, causes = logged("catalogue", "jaeger", "zipkin")
    assert causes == [("service-missing", "error")]
    summary = report.findings[0].summary
    assert "nothing tells which of these 3" in summary
    assert all(f'no Service "{host}"' in summary for host in ("catalogue", "jaeger", "zipkin"))

    alone = logged("catalogue")[0].findings[0].id
    assert report.findings[0].id not in (alone, logged("catalogue", "jaeger")[0].findings[0].id)

    report, causes = logged("catalogue")
    assert causes == [("service-missing", "error")]
    assert "nothing tells which" not in report.findings[0].summary


def test_a_name_that_another_clients_log_singles_out_is_not_said_to_be_in_doubt():
    calls = [setting(host, 80).inventory.dependencies[-1] for host in ("jaeger", "mysql")]
    calls.append(replace(calls[-1], client=CATALOG.workload))
    snapshot = logging(HEALTHY, "", 0, Symptom.LOOKUP_FAILED, is_ongoing=True)
    [logged] = snapshot.inventory.logged_failures
    snapshot = edited(
        dependencies=(*HEALTHY.inventory.dependencies, *calls),
        logged_failures=(logged, replace(logged, pod=CATALOG.ref)),
    )
    by_id = {finding.id: finding for finding in told(snapshot)[0].findings}
    assert "may be unused" not in by_id["service-missing:service/shop/mysql"].summary


def test_a_client_is_not_offered_its_own_service_for_a_missing_one():
    [finding] = told(setting("mysql", 80))[0].findings
    assert "Did you mean" not in finding.summary


def test_a_log_about_another_host_does_not_convict_an_unused_setting():
    snapshot = logging(setting("jaeger", 14268), "example.com", 443, Symptom.LOOKUP_FAILED, "url/example.com:443")
    assert told(snapshot)[1] == [("service-missing", "info")]


@pytest.mark.parametrize(
    ("host", "port", "server", "symptom", "says"),
    [
        ("catalog", 8081, "service/shop/catalog", Symptom.CONNECT_TIMEOUT, "its pods' own port: dial 80"),
        ("catalog.svc.cluster.local", 80, "", Symptom.LOOKUP_FAILED, "Use catalog.shop.svc.cluster.local"),
        ("catalog.shop.svc.cluster", 80, "service/shop/catalog", Symptom.LOOKUP_FAILED, "svc.cluster.local."),
        ("localhost", 9090, "", Symptom.REFUSED, "The Service ledger has that port"),
    ],
)
def test_a_wrong_address_says_what_would_work(host, port, server, symptom, says):
    report, causes = told(logging(setting(host, port, server), host, port, symptom, server))
    assert causes == [("wrong-address", "error")]
    assert says in report.findings[0].summary


def test_a_sidecar_on_loopback_is_no_call_and_no_fault():
    snapshot = logging(setting("localhost", 9090), "localhost", 9090, Symptom.REFUSED)
    report, causes = told(reading([(WEB, PodSockets(listeners=(Listener("127.0.0.1", 9090),)))], snapshot))
    assert (causes, len(report.calls)) == ([], 2)


def test_a_call_that_only_the_servers_sockets_show_is_found_and_seen_working():
    accepted = Connections(WEB.addresses[0], 9090, worked=(4.0,), completed=1)
    snapshot = reading([(LEDGER, PodSockets(inbound=(accepted,)))], unprobed("service/shop/ledger"))
    call = call_to(told(snapshot)[0], "service/shop/ledger")
    assert (call["state"], call["basis"], call["seen_in"]) == ("open", "observed", ("sockets",))


@pytest.mark.parametrize("worked", [(), (40.0,)])
def test_an_old_connection_proves_that_a_call_exists_and_no_more(worked):
    snapshot = reading([(WEB, dialling(Connections(LEDGER_IP, 9090, worked=worked)))], unprobed("service/shop/ledger"))
    assert call_to(told(snapshot)[0], "service/shop/ledger")["state"] == "unknown"


def test_a_client_that_is_stuck_where_no_agent_probes_accuses_its_nodes_service_proxy():
    sockets = dialling(stuck(LEDGER_IP, 9090), Connections(CATALOG_IP, 80, worked=(2.0,)))
    report, causes = told(reading([(WEB, sockets)], unprobed("service/shop/ledger")))
    assert causes == [("service-proxy-broken", "error")]
    assert f"node/{WEB.node}" in report.findings[0].where
    assert call_to(report, "service/shop/ledger")["findings"] == (report.findings[0].id,)


def test_a_client_that_is_stuck_where_the_agent_beside_it_gets_through_is_at_fault_itself():
    report, causes = told(reading([(WEB, dialling(stuck(CATALOG_IP, 80)))]))
    assert causes == [("pod-network-broken", "error")]
    assert report.findings[0].where == (WEB.workload,)


def test_a_pod_that_is_stuck_on_its_own_service_is_hairpin():
    assert told(reading([(CATALOG, dialling(stuck(CATALOG_IP, 80)))]))[1] == [("hairpin-broken", "error")]


@pytest.mark.parametrize(
    "connections",
    [
        replace(stuck(CATALOG_IP, 80), worked=(0.5,), completed=1),
        replace(
            stuck(CATALOG_IP, 80), worked=(0.1, 2.0, 3.0, 4.0, 5.0, 6.0), failed_meanwhile=2, completed_meanwhile=900
        ),
        stuck("169.254.169.254", 80),
    ],
    ids=["recovered", "busy", "metadata address"],
)
def test_connections_that_fail_and_do_no_harm(connections):
    report, causes = told(reading([(WEB, dialling(connections))]))
    assert (report.verdict, causes) == ("healthy", [])


def test_one_lost_connection_is_neither_a_fault_nor_healthy():
    snapshot = reading([(WEB, dialling(Connections(CATALOG_IP, 80, failed=(1.0,), unanswered_syns=2)))])
    report, causes = told(snapshot)
    assert (report.verdict, causes) == ("inconclusive", [])
    assert doubts_about_clients(snapshot).pods == {WEB.ref}


def test_a_healthy_cluster_is_not_watched_for_longer():
    regular = Connections(CATALOG_IP, 80, worked=(4.0, 14.0, 24.0, 34.0))
    assert doubts_about_clients(reading([(WEB, dialling(regular))])).seconds == 0


def test_a_client_that_cannot_reach_the_outside_is_an_error_with_both_suspects():
    report, causes = told(reading([(WEB, dialling(stuck("192.168.7.7", 5432)))]))
    assert causes == [("endpoint-unreachable", "error")]
    assert report.findings[0].alternatives == ("egress-broken",)


def test_a_clients_failure_folds_under_the_fault_that_agents_find():
    broken = load_snapshot(recorded.snapshot_of("cluster-ips-filtered"))
    index, [finding] = Index(broken.inventory), analyse(broken).report.findings
    node = next(ref.removeprefix("node/") for ref in finding.where if ref.startswith("node/"))
    in_its_range = index.nodes[node].pod_ranges[0].replace(".0/24", ".200")
    client = replace(index.pods_of[WEB.workload][0], node=node, addresses=(in_its_range,))
    broken = edited(broken, pods=tuple((index.pods | {client.ref: client}).values()))
    sockets = dialling(stuck(index.services["service/shop/catalog"].cluster_ips[0], 80))
    report, causes = told(with_sockets(broken, {node: NodeSockets({client.uid: sockets})}))
    assert causes == [("service-proxy-broken", "error")]
    assert client.name in report.findings[0].evidence[0]


@pytest.mark.parametrize(("is_ongoing", "verdict"), [(True, "broken"), (False, "healthy")])
def test_a_log_counts_against_a_sound_address_only_while_it_goes_on(is_ongoing, verdict):
    snapshot = logging(HEALTHY, "catalog", 80, Symptom.CONNECT_TIMEOUT, "service/shop/catalog", is_ongoing=is_ongoing)
    assert told(snapshot)[0].verdict == verdict


def test_a_local_traffic_policy_is_an_error_once_a_caller_elsewhere_fails():
    local = with_service("service/shop/catalog", node_local=True)
    caller = next(pod for pod in INDEX.pods_of[WEB.workload] if pod.node != CATALOG.node)
    assert told(local)[1] == [("no-endpoints", "info")]
    local = unprobed("service/shop/catalog", local)
    assert told(reading([(caller, dialling(stuck(CATALOG_IP, 80)))], local))[1] == [("no-endpoints", "error")]


def test_a_pod_that_lost_its_default_route():
    lost = PodSockets(has_default_route=False, ever=FailureCounts(no_route=9))
    report, causes = told(reading([(WEB, lost), (CATALOG, PodSockets()), (LEDGER, PodSockets())]))
    assert causes == [("pod-network-broken", "error")]
    assert "has no default route" in report.findings[0].summary


@pytest.mark.parametrize(
    ("leads_to", "is_live", "expected"),
    [("10.244.9.9", True, [("stale-conntrack", "error")]), ("10.244.9.9", False, []), (None, True, [])],
)
def test_only_a_live_flow_to_a_former_endpoint_is_stale(leads_to, is_live, expected):
    endpoint = INDEX.dns.ports[0].endpoints[0].address
    flow = UdpFlow(WEB.addresses[0], INDEX.dns.cluster_ips[0], 53, leads_to or endpoint, is_live)
    assert told(reading([], flows=(flow,)))[1] == expected


def test_a_pod_with_too_many_sockets_is_listed():
    report, _ = told(reading([(WEB, PodSockets(is_cut_short=True))]))
    assert any(gap.what == WEB.workload and "more sockets than are read" in gap.why for gap in report.untested)


def read_by_an_agent(working_each_second, stuck_connections):
    """Four readings, a second apart, of a client whose stuck connections were opened just before the first."""
    history, catalog = SocketHistory(), Address(CATALOG_IP, False, False)
    for second in range(4):
        closed = [
            Socket("TCP", TIME_WAIT, 40000, catalog, 80, then * 1000 + n, 0, second - then + n / working_each_second)
            for then in range(second + 1)
            for n in range(working_each_second)
        ]
        waiting = [
            Socket("TCP", SYN_SENT, 50000, catalog, 80, 10**6 + n, second, None) for n in range(stuck_connections)
        ]
        history.add(SocketTable([], closed + waiting), 100.0 + second, 99.0 + second)
    return reading([(WEB, dialling(*history.connections(inbound=False, as_of=103.0)))])


@pytest.mark.parametrize(
    ("working", "failing", "verdict"),
    [(200, 1, "healthy"), (200, 9, "healthy"), (200, 300, "broken"), (0, 1, "broken")],
)
def test_a_busy_client_is_judged_by_the_share_of_its_connections_that_fail(working, failing, verdict):
    assert told(read_by_an_agent(working, failing))[0].verdict == verdict


def working(address, port):
    return Connections(address, port, sockets=1, worked=(2.0,), completed=1)


@pytest.mark.parametrize(("peers", "severity"), [(0, "error"), (2, "error"), (39, "warning")])
def test_one_dead_host_among_many_is_no_outage(peers, severity):
    others = [working(f"93.184.216.{number}", 443) for number in range(peers)]
    _, causes = told(reading([(WEB, dialling(stuck("93.184.215.14", 443), *others))]))
    assert causes == [("endpoint-unreachable", severity)]


@pytest.mark.parametrize(("has_another", "severity"), [(False, "error"), (True, "warning")])
def test_a_client_that_dials_a_former_pod_is_broken_unless_it_has_another(has_another, severity):
    others = [working(LEDGER.addresses[0], 9090)] if has_another else []
    _, causes = told(reading([(WEB, dialling(stuck("10.244.4.99", 9090), *others))]))
    assert causes == [("wrong-address", severity)]


def test_a_failing_call_to_a_namespace_that_was_not_surveyed_is_an_error():
    report, causes = told(reading([(WEB, dialling(stuck("10.96.0.77", 5432)))], replace(HEALTHY, namespaces=("shop",))))
    assert causes == [("endpoint-unreachable", "error")]
    assert "none of the namespaces that were surveyed" in report.findings[0].summary


def test_a_skipped_service_is_not_judged_by_its_clients():
    skipped = unprobed("service/shop/catalog", with_service("service/shop/catalog", skip=Note(NoteKind.OPTED_OUT)))
    assert told(reading([(WEB, dialling(stuck(CATALOG_IP, 80)))], skipped))[1] == []


@pytest.mark.parametrize(
    ("lines", "ago", "age_of_pod", "severity"),
    [(1, 5, 10, "info"), (3, 800, 810, "info"), (1, 800, 9000, "info"), (1, 5, 9000, "error"), (3, 300, 9000, "error")],
)
def test_a_complaint_at_start_up_does_not_show_that_a_setting_is_used(lines, ago, age_of_pod, severity):
    now, snapshot = HEALTHY.inventory.taken, setting("jaeger", 4317)
    pods = INDEX.pods | {WEB.ref: replace(WEB, created=now - age_of_pod)}
    logged = LoggedFailure(WEB.ref, "jaeger", 4317, Symptom.LOOKUP_FAILED, lines, now - ago)
    assert told(edited(snapshot, pods=tuple(pods.values()), logged_failures=(logged,)))[1] == [
        ("service-missing", severity)
    ]


def test_a_finished_pod_does_not_hide_a_live_one_that_has_its_address():
    finished = replace(WEB, name="a-job", uid="x", workload="workload/shop/a-job", ending=True)
    assert Index(edited(pods=(finished, *HEALTHY.inventory.pods)).inventory).pod_at[WEB.addresses[0]] == WEB


def test_a_client_that_reaches_none_of_many_outside_servers_has_one_finding():
    dead = [stuck(f"93.184.216.{number}", 443) for number in range(30)]
    assert told(reading([(WEB, dialling(*dead))]))[1] == [("egress-broken", "error")]


def test_refusals_that_name_no_call_are_listed():
    report, _ = told(reading([(WEB, PodSockets(lately=FailureCounts(failed_connects=9)))]))
    assert any(gap.what == WEB.workload and "being refused" in gap.why for gap in report.untested)


@pytest.mark.parametrize(("unread_seconds", "verdict"), [(0, "healthy"), (40, "broken")])
def test_a_success_in_a_servers_old_reading_is_no_recovery(unread_seconds, verdict):
    accepted = Connections(WEB.addresses[0], 8081, worked=(0.5,), completed=1)
    at_server = PodSockets(inbound=(accepted,), unread_seconds=unread_seconds)
    assert told(reading([(WEB, dialling(stuck(CATALOG_IP, 80))), (CATALOG, at_server)]))[0].verdict == verdict


@pytest.mark.parametrize(
    ("namespaces", "is_attached"), [((), False), (("shop",), False), (("shop", "kube-system"), True)]
)
def test_kube_system_is_attached_to_only_when_it_is_asked_about(namespaces, is_attached):
    dns = INDEX.selected(INDEX.dns)[0]
    call = Dependency(dns.workload, "service/shop/catalog", IN_ENVIRONMENT)
    snapshot = replace(edited(dependencies=(*HEALTHY.inventory.dependencies, call)), namespaces=namespaces)
    planned, _ = attach_to_clients.plan(snapshot)
    assert any(pod.startswith("pod/shop/web") for pod in planned)
    assert any(pod.startswith("pod/kube-system/") for pod in planned) == is_attached


def failing_requests(error, snapshot=HEALTHY, is_ongoing=True):
    server = "service/shop/catalog"
    return logging(snapshot, "catalog", 80, Symptom.OTHER, server, is_ongoing=is_ongoing, request_error=error)


HELD = Connections(CATALOG_IP, 80, sockets=1)


@pytest.mark.parametrize(
    ("error", "held", "cause", "verdict"),
    [
        (RequestError.TLS_TO_PLAIN_TEXT, [], "backend-protocol-mismatch", "broken"),
        (RequestError.CERTIFICATE, [], "tls-invalid", "broken"),
        (RequestError.CUT_OFF, [], "endpoint-unreachable", "broken"),
        (RequestError.CUT_OFF, [HELD], "endpoint-unreachable", "inconclusive"),
        (RequestError.NO_ANSWER, [HELD], "endpoint-unreachable", "inconclusive"),
        (RequestError.NO_ANSWER, [replace(HELD, stalled=1)], "endpoint-unreachable", "broken"),
        (RequestError.NO_ANSWER, [replace(HELD, sockets=200, stalled=1)], "endpoint-unreachable", "inconclusive"),
        (RequestError.CUT_OFF, [replace(HELD, sockets=0, worked=(1, 2))], "endpoint-unreachable", "inconclusive"),
        (RequestError.SERVER_ERROR, [], "http-error", "inconclusive"),
    ],
)
def test_requests_that_keep_failing_after_the_connect_are_never_healthy(error, held, cause, verdict):
    report, causes = told(reading([(WEB, dialling(*held))], failing_requests(error)))
    assert (report.verdict, [name for name, _ in causes]) == (verdict, [cause])
    assert (call_to(report, "service/shop/catalog")["state"] == "broken") == (verdict == "broken")


def test_requests_that_have_stopped_failing_are_watched_and_no_fault():
    snapshot = failing_requests(RequestError.CUT_OFF, is_ongoing=False)
    assert (told(snapshot)[1], doubts_about_clients(snapshot).pods) == ([], {WEB.ref})


def test_a_servers_errors_fold_under_the_call_that_fails_behind_it():
    errors = (RequestError.SERVER_ERROR, RequestError.CUT_OFF, RequestError.NO_ANSWER)
    logged = tuple(failing_requests(error).inventory.logged_failures[0] for error in errors)
    snapshot = edited(unprobed("service/shop/ledger"), logged_failures=logged)
    port = INDEX.services["service/shop/ledger"].ports[0].port
    report, _ = told(reading([(CATALOG, dialling(stuck(LEDGER_IP, port)))], snapshot))
    [finding] = report.findings
    assert WEB.workload in finding.explains


def test_an_unrelated_warning_doesnt_make_failing_requests_healthy():
    answering = [Connections(f"192.168.7.{host}", 9100, sockets=1) for host in range(1, 40)]
    sockets = dialling(stuck("192.168.7.77", 9100), *answering)
    report, _ = told(reading([(WEB, sockets)], failing_requests(RequestError.SERVER_ERROR)))
    assert report.verdict == "inconclusive"


def test_a_silent_clients_stalled_connection_leaves_the_verdict_open():
    report, causes = told(reading([(WEB, dialling(replace(HELD, stalled=1, worked=(50.0,))))]))
    assert (report.verdict, causes) == ("inconclusive", [])
    assert told(reading([(WEB, dialling(replace(HELD, stalled=1, worked=(2.0,))))]))[0].verdict == "healthy"


@pytest.mark.parametrize(("refusals", "verdict"), [(0, "healthy"), (5, "inconclusive")])
def test_refusals_beside_a_broken_service_that_nothing_is_known_to_call(refusals, verdict):
    snapshot = with_service("service/shop/catalog", selector={"app": "catalogue"})
    counts = FailureCounts(failed_connects=refusals)
    report, causes = told(reading([(WEB, dialling(ever=counts, lately=counts))], edited(snapshot, dependencies=())))
    assert (report.verdict, causes) == (verdict, [("service-selector-mismatch", "warning")])


def test_a_proxy_that_its_own_application_refuses_is_no_unknown_caller():
    snapshot = load_snapshot(recorded.snapshot_of("proxy-without-app"))
    meshed = next(pod for pod in snapshot.inventory.pods if pod.proxy)
    refused = PodSockets(lately=FailureCounts(failed_connects=9), ever=FailureCounts(failed_connects=9))
    report, _ = told(with_sockets(snapshot, {meshed.node: NodeSockets({meshed.uid: refused})}))
    assert (report.verdict, len(report.findings)) == ("healthy", 1)


def test_where_sockets_show_endpoints_one_that_is_gone_counts_against_its_cluster_ip():
    """Simulated: Cilium translates a ClusterIP in connect(), so a socket never shows it."""
    [port] = INDEX.services["service/shop/catalog"].ports
    gone = f"{CATALOG.addresses[0].rpartition('.')[0]}.249"
    sockets = [(WEB, dialling(stuck(gone, port.endpoints[0].port)))]
    on_cilium = edited(platform=replace(HEALTHY.inventory.platform, cni="Cilium", service_proxy="Cilium"))
    report, causes = told(reading(sockets, on_cilium))
    assert causes == told(reading([(WEB, dialling(stuck(CATALOG_IP, port.port)))]))[1]
    assert call_to(report, "service/shop/catalog")["state"] == "broken"
    assert call_to(told(reading(sockets))[0], "service/shop/catalog")["state"] == "open"


def test_an_endpoint_that_was_listed_by_hand_is_named_when_calls_to_its_service_fail():
    def with_stray(service):
        [port] = service.ports
        stray = replace(port.endpoints[0], address="10.244.2.250", pod="", node="")
        return replace(
            service,
            ports=(replace(port, endpoints=(*port.endpoints, stray), skip=Note(NoteKind.SOME_OUTSIDE_ENDPOINTS)),),
        )

    services = tuple(with_stray(each) if each.name == "catalog" else each for each in HEALTHY.inventory.services)
    probes = tuple(seen for seen in HEALTHY.observations if seen.check.service != "service/shop/catalog")
    snapshot = replace(edited(services=services), observations=probes)
    sometimes = replace(stuck(CATALOG_IP, 80), worked=(2.0, 6.0))
    [finding] = told(reading([(WEB, PodSockets(outbound=(sometimes,)))], snapshot))[0].findings
    assert ("list 10.244.2.250" in finding.summary, "get endpointslices" in finding.next[0]) == (True, True)
