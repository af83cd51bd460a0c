"""UDP echo, ICMP and DNS."""

import asyncio
import itertools
import threading

import dns.flags
import dns.message
import dns.rcode
import dns.rrset
import pytest

from netprobe.agent.echo import Echo
from netprobe.model.probe import Outcome, Phase
from netprobe.probes.echoes import INTERVAL
from tests.probes.conftest import bare, probe

ZONE = {("a.test.", "A"): "192.0.2.1", ("a.test.", "AAAA"): "2001:db8::1"}


async def test_udp_measures_the_round_trip(serve_udp, host):
    result = await probe(f"udp://{await serve_udp(lambda data: data, host)}")
    assert (result.outcome, result.loss) == (Outcome.OK, 0)
    assert result.round_trip_ms > 0


async def test_udp_measures_loss(serve_udp):
    turns = itertools.count()
    address = await serve_udp(lambda data: data if next(turns) % 2 else None)
    result = await probe(f"udp://{address}", timeout=1.5, count=10)
    assert (result.outcome, result.loss) == (Outcome.OK, 0.5)


async def test_an_echo_that_comes_just_as_the_next_is_due_is_not_lost():
    """A timer of the loop's own sends each reply, in the very turn in which the probe stops waiting for it."""
    loop = asyncio.get_running_loop()

    class Late(asyncio.DatagramProtocol):
        def datagram_received(self, data, sender):
            loop.call_later(INTERVAL - 0.001, server.sendto, data, sender)

    server, _ = await loop.create_datagram_endpoint(Late, local_addr=("127.0.0.1", 0))
    result = await probe(f"udp://127.0.0.1:{server.get_extra_info('sockname')[1]}", timeout=10, count=60)
    server.close()
    assert result.loss == 0


@pytest.mark.parametrize("answer", [None, b"something else"])
async def test_udp_without_its_own_echo_times_out(answer, serve_udp):
    result = await probe(f"udp://{await serve_udp(lambda _: answer)}", timeout=0.4)
    assert (result.outcome, result.loss) == (Outcome.TIMEOUT, 1)


@pytest.mark.parametrize("url", ["udp://{}", "dns://{}/a.test", "dns://{}/a.test?transport=tcp"])
async def test_a_closed_port_is_refused(url, host, closed_port):
    assert (await probe(url.format(f"{host}:{closed_port}"))).outcome is Outcome.REFUSED


async def test_an_agent_echoes_with_its_name(host):
    echo = Echo("node-7", [bare(host)])
    threading.Thread(target=echo.serve, daemon=True).start()
    assert (await probe(f"udp://{host}:{echo.port}")).answers == ("node-7",)
    assert (await probe(f"tcp://{host}:{echo.port}")).ok


async def test_ping(host):
    result = await probe(f"icmp://{host}")
    if result.outcome is Outcome.NOT_SENT and "may not ping" in result.detail:
        pytest.skip(result.detail)
    assert (result.outcome, result.loss, result.detail) == (Outcome.OK, 0, "5 of 5 echoes returned")


def name_server(wire):
    query = dns.message.from_wire(wire)
    reply, name, kind = dns.message.make_response(query), str(query.question[0].name), query.question[0].rdtype.name
    if (name, kind) in ZONE:
        reply.answer.append(dns.rrset.from_text(name, 60, "IN", kind, ZONE[name, kind]))
    elif name == "big.test.":
        reply.flags |= dns.flags.TC
    elif name != "a.test.":
        reply.set_rcode(dns.rcode.SERVFAIL if name == "sick.test." else dns.rcode.NXDOMAIN)
    return reply.to_wire()


@pytest.fixture(params=["udp", "tcp"])
async def ask(request, serve, serve_udp, host):
    async def over_tcp(reader, writer):
        reply = name_server(await reader.readexactly(int.from_bytes(await reader.readexactly(2))))
        for byte in len(reply).to_bytes(2) + reply:
            writer.write(bytes([byte]))
            await writer.drain()

    address = await (serve_udp(name_server, host) if request.param == "udp" else serve(over_tcp, host))
    return lambda name, kind: probe(f"dns://{address}/{name}?type={kind}&transport={request.param}")


@pytest.mark.parametrize(
    ("name", "kind", "outcome", "answers"),
    [
        ("a.test", "A", Outcome.OK, ("192.0.2.1",)),
        ("a.test", "AAAA", Outcome.OK, ("2001:db8::1",)),
        ("a.test", "MX", Outcome.NO_SUCH_NAME, ()),
        ("b.test", "A", Outcome.NO_SUCH_NAME, ()),
        ("sick.test", "A", Outcome.DNS_ERROR, ()),
        ("big.test", "A", Outcome.OK, ()),
    ],
)
async def test_dns_answers(name, kind, outcome, answers, ask):
    result = await ask(name, kind)
    assert (result.outcome, result.answers, result.connected) == (outcome, answers, True)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (lambda _: None, Outcome.TIMEOUT),
        (lambda wire: name_server(wire)[:-3], Outcome.PROTOCOL_ERROR),
        (lambda wire: bytes([wire[0] ^ 1]) + name_server(wire)[1:], Outcome.PROTOCOL_ERROR),
    ],
)
async def test_dns_servers_that_misbehave(answer, outcome, serve_udp):
    result = await probe(f"dns://{await serve_udp(answer)}/a.test", timeout=0.5)
    assert (result.outcome, result.phase) == (outcome, Phase.RESPONSE)
