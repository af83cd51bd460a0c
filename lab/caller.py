"""The program of the workloads in `apps.py`. It serves, or calls every two seconds and logs how that went, or both."""

import argparse
import os
import socket
import sys
import threading
import time
from contextlib import suppress

PERIOD_SECONDS = 2
TIMEOUT_SECONDS = 1


def serve_tcp(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=wait_for_hang_up, args=[listener.accept()[0]], daemon=True).start()


def wait_for_hang_up(connection: socket.socket) -> None:
    with suppress(OSError), connection:
        while connection.recv(1024):
            pass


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


def call_tcp(address: tuple[str, int]) -> None:
    socket.create_connection(address, TIMEOUT_SECONDS).close()


def keep_calling(options: argparse.Namespace) -> None:
    host, port = address_in(options.call)
    call = UdpClient().call if options.udp else call_tcp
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
    parser.add_argument("--udp", action="store_true")
    parser.add_argument("--exit-on-failure", action="store_true")
    parser.add_argument("--exit-on-success", action="store_true")
    options = parser.parse_args()
    if options.serve and options.udp:
        threading.Thread(target=serve_udp, args=[options.serve], daemon=True).start()
    elif options.serve:
        threading.Thread(target=serve_tcp, args=[socket.create_server(("", options.serve))], daemon=True).start()
    if options.call:
        keep_calling(options)
    else:
        threading.Event().wait()


if __name__ == "__main__":
    main()
