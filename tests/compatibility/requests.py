"""A server and a client for HTTP/1, gRPC and plain bytes, which share nothing with netprobe's probes."""

import socket
import socketserver
import threading
from contextlib import suppress

import h2.config
import h2.connection
import h2.events

MARK, GREETING = "x-application", b"neither http nor tls\n"


def _session(is_client):
    session = h2.connection.H2Connection(h2.config.H2Configuration(client_side=is_client, header_encoding="utf-8"))
    session.initiate_connection()
    return session


class _Application(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            data = self.request.recv(65536)
            if data.startswith(b"PRI"):
                self._grpc(data)
            elif data:
                head = f"HTTP/1.1 200 OK\r\n{MARK}: yes\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
                self.request.sendall(MARK.encode() if data == GREETING else head.encode())

    def _grpc(self, data):
        session = _session(is_client=False)
        while data:
            for event in session.receive_data(data):
                if isinstance(event, h2.events.StreamEnded):
                    headers = {":status": "200", "content-type": "application/grpc", "grpc-status": "0", MARK: "yes"}
                    session.send_headers(event.stream_id, list(headers.items()), end_stream=True)
            self.request.sendall(session.data_to_send())
            data = self.request.recv(65536)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads, block_on_close, request_queue_size = True, False, 128


def serve(stack, port):
    server = stack.enter_context(_Server(("", port), _Application))
    threading.Thread(target=server.serve_forever).start()
    stack.callback(server.shutdown)


def ask(address, port, speech, method, path):
    """The reply's headers, less the date, or under `ended`, how the connection ended without one."""
    try:
        with socket.create_connection((address, port), timeout=8) as connection:
            send = {"http": _http, "grpc": _grpc, "opaque": _bytes}[speech]
            headers = send(connection, f"{address}:{port}", method, path)
    except OSError as error:
        return {"ended": type(error).__name__}
    return {name: "" if name == "date" else value for name, value in headers.items()} or {"ended": "closed"}


def _bytes(connection, *_):
    connection.sendall(GREETING)
    return {MARK: "yes"} if connection.recv(99) == MARK.encode() else {}


def _http(connection, authority, method, path):
    connection.sendall(f"{method} {path} HTTP/1.1\r\nhost: {authority}\r\n\r\n".encode())
    with connection.makefile("rb") as reply:
        lines = [line.decode().strip() for line in iter(lambda: reply.readline().strip(), b"")]
    return {":status": lines[0].split()[1], **dict(line.split(": ", 1) for line in lines[1:])} if lines else {}


def _grpc(connection, authority, _, path):
    session = _session(is_client=True)
    headers = {":method": "POST", ":scheme": "http", ":authority": authority, ":path": path}
    session.send_headers(1, [*headers.items(), ("content-type", "application/grpc"), ("te", "trailers")])
    session.send_data(1, bytes(5), end_stream=True)
    connection.sendall(session.data_to_send())
    while data := connection.recv(65536):
        for event in session.receive_data(data):
            if isinstance(event, h2.events.ResponseReceived):
                return dict(event.headers)
            if isinstance(event, h2.events.StreamReset | h2.events.ConnectionTerminated):
                return {"ended": type(event).__name__}
        connection.sendall(session.data_to_send())
    return {}
