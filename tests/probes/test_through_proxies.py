"""Linkerd's replies and counters, served by a stand-in; and forward proxies."""

import asyncio

import pytest

from netprobe.model.probe import Protocol
from netprobe.model.proxy_settings import proxy_for
from tests.probes.conftest import hangs, probe, replies


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (b"403 Forbidden\r\ncontent-length: 0\r\ndate: now", "bare-denial"),
        (b"403 Forbidden\r\ncontent-length: 0\r\nserver: mine", None),
        (b"403 Forbidden\r\nl5d-proxy-error: client 10.0.0.1:5: unauthorized request on route", "denied"),
        (b"404 Not Found\r\nl5d-proxy-error: no route found for request", "no-route"),
        (b"502 Bad Gateway\r\ncontent-length: 0\r\nconnection: close", "bare-failure"),
        (b"504 Gateway Timeout\r\nl5d-proxy-error: logical service 10.0.0.1:80: service in fail-fast", "upstream-down"),
        (b"500 Oops\r\nl5d-proxy-error: unexpected error", "other"),
        (b"403 Forbidden\r\ncontent-type: text/plain\r\ncontent-length: 19", None),
    ],
)
async def test_a_stand_in_for_linkerd_is_told_from_an_application(serve, answer, reply):
    result = await probe(f"http://{await serve(replies(b'HTTP/1.1 ' + answer + bytes([13, 10]) * 2))}")
    assert (result.outcome, result.proxy) == ("status", reply)


async def test_listening_tells_a_greeting_from_silence_and_a_hang_up(serve):
    async def greets(_reader, writer):
        writer.write(b"220 hunter2\r\n")

    async def hangs_up(_reader, writer):
        writer.close()

    results = [await probe(f"tcp://{await serve(handler)}", listen=0.5) for handler in (greets, hangs, hangs_up)]
    assert [(one.outcome, one.greeted) for one in results] == [("ok", True), ("ok", False), ("reset", False)]


async def test_denials_are_summed_from_a_large_page(serve):
    filler = b'response_latency_ms_bucket{le="1",client_id="a.b"} 7\n' * 20_000
    counters = (
        b'inbound_http_authz_deny_total{target_addr="10.0.0.1:8080",tls="true",client_id="a.b",srv_name="s"} 3\n'
        b'inbound_tcp_authz_deny_total{target_port="8080",client_id="a.b"} 2\n'
        b'inbound_http_authz_deny_total{target_port="8080",tls="no_identity"} 9\n'
        b'inbound_http_authz_allow_total{target_port="8080",client_id="a.b"} 50\n'
    )

    async def metrics(reader, writer):
        await reader.read(1024)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + filler + counters)
        writer.close()

    result = await probe(f"http://{await serve(metrics)}/metrics", protocol=Protocol.DENIALS)
    assert (result.outcome, result.answers) == ("ok", ("8080 a.b 5",))


async def test_detection_counts_only_where_the_client_never_spoke(serve):
    line = 'outbound_tcp_detect_http_results_total{{result="{}",parent_group="core",parent_kind="{}",'
    line += 'parent_namespace="ns",parent_name="{}",parent_port="70",parent_section_name=""}} {}\n'
    counts = [
        ("read_timeout", "Service", "silent", 6),
        ("error", "Service", "silent", 2),
        ("not_http", "Service", "silent", 0),
        ("read_timeout", "Service", "pooled", 9),
        ("not_http", "Service", "pooled", 1),
        ("read_timeout", "EgressNetwork", "outside", 9),
    ]
    page = "".join(line.format(*count) for count in counts).encode()
    place = await serve(replies(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(page), page)))
    result = await probe(f"http://{place}/metrics", protocol=Protocol.DETECTIONS)
    assert (result.outcome, result.answers) == ("ok", ("70 silent.ns.svc 6",))


@pytest.mark.parametrize(
    ("exceptions", "direct"),
    [
        ("", set()),
        ("*", {"db.shop.svc", "shop.svc", "10.96.0.1"}),
        ("shop.svc", {"db.shop.svc", "shop.svc"}),
        (".shop.svc", {"db.shop.svc"}),
        ("*.shop.svc, 10.96.0.0/12", {"db.shop.svc", "10.96.0.1"}),
        ("op.svc,0.1,shop.svc:81", set()),
        ("10.96.0.1:80", {"10.96.0.1"}),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(exceptions, direct):
    settings = {"http_proxy": "proxy:3128", "NO_PROXY": exceptions}
    hosts = ("db.shop.svc", "shop.svc", "10.96.0.1")
    assert {host for host in hosts if not proxy_for(host, 80, False, settings)} == direct
    assert not proxy_for("db", 443, True, settings)


@pytest.mark.parametrize(
    ("url", "request_line", "outcome"),
    [
        ("http://db.invalid/x", b"GET http://db.invalid/x HTTP/1.1", "status"),
        ("grpc://db.invalid:9", b"CONNECT db.invalid:9 HTTP/1.1", "refused"),
    ],
)
async def test_a_probe_that_is_told_to_goes_through_the_proxy(serve, monkeypatch, url, request_line, outcome):
    asked = asyncio.Queue()

    async def proxy(reader, writer):
        await asked.put(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 503 No\r\n\r\n")

    place = await serve(proxy)
    for name, value in {
        "HTTP_PROXY": f"http://me:hunter2@{place}",
        "HTTPS_PROXY": f"me:hunter2@{place}",
        "NO_PROXY": "x",
    }.items():
        monkeypatch.setenv(name, value)
    result, request = await probe(url, use_proxy=True), asked.get_nowait()
    assert (result.outcome, result.via, "hunter2" in repr(result)) == (outcome, place, False)
    assert request.startswith(request_line)
    assert b"Proxy-Authorization: Basic bWU6aHVudGVyMg==" in request
