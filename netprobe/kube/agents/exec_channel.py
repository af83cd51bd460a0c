"""A conversation with one agent through `pods/exec`, which needs no pod network."""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import replace

import aiohttp
import msgspec

from netprobe.kube.client.api import TRANSPORT_ERRORS, Api, describe, pause_asked
from netprobe.model.diagnostic import Diagnostic, Reason, Subject
from netprobe.model.message_parser import parse_message
from netprobe.model.messages import Reply, Request
from netprobe.model.probe import upgrade_result
from netprobe.model.problems import Problem, problems_in

PROTOCOLS = ["v5.channel.k8s.io", "v4.channel.k8s.io"]
STDIN, STDOUT, STDERR, STATUS = b"\0", b"\1", b"\2", b"\3"
FRAME_BYTES = 32 * 1024
CLOSE_SECONDS = 1
MAX_REPLY_BYTES = 32 * 1024 * 1024
# The last line of a traceback. The rest of that line may quote the environment of a pod that was attached to.
EXCEPTION = re.compile(r"^([A-Z][A-Za-z]{1,40}Error)(?::|$)", re.MULTILINE)


class ChannelError(Exception):
    """The agent was reached, and then failed or was lost."""


class KubeletError(ChannelError):
    """The API server could not open the way to the agent."""


class ForbiddenError(ChannelError):
    pass


class ThrottledError(ChannelError):
    def __init__(self, pause: float) -> None:
        super().__init__("the API server is throttling exec (HTTP 429)")
        self.pause = pause


class Channel:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._complaints = b""

    @classmethod
    async def open(cls, api: Api, namespace: str, pod: str, command: list[str], container: str = "agent") -> "Channel":
        params = [("container", container), *((stream, "true") for stream in ("stdin", "stdout", "stderr"))]
        params += [("command", word) for word in command]
        try:
            return cls(await api.open_socket(f"/api/v1/namespaces/{namespace}/pods/{pod}/exec", params, PROTOCOLS))
        except aiohttp.WSServerHandshakeError as error:
            if error.status == 403:
                raise ForbiddenError(f"exec is forbidden in the namespace {namespace}") from error
            if error.status == 429:
                raise ThrottledError(pause_asked(error.status, error.headers or {}) or 0) from error
            if error.status >= 500:
                raise KubeletError(f"exec failed with HTTP {error.status}") from error
            raise ChannelError(f"exec failed with HTTP {error.status}; does a proxy block WebSockets?") from error
        except TRANSPORT_ERRORS as error:
            raise ChannelError(f"exec failed: {describe(error)}") from error

    async def opened(self) -> None:
        """Waits for the agent's greeting. The API server accepts the socket before it dials the kubelet."""
        await self._line()

    async def send(self, data: bytes) -> None:
        # If the far end has closed, what it sent before closing says why.
        with suppress(*TRANSPORT_ERRORS):
            for start in range(0, len(data), FRAME_BYTES):
                await self._socket.send_bytes(STDIN + data[start : start + FRAME_BYTES])

    async def close(self) -> None:
        with suppress(*TRANSPORT_ERRORS):
            await asyncio.wait_for(self._socket.close(), CLOSE_SECONDS)

    async def ask(self, request: Request) -> Reply:
        await self.send(msgspec.json.encode(request) + b"\n")
        try:
            reply = msgspec.json.decode(await self._line(), type=Reply)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ChannelError(f"the agent's answer is malformed: {error}") from error
        if len(reply.results) != len(request.orders) or not all(reply.results):
            raise ChannelError("the agent answered another request")
        return replace(reply, results=[list(map(upgrade_result, results)) for results in reply.results])

    async def _line(self) -> bytes:
        line = bytearray()
        while not line.endswith(b"\n"):
            message = await self._socket.receive()
            if message.type is not aiohttp.WSMsgType.BINARY:
                raise ChannelError(self._last_words() or "the connection was lost")
            stream, data = message.data[:1], message.data[1:]
            if stream == STDOUT:
                line += data
            elif stream == STDERR:
                self._complaints = (self._complaints + data)[-2000:]
            elif stream == STATUS and data:
                raise self._ended(data)
            if len(line) > MAX_REPLY_BYTES:
                raise ChannelError("the agent's answer has no end")
        return bytes(line)

    def _ended(self, status: bytes) -> ChannelError:
        try:
            why = parse_message(str(json.loads(status)["message"]))
        except (ValueError, KeyError, TypeError):
            return ChannelError(self._last_words() or "the agent exited")
        if why.reason is Reason.KUBELET_UNREACHABLE and Problem.NOT_FOUND not in why.problems:
            return KubeletError(str(why))
        return ChannelError(self._last_words() or str(why))

    def _last_words(self) -> str:
        """What the agent's standard error tells of why it ended, if anything."""
        text = self._complaints.decode(errors="replace").strip()
        subjects = {Subject.EXCEPTION: names[-1]} if (names := EXCEPTION.findall(text)) else {}
        problems = problems_in(text.rpartition("\n")[2])
        return f"the agent exited: {Diagnostic(subjects=subjects, problems=problems)}" if subjects or problems else ""
