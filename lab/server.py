"""The program that the lab's workloads run.

http PORT [ADDRESS]       grpc PORT [NOT_SERVING]       greeter PORT       https PORT PEM_FILE
client HOST:PORT          worker -server=HOST:PORT      operator           idle
listener HOST:PORT
"""

import os
import signal
import socket
import ssl
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    """Answers `/status/N` with that status, and anything else with 200."""

    def do_GET(self) -> None:
        self.send_response(int(self.path.removeprefix("/status/")) if self.path.startswith("/status/") else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address: str, port: str) -> None:
        """With no address, it listens on both IP versions."""
        self.address_family = socket.AF_INET if address or not socket.has_dualstack_ipv6() else socket.AF_INET6
        super().__init__((address, int(port)), Handler)

    def server_bind(self) -> None:
        # The inherited method looks up the host's name, which stalls where DNS is broken.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)


def serve_http(port: str, address: str = "") -> None:
    Server(address, port).serve_forever()


def serve_https(port: str, pem: str) -> None:
    server, context = Server("", port), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


def serve_grpc(port: str, status: str = "SERVING") -> None:
    sys.path.append("/opt/grpc")
    import grpc
    from grpc_health.v1 import health, health_pb2, health_pb2_grpc

    server = grpc.server(ThreadPoolExecutor(4))
    servicer = health.HealthServicer()
    servicer.set("", getattr(health_pb2.HealthCheckResponse, status))
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    server.add_insecure_port(f"0.0.0.0:{port}")
    server.start()
    server.wait_for_termination()


def serve_greeting(port: str) -> None:
    """Speaks first, as a mail server does."""
    with socket.create_server(("", int(port))) as listener:
        while True:
            with suppress(OSError), listener.accept()[0] as connection:
                connection.sendall(b"220 ready\r\n")


def run_worker(flag: str) -> None:
    sys.path.append("/opt/grpc")
    import grpc

    call: grpc.UnaryUnaryMultiCallable[bytes, bytes]
    call = grpc.insecure_channel(flag.removeprefix("-server=")).unary_unary("/grpc.health.v1.Health/Check")
    try:
        call(b"", timeout=5)
    except grpc.RpcError as error:
        code = error.code().name.title().replace("_", "")
        sys.exit(f"failed to register: rpc error: code = {code} desc = {error.details()}")
    time.sleep(86400)


def run_client(address: str) -> None:
    """Dies as Go programs do when they can't reach what they need."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), timeout=1).close()
    except OSError:
        sys.exit(f"fatal: dial tcp {host}:{port}: i/o timeout")
    time.sleep(86400)


def run_listener(address: str) -> None:
    """Opens a few connections, and waits to be greeted on each."""
    host, _, port = address.rpartition(":")
    for connection in [socket.create_connection((host, int(port)), timeout=30) for _ in range(6)]:
        connection.recv(99)
    Server("", "8080").serve_forever()


def run_operator() -> None:
    """Calls the API server, as its proxy variables say to."""
    url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:443/version"
    try:
        urllib.request.urlopen(url, timeout=1, context=ssl._create_unverified_context())
    except urllib.error.URLError as error:
        sys.exit(f'Get "{url}": {error.reason}')
    time.sleep(86400)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    match sys.argv[1:]:
        case ["http", *arguments]:
            serve_http(*arguments)
        case ["https", *arguments]:
            serve_https(*arguments)
        case ["operator"]:
            run_operator()
        case ["idle", *_]:
            time.sleep(86400)
        case ["grpc", *arguments]:
            serve_grpc(*arguments)
        case ["greeter", *arguments]:
            serve_greeting(*arguments)
        case ["worker", *arguments]:
            run_worker(*arguments)
        case ["listener", *arguments]:
            run_listener(*arguments)
        case ["client", *arguments]:
            run_client(*arguments)
