"""Replies that break HTTP's rules, as real servers' do. The probe takes those that curl takes."""

import asyncio
import shutil

import pytest

from netprobe.model.probe import Outcome, Protocol
from tests.probes.conftest import probe

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED, CHUNKS = b"Transfer-Encoding: chunked\r\n", b"\r\n2\r\nok\r\n0\r\n\r\n"
BODY = b"Content-Length: 2\r\n\r\nok"
USABLE = {
    "tidy": OK + BODY,
    "chunked-twice": OK + CHUNKED * 2 + CHUNKS,
    "chunked-twice-in-a-line": OK + b"Transfer-Encoding: chunked, Chunked\r\n" + CHUNKS,
    "identity": OK + b"Transfer-Encoding: identity\r\n" + BODY,
    "identity-and-chunked": OK + b"Transfer-Encoding: identity\r\n" + CHUNKED + CHUNKS,
    "chunked-with-a-length": OK + CHUNKED + b"Content-Length: 99\r\n" + CHUNKS,
    "length-twice": OK + b"Content-Length: 2\r\n" + BODY,
    "space-before-the-colon": OK + b"Server : old\r\n" + BODY,
    "space-in-a-name": OK + b"Powered By: old\r\n" + BODY,
    "accent-in-a-name": OK + b"Caf\xe9: old\r\n" + BODY,
    "control-character": OK + b"Server: a\x0cb\x01\r\n" + BODY,
    "folded": OK + b"Server: a\r\n\tb\r\n" + BODY,
    "bare-line-feeds": (OK + BODY).replace(b"\r", b""),
    "no-reason": b"HTTP/1.1 200\r\n" + BODY,
    "no-length": b"HTTP/1.0 200 OK\r\n\r\nok",
    "early-hints": b"HTTP/1.1 103 Early Hints\r\nLink : </a>\r\n\r\n" + OK + BODY,
    "many-headers": OK + b"Set-Cookie: a=b\r\n" * 300 + BODY,
}
# Releases of curl differ on these. Each has a clear status, which is what the probe is after.
USABLE_TO_SOME = {
    "two-lengths": OK + b"Content-Length: 3\r\n" + BODY,
    "gzip-and-chunked": OK + b"Transfer-Encoding: gzip, chunked\r\n" + CHUNKS,
    "no-colon": OK + b"a stray line\r\n" + BODY,
    "two-spaces": b"HTTP/1.1  200 OK\r\n" + BODY,
    "no-space-before-the-reason": b"HTTP/1.1 200OK\r\n" + BODY,
    "version-2": b"HTTP/2 200\r\n" + BODY,
}
UNUSABLE = {
    "ssh": b"SSH-2.0-OpenSSH_9.2\r\n",
    "body-only": b"<html>200 OK</html>\r\n\r\n",
    "no-status": b"HTTP/1.1 OK\r\n" + BODY,
    "unknown-version": b"HTTP/1.7 200 OK\r\n" + BODY,
    "negative-length": OK + b"Content-Length: -1\r\n\r\n",
    "length-in-words": OK + b"Content-Length: two\r\n\r\nok",
    "zero-byte": OK + b"Server: a\0b\r\n" + BODY,
}


def answers(content):
    async def handler(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(content)
        writer.close()

    return handler


@pytest.mark.parametrize("name", USABLE | USABLE_TO_SOME)
async def test_a_usable_reply_gives_its_status(name, serve):
    reply = (USABLE | USABLE_TO_SOME)[name]
    healthy = await probe(f"http://{await serve(answers(reply))}")
    failing = await probe(f"http://{await serve(answers(reply.replace(b' 200', b' 503')))}")
    assert (healthy.outcome, healthy.status, failing.outcome, failing.status) == (Outcome.OK, 200, Outcome.STATUS, 503)


@pytest.mark.parametrize("name", UNUSABLE)
async def test_an_unusable_reply_fails(name, serve):
    assert (await probe(f"http://{await serve(answers(UNUSABLE[name]))}")).outcome is Outcome.PROTOCOL_ERROR


async def test_a_server_that_dies_among_its_headers_fails(serve):
    assert (await probe(f"http://{await serve(answers(OK + b'Server: a'))}")).outcome is Outcome.RESET


async def test_the_body_of_a_sloppy_reply_is_read(serve):
    line = b'node_yurthub_server_healthy_status{server="https://192.0.2.1:6443"} 1\n'
    chunks = b"\r\n5\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (line[:5], len(line) - 5, line[5:])
    result = await probe(f"http://{await serve(answers(OK + CHUNKED * 2 + chunks))}", protocol=Protocol.HUB)
    assert result.answers == ("192.0.2.1:6443 up",)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("name", USABLE | UNUSABLE)
async def test_curl_agrees(name, serve):
    url = f"http://{await serve(answers((USABLE | UNUSABLE)[name]))}"
    words = ["--disable", "--silent", "--fail", "--noproxy", "*", "--max-time", "20", url]
    curl = await asyncio.create_subprocess_exec("curl", *words, stdout=asyncio.subprocess.DEVNULL)
    assert (await curl.wait() == 0) == (name in USABLE)
