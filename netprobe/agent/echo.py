"""Answers probes from other agents: accepts TCP connections, and echoes UDP with this agent's name in it."""

import selectors
import socket
import threading
from contextlib import suppress

# Repeats netprobe.probes.echoes, since importing that would load asyncio into a process that only echoes.
MAGIC = b"netprobe"
TAG_BYTES = 16


class Echo:
    def __init__(self, name: str, addresses: list[str], port: int = 0) -> None:
        """Listens on the same port at every address. "" stands for all addresses, and port 0 for any free one."""
        self._name = name.encode()
        self._selector = selectors.DefaultSelector()
        self.port = port
        for address in addresses:
            self.port = self._listen(address, socket.SOCK_STREAM)
            self._listen(address, socket.SOCK_DGRAM)

    def serve(self) -> None:
        while True:
            for key, _ in self._selector.select():
                with suppress(OSError):
                    self._answer(key.data)

    def _listen(self, address: str, kind: socket.SocketKind) -> int:
        ipv6 = ":" in address or (not address and socket.has_dualstack_ipv6())
        listener = socket.socket(socket.AF_INET6 if ipv6 else socket.AF_INET, kind)
        if ipv6:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        if kind is socket.SOCK_STREAM:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, self.port))
        if kind is socket.SOCK_STREAM:
            listener.listen(1024)
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ, listener)
        return int(listener.getsockname()[1])

    def _answer(self, listener: socket.socket) -> None:
        if listener.type is socket.SOCK_STREAM:
            listener.accept()[0].close()
            return
        request, sender = listener.recvfrom(65535)
        # A reply is never larger than its request, and never itself answered, so it can't amplify or loop.
        if request.startswith(MAGIC) and request[TAG_BYTES : TAG_BYTES + 1] == b"\0":
            reply = request[:TAG_BYTES] + self._name
            listener.sendto(reply.ljust(len(request), b"\0")[: len(request)], sender)


def start_echo(name: str, addresses: list[str], port: int = 0) -> int:
    """Serve echoes in a background thread, and return the port."""
    server = Echo(name, addresses, port)
    threading.Thread(target=server.serve, daemon=True).start()
    return server.port


def start_host_echo(name: str, addresses: list[str]) -> int:
    """Serve echoes on any free port of the host, and return it. Return 0 if that can't be done."""
    try:
        return start_echo(name, addresses)
    except OSError:
        # Binding fails if the address isn't on the host, as behind NAT. Peers then probe the kubelet's port instead.
        return 0
