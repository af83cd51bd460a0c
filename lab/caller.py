"""The program of the workloads in `apps.py`. It serves, or calls every two seconds and logs how that went, or both."""

import argparse
import os
import socket
import ssl
import struct
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from itertools import cycle

PERIOD_SECONDS = 2
TIMEOUT_SECONDS = 1
# Source ports of their own, so that a scenario can drop a pooled connection and no other.
POOLED_PORTS = range(20000, 20100)


def serve_tcp(listener: socket.socket, answers: str) -> None:
    while True:
        threading.Thread(target=answer, args=[listener.accept()[0], answers], daemon=True).start()


def answer(connection: socket.socket, answers: str) -> None:
    with suppress(OSError), connection:
        while connection.recv(4096):
            if answers == "reset":
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return
            if answers == "ok":
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def serve_udp(port: int) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("", port))
        while True:
            listener.sendto(*listener.recvfrom(1024))


def address_in(setting: str) -> tuple[str, int]:
    """Reads the variable SETTING_ADDR, or else SETTING_HOST and SETTING_PORT."""
    if address := os.environ.get(f"{setting}_ADDR"):
        host, _, port = address.rpartition(":")
        return host, int(port)
    return os.environ[f"{setting}_HOST"], int(os.environ.get(f"{setting}_PORT", "6379"))


class UdpClient:
    """Keeps one socket for good, as metrics clients do, so that all its datagrams are one flow."""

    def __init__(self) -> None:
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.settimeout(TIMEOUT_SECONDS)
        self.is_connected = False

    def call(self, address: tuple[str, int]) -> None:
        if not self.is_connected:
            self.socket.connect(address)
            self.is_connected = True
        self.socket.send(b"ping")
        self.socket.recv(1024)


class PooledClient:
    """Keeps one connection for good, as a database's client does."""

    def __init__(self) -> None:
        self.connection: socket.socket | None = None
        # A SYN sent before the Service's rules exist leaves a conntrack entry, which would catch a retry from its port.
        self.ports = cycle(POOLED_PORTS)

    def call(self, address: tuple[str, int]) -> None:
        if not self.connection:
            self.connection = socket.create_connection(address, TIMEOUT_SECONDS, ("", next(self.ports)))
        ask(self.connection)


def ask(connection: socket.socket) -> None:
    connection.sendall(b"ping")
    connection.recv(1024)


def connect(address: tuple[str, int]) -> None:
    socket.create_connection(address, TIMEOUT_SECONDS).close()


def request(address: tuple[str, int]) -> None:
    with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
        ask(connection)


def get(address: tuple[str, int]) -> None:
    urllib.request.urlopen(f"http://{address[0]}:{address[1]}/", timeout=TIMEOUT_SECONDS).close()


def start_tls(address: tuple[str, int]) -> None:
    with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
        ssl.create_default_context().wrap_socket(connection, server_hostname=address[0]).close()


def long_poll(address: tuple[str, int]) -> None:
    try:
        request(address)
    except TimeoutError:
        print(f"INFO long poll of {address[0]}:{address[1]} timed out with no news", flush=True)


CALLS = {
    "connect": connect,
    "request": request,
    "http": get,
    "tls": start_tls,
    "poll": long_poll,
    "pool": PooledClient().call,
}


def keep_calling(options: argparse.Namespace) -> None:
    host, port = address_in(options.call)
    call = UdpClient().call if options.udp else CALLS[options.by]
    while True:
        try:
            call((host, port))
        except OSError as error:
            print(f"ERROR could not reach {host}:{port}: {error}", flush=True)
            if options.exit_on_failure:
                sys.exit(1)
        else:
            print(f"INFO reached {host}:{port}", flush=True)
            if options.exit_on_success:
                return
        time.sleep(PERIOD_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", type=int, metavar="PORT")
    parser.add_argument("--call", metavar="SETTING")
    parser.add_argument("--by", choices=CALLS, default="connect")
    parser.add_argument("--answers", choices=["never", "ok", "reset"], default="never")
    parser.add_argument("--udp", action="store_true")
    parser.add_argument("--exit-on-failure", action="store_true")
    parser.add_argument("--exit-on-success", action="store_true")
    options = parser.parse_args()
    if options.serve and options.udp:
        threading.Thread(target=serve_udp, args=[options.serve], daemon=True).start()
    elif options.serve:
        listener = socket.create_server(("", options.serve))
        threading.Thread(target=serve_tcp, args=[listener, options.answers], daemon=True).start()
    if options.call:
        keep_calling(options)
    else:
        threading.Event().wait()


if __name__ == "__main__":
    main()
