"""What a real API server does too seldom to wait for, played by a small HTTP server."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from netprobe.errors import NetprobeError
from netprobe.kube.client.api import MAX_TRIES, Refusal, connect, describe
from netprobe.kube.client.kubeconfig import Context
from netprobe.parsing import objects


def page(*names, token=""):
    return web.json_response(
        {"items": [{"metadata": {"name": name}} for name in names], "metadata": {"continue": token}}
    )


@asynccontextmanager
async def api_playing(*responses):
    queue, tokens = list(responses), []

    async def handle(request):
        tokens.append(request.query.get("continue"))
        return queue.pop(0)

    async with RawTestServer(handle) as server, connect(Context("it", {"server": str(server.make_url(""))}, {})) as api:
        yield api, tokens


async def names(api):
    return [item.metadata.name for item in await api.list_all("/things", objects.Object)]


async def test_pages_are_followed_past_an_empty_one():
    async with api_playing(page("a", token="1"), page(token="2"), page("b")) as (api, tokens):
        assert await names(api) == ["a", "b"]
    assert tokens == [None, "1", "2"]


async def test_a_list_that_expires_starts_again():
    async with api_playing(page("old", token="1"), web.Response(status=410), page("new")) as (api, _):
        assert await names(api) == ["new"]


async def test_throttling_is_waited_out_but_not_for_ever():
    def busy():
        return web.json_response({"message": "too many"}, status=429, headers={"Retry-After": "0"})

    async with api_playing(busy(), page("a"), *(busy() for _ in range(MAX_TRIES))) as (api, _):
        assert await names(api) == ["a"]
        with pytest.raises(Refusal, match="HTTP 429"):
            await names(api)


async def test_a_login_page_is_not_taken_for_a_cluster():
    async with api_playing(web.Response(text="<html>")) as (api, _):
        with pytest.raises(NetprobeError, match="did not answer like a Kubernetes API server"):
            await names(api)


async def test_a_server_that_hangs_up_in_the_handshake_is_described_plainly():
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    async with server, aiohttp.ClientSession() as session:
        with pytest.raises(aiohttp.ClientError) as caught:
            await session.get(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    assert describe(caught.value) == "it closed the connection"
