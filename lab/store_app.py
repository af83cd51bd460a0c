"""The program that the store's workloads run. Each calls what its settings name, and logs only the calls that fail.

http PORT       answers 500 while one of its own calls fails       tcp PORT       accepts, and hangs up
ingress PORT    passes requests on to /conf/upstream               worker         only calls
once            calls once, as a Job does
"""

import os
import re
import socket
import sys
import threading
import time
import urllib.error
import urllib.request
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

PERIOD_SECONDS = 10
# kube-router admits a pod's calls only once it has heard of the pod's address.
ADMISSION_SECONDS = 5
CONFIG = Path("/conf/app.yaml")
UPSTREAM = Path("/conf/upstream")


def addresses() -> list[str]:
    found = []
    for name, value in os.environ.items():
        is_service_link = name.endswith(("_TCP_ADDR", "_UDP_ADDR"))
        if name.endswith(("_URL", "_ADDR")) and not is_service_link:
            found.append(value)
    if "CATALOG_HOST" in os.environ:
        found.append(f"{os.environ['CATALOG_HOST']}:{os.environ['CATALOG_GRPC_PORT']}")
    if CONFIG.exists():
        found += re.findall(r"url: (\S+)", CONFIG.read_text())
    return found


def call(address: str) -> None:
    if address.startswith("http"):
        with urllib.request.urlopen(address, timeout=3) as response:
            response.read()
    else:
        parts = urlsplit(address if "//" in address else f"//{address}")
        socket.create_connection((parts.hostname, parts.port or 0), 2).close()


def call_all() -> list[str]:
    """Makes each call, and describes those that fail."""
    failures = []
    for address in addresses():
        try:
            call(address)
        except OSError as error:
            failures.append(f"call to {address.split('@')[-1]} failed: {error}")
    return failures


def keep_calling() -> None:
    while True:
        for failure in call_all():
            print("ERROR", failure, flush=True)
        time.sleep(PERIOD_SECONDS)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        status, body = self.answer()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def answer(self) -> tuple[int, bytes]:
        failures = [] if self.path == "/healthz" else call_all()
        if failures:
            return HTTPStatus.INTERNAL_SERVER_ERROR, "\n".join([*failures, ""]).encode()
        return HTTPStatus.OK, b"ok\n"

    def log_message(self, format: str, *args: object) -> None:
        """Requests aren't logged."""


class IngressHandler(Handler):
    def answer(self) -> tuple[int, bytes]:
        try:
            with urllib.request.urlopen(UPSTREAM.read_text().strip() + self.path, timeout=3) as response:
                return HTTPStatus.OK, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()
        except OSError as error:
            return HTTPStatus.BAD_GATEWAY, str(error).encode()


def serve_tcp(port: int) -> None:
    with socket.create_server(("0.0.0.0", port)) as listener:
        while True:
            listener.accept()[0].close()


def run_once() -> None:
    time.sleep(ADMISSION_SECONDS)
    failures = call_all()
    print(failures)
    sys.exit(bool(failures))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["once"]:
            run_once()
        case ["worker"]:
            keep_calling()
        case ["tcp", port]:
            serve_tcp(int(port))
        case ["ingress", port]:
            ThreadingHTTPServer(("0.0.0.0", int(port)), IngressHandler).serve_forever()
        case ["http", port]:
            threading.Thread(target=keep_calling, daemon=True).start()
            ThreadingHTTPServer(("0.0.0.0", int(port)), Handler).serve_forever()
