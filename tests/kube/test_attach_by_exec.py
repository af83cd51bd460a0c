"""--attach where ephemeral containers are forbidden. A small API server runs each exec as a process of this machine."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from netprobe.errors import NetprobeError
from netprobe.kube.agents import attach
from netprobe.kube.agents.exec_channel import PROTOCOLS, STATUS, STDOUT
from netprobe.kube.client.api import connect
from netprobe.kube.client.kubeconfig import Context
from netprobe.model.inventory import Pod
from netprobe.model.messages import Order, Request
from netprobe.model.probe import Probe, Protocol

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the agent runs on Linux")
MIB = 2**20
POD = Pod("shop", "web-0", "workload/shop/web")
NOT_FOUND = 'OCI runtime exec failed: exec: "python3": executable file not found in $PATH: unknown'


def manifest(limit="", state="running", **spec):
    own = {"name": "app", "resources": {"limits": {"memory": limit} if limit else {}}}
    return {
        "metadata": {},
        "spec": {"containers": [{"name": "linkerd-proxy"}, own], **spec},
        "status": {"containerStatuses": [{"name": "app", "state": {state: {}}}]},
    }


async def relay(socket, command):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, *command[1:], stdin=pipe, stdout=pipe)

    async def answer():
        while data := await process.stdout.read(65536):
            await socket.send_bytes(STDOUT + data)

    answering = asyncio.create_task(answer())
    async for message in socket:
        process.stdin.write(message.data[1:])
    process.stdin.close()
    await asyncio.gather(answering, process.wait())


@asynccontextmanager
async def cluster(pod, patch_status=403, exec_status=101, has_python=True):
    """Yields a function that attaches and probes the API server's own port, and the containers that were entered."""
    entered, running = [], []

    async def handle(request):
        if request.method == "PATCH":
            return web.json_response({"message": "pods is forbidden"}, status=patch_status)
        if not request.path.endswith("/exec"):
            return web.json_response(pod)
        if exec_status != 101:
            return web.Response(status=exec_status)
        entered.append(request.query["container"])
        socket = web.WebSocketResponse(protocols=PROTOCOLS)
        await socket.prepare(request)
        if has_python:
            running.append(asyncio.create_task(relay(socket, request.query.getall("command"))))
            await asyncio.shield(running[-1])
        else:
            await socket.send_bytes(STATUS + json.dumps({"message": NOT_FOUND}).encode())
        return socket

    async with RawTestServer(handle) as server, connect(Context("it", {"server": str(server.make_url(""))}, {})) as api:
        request = Request([Order(Probe(Protocol.TCP, server.host, server.port))])
        yield lambda: attach.probe_from_inside(api, POD, "unused", request), entered
        await asyncio.gather(*running)


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    monkeypatch.setattr(attach, "CGROUPS", str(tmp_path))

    def write(version, limit, used, cached=0):
        folder = tmp_path / ("memory" if version == 1 else "")
        folder.mkdir(exist_ok=True)
        names = ("limit_in_bytes", "usage_in_bytes") if version == 1 else ("max", "current")
        for name, size in zip(names, (limit, used), strict=True):
            (folder / f"memory.{name}").write_text(f"{size * MIB}\n")
        (folder / "memory.stat").write_text(f"{'total_' * (version == 1)}inactive_file {cached * MIB}\n")

    return write


async def test_many_pods_are_probed_from_their_own_containers_with_one_bundle():
    attach._built_bundle.cache_clear()
    async with cluster(manifest()) as (probe, entered):
        answers = await asyncio.gather(probe(), probe(), probe())
    assert [(reply.results[0][0].ok, caveat) for reply, caveat in answers] == [(True, None)] * 3
    assert (entered, attach._built_bundle.cache_info().misses) == (["app"] * 3, 1)


@pytest.mark.parametrize("version", [1, 2])
async def test_the_agent_is_loaded_only_if_the_limit_leaves_room(cgroup, version):
    async with cluster(manifest("256Mi")) as (probe, _):
        cgroup(version, 256, used=250, cached=100)
        assert (await probe())[0].results[0][0].ok
        cgroup(version, 256, used=200)
        with pytest.raises(NetprobeError, match="leaves less than 64 MiB"):
            await probe()
        # As where a container sees its node's cgroup in place of its own.
        cgroup(version, 8192, used=200)
        with pytest.raises(NetprobeError, match="doesn't show how much"):
            await probe()


@pytest.mark.parametrize(
    ("pod", "server", "reason"),
    [
        (manifest("64M"), {}, "leaves less than 64 MiB"),
        (manifest(resources={"limits": {"memory": "1Gi"}}), {}, "doesn't show how much"),
        (manifest(state="waiting"), {}, "isn't running"),
        (manifest(), {"exec_status": 403}, "pods/exec"),
        (manifest(), {"has_python": False}, "its image has no python3"),
    ],
)
async def test_where_neither_way_works_the_error_names_both(pod, server, reason):
    async with cluster(pod, **server) as (probe, entered):
        with pytest.raises(NetprobeError, match=f"ephemeral container is refused.*by exec.*{reason}") as caught:
            await probe()
    assert "pods/ephemeralcontainers" in caught.value.fix
    assert entered == ["app"] * ("has_python" in server)


async def test_only_a_403_leads_to_exec():
    async with cluster(manifest(), patch_status=422) as (probe, entered):
        with pytest.raises(NetprobeError, match="can't attach to web-0"):
            await probe()
    assert entered == []
