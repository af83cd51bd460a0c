"""The health check, against a real grpcio server."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import h2.config
import h2.connection
import h2.events
import pytest
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from netprobe.model.probe import Outcome
from tests.probes.conftest import bare, probe, replies

LONG_NAME = "long." * 40
STATUSES = {"": "SERVING", "shop.Down": "NOT_SERVING", "shop.Unsure": "UNKNOWN", LONG_NAME: "SERVING"}


@pytest.fixture
def grpc_server():
    servers = []

    def start(host="127.0.0.1", certificate=None, with_health=True):
        server = grpc.server(ThreadPoolExecutor(2))
        if with_health:
            servicer = health.HealthServicer()
            for name, status in STATUSES.items():
                servicer.set(name, getattr(health_pb2.HealthCheckResponse, status))
            health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
        if certificate:
            pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
            port = server.add_secure_port(f"{host}:0", grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port(f"{host}:0")
        server.start()
        servers.append(server)
        return f"{host}:{port}"

    yield start
    for server in servers:
        server.stop(0)


@pytest.mark.parametrize(
    ("service", "outcome", "detail"),
    [
        ("", Outcome.OK, "SERVING"),
        (LONG_NAME, Outcome.OK, "SERVING"),
        ("shop.Down", Outcome.NOT_SERVING, "NOT_SERVING"),
        ("shop.Unsure", Outcome.NOT_SERVING, "UNKNOWN"),
        ("shop.Missing", Outcome.STATUS, "gRPC NOT_FOUND"),
    ],
)
async def test_each_health_status(service, outcome, detail, grpc_server, host):
    result = await probe(f"grpc://{grpc_server(host)}/{service}")
    assert result.outcome is outcome
    assert result.detail.startswith(detail)


async def test_a_server_without_the_health_service_is_unimplemented(grpc_server):
    result = await probe(f"grpc://{grpc_server(with_health=False)}")
    assert (result.outcome, result.status, result.connected) == (Outcome.STATUS, 12, True)


async def test_over_tls(grpc_server, host, authority, ca_file):
    address = grpc_server(host, authority.issue_cert(bare(host)))
    assert (await probe(f"grpcs://{address}", ca_file=ca_file)).detail == "SERVING"
    assert (await probe(f"grpcs://{address}")).outcome is Outcome.TLS_INVALID
    assert (await probe(f"grpc://{address}")).outcome in (Outcome.RESET, Outcome.PROTOCOL_ERROR)


async def test_an_http1_server_is_named_as_one(serve):
    result = await probe(f"grpc://{await serve(replies(b'HTTP/1.1 400 Bad Request'))}")
    assert (result.outcome, result.detail) == (Outcome.PROTOCOL_ERROR, "the answer is HTTP/1, not HTTP/2")


@pytest.mark.parametrize(
    ("act", "outcome", "detail"),
    [
        (lambda h: h.send_headers(1, [(":status", "403")], end_stream=True), Outcome.STATUS, "HTTP 403"),
        (lambda h: h.reset_stream(1, 7), Outcome.RESET, "RST_STREAM REFUSED_STREAM"),
        (lambda h: h.close_connection(11), Outcome.RESET, "GOAWAY ENHANCE_YOUR_CALM"),
        (
            lambda h: h.send_headers(1, [(":status", "200"), ("grpc-status", "7"), ("grpc-message", "a%20b")], True),
            Outcome.STATUS,
            "gRPC PERMISSION_DENIED",
        ),
        (
            lambda h: h.send_headers(1, [(":status", "200"), ("grpc-status", "0")], end_stream=True),
            Outcome.PROTOCOL_ERROR,
            "not a health check",
        ),
    ],
)
async def test_what_a_proxy_may_answer(act, outcome, detail, serve):
    async def proxy(reader, writer):
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        while not any(isinstance(e, h2.events.StreamEnded) for e in connection.receive_data(await reader.read(4096))):
            pass
        act(connection)
        writer.write(connection.data_to_send())

    result = await probe(f"grpc://{await serve(proxy)}")
    assert result.outcome is outcome
    assert detail in result.detail
