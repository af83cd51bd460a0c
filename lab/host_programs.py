"""Programs that run on the lab's hosts, outside any pod.

hub HOST:PORT      stands in for OpenYurt's hub: always healthy, with a gauge of whether it reaches that server
relay PORT SOCKET  stands in for interLink's API: hangs up unless it can connect to its plugin's socket
delay ONE OTHER MS passes frames between two interfaces, late
"""

import select
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

EVERY_PROTOCOL, SOL_PACKET, PACKET_VNET_HDR = 3, 263, 15


class Handler(BaseHTTPRequestHandler):
    def answer(self, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def serve_hub(server: str) -> None:
    host, _, port = server.rpartition(":")

    class Hub(Handler):
        def do_GET(self) -> None:
            up = 0
            with suppress(OSError), socket.create_connection((host, int(port)), timeout=0.3):
                up = 1
            gauge = f'node_yurthub_server_healthy_status{{server="https://{server}"}} {up}\n'
            self.answer(gauge if self.path == "/metrics" else "OK")

    ThreadingHTTPServer(("127.0.0.1", 10267), Hub).serve_forever()


def serve_relay(port: str, path: str) -> None:
    class Relay(Handler):
        def do_GET(self) -> None:
            with suppress(OSError), socket.socket(socket.AF_UNIX) as plugin:
                plugin.connect(path)
                self.answer("0")

    ThreadingHTTPServer(("127.0.0.1", int(port)), Relay).serve_forever()


def delay(one: str, other: str, milliseconds: str) -> None:
    """The kernel here may have no netem."""
    ends = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in (one, other)]
    for end, interface in zip(ends, (one, other), strict=True):
        # With this header, a frame keeps its unfinished checksum and its size.
        end.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        end.bind((interface, EVERY_PROTOCOL))
    waiting: deque[tuple[float, socket.socket, bytes]] = deque()
    while True:
        for end in select.select(ends, [], [], max(0, waiting[0][0] - time.monotonic()) if waiting else None)[0]:
            with suppress(OSError):
                waiting.append((time.monotonic() + int(milliseconds) / 1000, ends[end is ends[0]], end.recv(2**17)))
        while waiting and waiting[0][0] <= time.monotonic():
            _, end, frame = waiting.popleft()
            with suppress(OSError):
                end.send(frame)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["hub", *arguments]:
            serve_hub(*arguments)
        case ["relay", *arguments]:
            serve_relay(*arguments)
        case ["delay", *arguments]:
            delay(*arguments)
