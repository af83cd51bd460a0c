"""One HTTP/2 request on a new connection.

h2 writes the request. The reply is read with h2's own parsers, but without its state machines for many streams, which
would double the cost of a probe.
"""

from collections.abc import Iterator
from functools import lru_cache

import h2.connection
import h2.errors
import h2.exceptions
import hpack
from h2.settings import SettingCodes, Settings
from hyperframe import frame as frames
from hyperframe.exceptions import HyperframeError

from netprobe.model.probe import Outcome
from netprobe.probes.attempt import Failure
from netprobe.probes.stream import MAX_BYTES, Stream

STREAM, FRAME_HEADER, MAX_FRAME = 1, 9, 16384
SETTINGS_ACK = frames.SettingsFrame(flags=["ACK"]).serialize()
ERROR_NAMES = {code.value: code.name for code in h2.errors.ErrorCodes}


class Reply:
    """Its headers include the trailers."""

    def __init__(self) -> None:
        self.headers: dict[str, str] = {}
        self.body = b""
        self.is_whole = False
        self._decoder = hpack.Decoder()
        self._unread = b""
        self._block: bytes | None = None
        self._is_ending = False

    def take(self, data: bytes) -> bytes:
        """Returns what the server must be told."""
        self._unread += data
        return b"".join(map(self._take_frame, self._frames()))

    def _frames(self) -> Iterator[frames.Frame]:
        rest = memoryview(self._unread)
        while len(rest) >= FRAME_HEADER and not self.is_whole:
            frame, length = frames.Frame.parse_frame_header(rest[:FRAME_HEADER])
            if length > MAX_FRAME:
                raise _broken(f"a frame of {length} bytes")
            if len(rest) < (end := FRAME_HEADER + length):
                break
            frame.parse_body(rest[FRAME_HEADER:end])
            rest = rest[end:]
            yield frame
        self._unread = bytes(rest)

    def _take_frame(self, frame: frames.Frame) -> bytes:
        if frame.stream_id not in (0, STREAM) or frame.type == frames.PushPromiseFrame.type:
            raise _broken("a frame for a stream that was never opened")
        if (self._block is not None) != (frame.type == frames.ContinuationFrame.type):
            raise _broken("headers in pieces that don't follow each other")
        match frame:
            case frames.SettingsFrame() if "ACK" not in frame.flags:
                return SETTINGS_ACK
            case frames.PingFrame() if "ACK" not in frame.flags:
                return frames.PingFrame(opaque_data=frame.opaque_data, flags=["ACK"]).serialize()
            case frames.HeadersFrame() | frames.ContinuationFrame():
                self._take_headers(frame.data, frame)
            case frames.DataFrame():
                self.body += frame.data
                self.is_whole = "END_STREAM" in frame.flags
            case frames.RstStreamFrame():
                raise _reset("RST_STREAM", frame.error_code)
            # A server that is draining still answers the streams that it has begun.
            case frames.GoAwayFrame() if frame.error_code or frame.last_stream_id < STREAM:
                raise _reset("GOAWAY", frame.error_code)
        return b""

    def _take_headers(self, piece: bytes, frame: frames.Frame) -> None:
        self._block = (self._block or b"") + piece
        self._is_ending |= "END_STREAM" in frame.flags
        if "END_HEADERS" in frame.flags:
            pairs = self._decoder.decode(self._block, raw=True)
            self.headers |= {name.decode("latin-1"): value.decode("latin-1") for name, value in pairs}
            self._block, self.is_whole = None, self._is_ending


async def exchange(stream: Stream, headers: tuple[tuple[str, str], ...], body: bytes) -> Reply:
    reply = Reply()
    try:
        await stream.write(_request(headers, body))
        due = reply.take(await _greeting(stream))
        while not reply.is_whole:
            if due:
                await stream.write(due)
            due = reply.take(await stream.read())
    except (h2.exceptions.H2Error, HyperframeError, hpack.HPACKError) as error:
        raise _broken(f"its frames can't be decoded ({type(error).__name__})") from error
    if ":status" not in reply.headers:
        raise _broken("the reply has no :status")
    return reply


@lru_cache(maxsize=256)
def _request(headers: tuple[tuple[str, str], ...], body: bytes) -> bytes:
    """It depends on nothing that the server says, so each round can send the bytes of the last."""
    connection = h2.connection.H2Connection()
    # Windows as large as the most that is read never need opening again.
    wishes = {SettingCodes.ENABLE_PUSH: 0, SettingCodes.INITIAL_WINDOW_SIZE: MAX_BYTES}
    connection.local_settings = Settings(client=True, initial_values=wishes)
    connection.initiate_connection()
    connection.increment_flow_control_window(MAX_BYTES)
    connection.send_headers(STREAM, headers)
    connection.send_data(STREAM, body, end_stream=True)
    return connection.data_to_send()


async def _greeting(stream: Stream) -> bytes:
    """A server must open with SETTINGS. Other text could pass for the start of a frame, and be waited for."""
    data = b""
    while len(data) < 4:
        data += await stream.read()
    if data[3] != frames.SettingsFrame.type:
        what = "HTTP/1, not HTTP/2" if data.startswith(b"HTTP") else "not HTTP/2"
        raise Failure(Outcome.PROTOCOL_ERROR, f"the answer is {what}")
    return data


def _broken(how: str) -> Failure:
    return Failure(Outcome.PROTOCOL_ERROR, f"broken HTTP/2: {how}")


def _reset(frame: str, code: int) -> Failure:
    return Failure(Outcome.RESET, f"HTTP/2 {frame} {ERROR_NAMES.get(code, 'unknown')}")
