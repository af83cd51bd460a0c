"""A STAND-IN for Linkerd's proxy. It is not Linkerd: it knows no policy objects, and has no mutual TLS.

It copies what the real one shows on the wire: it accepts every connection, waits for the client's first bytes, refuses
with a bare 403 or gRPC status 7, gives its reason only to a client with an identity, and counts its denials. It learns
a client's identity by asking the stand-in beside that client.

usage: stand_in.py IDENTITY [PORT APP_PORT ADMITTED...]    where ADMITTED is an identity, or `anyone`
"""

import asyncio
import signal
import sys
from collections import Counter
from contextlib import nullcontext, suppress
from email.utils import formatdate

ADMIN_PORT = 4191
DETECTION_SECONDS = 10
HEADERS, SETTINGS, PREFACE = 1, 4, 24
Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter


class StandIn:
    def __init__(self, identity: str, port: str = "", app_port: str = "", *admitted: str) -> None:
        self.identity, self.port, self.app_port, self.admitted = identity, port, app_port, admitted
        self.denials: Counter[str] = Counter()

    async def serve(self) -> None:
        # The admin port comes last, since the pod's start waits for it.
        servers = [await asyncio.start_server(self._inbound, "0.0.0.0", int(self.port))] if self.port else []
        servers.append(await asyncio.start_server(self._admin, "0.0.0.0", ADMIN_PORT))
        await asyncio.gather(*(server.serve_forever() for server in servers))

    async def _admin(self, reader: Reader, writer: Writer) -> None:
        with suppress(OSError):
            body = self.identity
            if b"/metrics" in await reader.read(4096):
                body = "".join(
                    f'inbound_http_authz_deny_total{{target_port="{self.port}",client_id="{name}"}} {count}\n'
                    for name, count in self.denials.items()
                )
            writer.write(f"HTTP/1.1 200 OK\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        writer.close()

    async def _inbound(self, reader: Reader, writer: Writer) -> None:
        with suppress(OSError, EOFError):
            client, first = await _identify(writer.get_extra_info("peername")[0]), b""
            # Only a client with an identity gets through by keeping silent.
            with suppress(TimeoutError) if client else nullcontext():
                if not (first := await asyncio.wait_for(reader.read(PREFACE), DETECTION_SECONDS)):
                    raise EOFError
            if {"anyone", client}.isdisjoint(self.admitted):
                self.denials[client] += 1
                await _refuse(first, reader, writer, (403, 7), "unauthorized request on route" if client else "")
            else:
                await self._forward(first, reader, writer)
        writer.close()

    async def _forward(self, first: bytes, reader: Reader, writer: Writer) -> None:
        try:
            app_reader, app_writer = await asyncio.open_connection("127.0.0.1", int(self.app_port))
        except OSError:
            await _refuse(first, reader, writer, (502, 14), "")
            return
        app_writer.write(first)
        await asyncio.gather(_copy(reader, app_writer), _copy(app_reader, writer))


async def _identify(address: str) -> str:
    with suppress(OSError):
        async with asyncio.timeout(0.5):
            reader, writer = await asyncio.open_connection(address, ADMIN_PORT)
            writer.write(b"GET /identity HTTP/1.1\r\n\r\n")
            return (await reader.read()).decode().rpartition("\n")[2]
    return ""


async def _copy(reader: Reader, writer: Writer) -> None:
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


async def _refuse(first: bytes, reader: Reader, writer: Writer, statuses: tuple[int, int], reason: str) -> None:
    date = formatdate(usegmt=True)
    if first.startswith(b"GET "):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(f"HTTP/1.1 {statuses[0]} Refused\r\ncontent-length: 0\r\ndate: {date}\r\n\r\n".encode())
    elif first.startswith(b"PRI "):
        fields = {":status": "200", "content-type": "application/grpc", "grpc-status": str(statuses[1])}
        fields |= {"content-length": "0", "date": date} | ({"grpc-message": reason} if reason else {})
        block = "".join(f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in fields.items()).encode()
        writer.write(_frame(SETTINGS, 0, bytes(4)))
        while head := await reader.readexactly(9):
            await reader.readexactly(int.from_bytes(head[:3]))
            if head[3] == HEADERS:
                writer.write(_frame(HEADERS, 5, head[5:], block))
            elif head[3:5] == bytes((SETTINGS, 0)):
                writer.write(_frame(SETTINGS, 1, bytes(4)))


def _frame(kind: int, flags: int, stream: bytes, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + bytes((kind, flags)) + stream + payload


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    asyncio.run(StandIn(*sys.argv[1:]).serve())
