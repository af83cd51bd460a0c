"""An exec connection that carries nothing still shows a load balancer that it is alive."""

import asyncio

import aiohttp
from aiohttp import web

from netprobe.kube.agents import exec_channel


async def test_an_idle_connection_is_pinged(monkeypatch):
    monkeypatch.setattr(exec_channel, "PING_SECONDS", 0.01)
    received = asyncio.Queue()

    async def listen(request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        async for message in socket:
            received.put_nowait(message.type)
        return socket

    runner = web.ServerRunner(web.Server(listen))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    async with aiohttp.ClientSession() as session, asyncio.timeout(30):
        channel = exec_channel.Channel(await session.ws_connect(f"http://127.0.0.1:{runner.addresses[0][1]}"))
        assert [await received.get() for _ in range(3)] == [aiohttp.WSMsgType.PING] * 3
        await channel.close()
    await runner.cleanup()
