"""One query to one server, over UDP or TCP. There is no retry, fallback or search list to hide a failure."""

import asyncio
import os
import socket
from functools import lru_cache

import dns.exception
import dns.flags
import dns.message
import dns.rcode

from netprobe.model.probe import Outcome, Phase
from netprobe.probes.attempt import Attempt, Failure
from netprobe.probes.resolve import open_socket, read_resolv_conf, resolve
from netprobe.probes.stream import connect

MAX_ANSWERS = 32


async def run(attempt: Attempt) -> None:
    probe = attempt.probe
    server = probe.host or next(iter(read_resolv_conf().resolvers), "")
    if not server:
        raise Failure(Outcome.NOT_SENT, "this host has no resolver; name one, as in dns://SERVER/NAME")
    try:
        (query, packed), number = _query(probe.subject, probe.record), os.urandom(2)
        wire = await (_over_tcp if probe.over_tcp else _over_udp)(attempt, server, number + packed[2:])
        attempt.note(connected=True)
        reply = dns.message.from_wire(wire, raise_on_truncation=True)
    except dns.message.Truncated as cut:
        # RFC 1035 lets a server cut its reply off in the middle of a record.
        reply = cut.message()  # type: ignore[no-untyped-call]
    except dns.exception.DNSException as error:
        raise Failure(Outcome.PROTOCOL_ERROR, f"not a valid DNS message ({type(error).__name__})") from error
    reply.id = query.id
    is_cut_short = reply.flags & dns.flags.TC and reply.flags & dns.flags.QR and not reply.question
    if wire[:2] != number or not (is_cut_short or query.is_response(reply)):
        raise Failure(Outcome.PROTOCOL_ERROR, "the reply answers another question")
    _judge(attempt, reply)


@lru_cache(maxsize=64)
def _query(name: str, record: str) -> tuple[dns.message.Message, bytes]:
    """Building one costs as much as sending it, and the same few are sent in every round, each with a new id."""
    query = dns.message.make_query(name, record, use_edns=0, payload=1232)
    return query, query.to_wire()


def _judge(attempt: Attempt, reply: dns.message.Message) -> None:
    probe, code = attempt.probe, reply.rcode()
    answers = [item.to_text() for group in reply.answer if group.rdtype.name == probe.record for item in group]
    attempt.note(status=int(code), answers=tuple(sorted(answers)[:MAX_ANSWERS]))
    if code != dns.rcode.NOERROR:
        outcome = Outcome.NO_SUCH_NAME if code == dns.rcode.NXDOMAIN else Outcome.DNS_ERROR
        raise Failure(outcome, f"{dns.rcode.to_text(code)} for {probe.subject}")
    if reply.flags & dns.flags.TC:
        attempt.note(detail="the answer is truncated; transport=tcp gets all of it")
    elif not answers:
        raise Failure(Outcome.NO_SUCH_NAME, f"{probe.subject} has no {probe.record} record")


async def _over_udp(attempt: Attempt, server: str, query: bytes) -> bytes:
    address = (await resolve(attempt, server))[0]
    attempt.begin(Phase.RESPONSE)
    opened = open_socket(attempt, address, socket.SOCK_DGRAM)
    opened.connect((address, attempt.probe.port))
    opened.send(query)
    return await asyncio.get_running_loop().sock_recv(opened, 65535)


async def _over_tcp(attempt: Attempt, server: str, query: bytes) -> bytes:
    stream = await connect(attempt, server)
    attempt.begin(Phase.RESPONSE)
    await stream.write(len(query).to_bytes(2) + query)
    data = b""
    while len(data) < 2 + int.from_bytes(data[:2]):
        data += await stream.read()
    return data[2 : 2 + int.from_bytes(data[:2])]
