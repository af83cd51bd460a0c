"""Runs an agent inside one of the user's pods, in an ephemeral container, or else by exec in the pod's own."""

import asyncio
import secrets
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from http import HTTPStatus
from typing import Any

from netprobe.errors import NetprobeError
from netprobe.kube.agents import own_container
from netprobe.kube.agents.bundle import build_bundle
from netprobe.kube.agents.exec_channel import Channel, ChannelError
from netprobe.kube.agents.fleet import REPLY_SECONDS
from netprobe.kube.agents.manifests import NOBODY
from netprobe.kube.client.api import Api, Refusal
from netprobe.kube.inventory.mesh_proxies import SIDECARS
from netprobe.model.inventory import Pod
from netprobe.model.message_parser import parse_container_state
from netprobe.model.messages import Reply, Request
from netprobe.model.note import Note, NoteKind
from netprobe.model.problems import Problem
from netprobe.model.proxy_settings import VARIABLES
from netprobe.model.snapshot import AgentState
from netprobe.parsing import objects
from netprobe.platforms import registry

PYTHON = ["python3", "-I", "-S", "-c"]
LIFETIME = 90
POLL_SECONDS = 0.25
CGROUPS = "/sys/fs/cgroup"
# The container lasts until the agent's connection to it closes, or for its lifetime if no agent comes. It waits a
# moment longer, since a runtime loses the last words of an exec whose container has ended.
HOLDER = f"""
import signal, socket, sys, time
for number in (signal.SIGTERM, signal.SIGALRM):
    signal.signal(number, lambda *_: sys.exit())
signal.alarm({LIFETIME})
listener = socket.socket(socket.AF_UNIX)
listener.bind(chr(0) + sys.argv[1])
listener.listen()
listener.accept()[0].recv(1)
time.sleep(1)
"""
HOLD = """
import socket, sys, time
if sys.version_info < (3, 11):
    sys.exit("the image needs Python 3.11 or later")
held = socket.socket(socket.AF_UNIX)
for _ in range(50):
    if not held.connect_ex(chr(0) + sys.argv[1]):
        break
    time.sleep(0.1)
"""
# No volume can be added, so the agent arrives on standard input and stays in memory. Not every build of Python has
# memfd_create. The alarm ends an agent whose connection was lost without being closed.
LOADER = f"""
import signal, sys, tempfile
signal.alarm({LIFETIME})
bundle = tempfile.TemporaryFile(dir="/dev/shm")
bundle.write(sys.stdin.buffer.read(int(sys.argv[-1])))
bundle.flush()
sys.path.insert(0, "/proc/self/fd/%d" % bundle.fileno())
sys.argv[1:] = ["stdin"]
from netprobe.agent.main import main
main()
"""
_building = threading.Lock()
_built_bundle = cache(build_bundle)


async def probe_from_inside(api: Api, pod: Pod, image: str, request: Request) -> tuple[Reply, Note | None]:
    """Return the reply, and a note if some of the pod's settings could not be taken over."""
    path, name = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}", f"netprobe-{secrets.token_hex(3)}"
    try:
        manifest = await api.get(path, dict[str, Any])
        container, caveat = _container(manifest, name, image)
        if refusal := await _add(api, path, pod, container):
            return await _by_exec(api, pod, manifest, request, refusal), None
        await _wait(api, path, name)
        bundle = await asyncio.to_thread(_bundle)
        async with _running(api, pod, name, [HOLD + LOADER, name, str(len(bundle))], request) as channel:
            return await _ask(channel, bundle, request), caveat
    except (Refusal, ChannelError) as error:
        if isinstance(error, Refusal):
            is_forbidden = error.status == HTTPStatus.FORBIDDEN
        else:
            is_forbidden = error.state is AgentState.EXEC_FORBIDDEN
        more = "; docs/permissions.md lists what --attach needs" if is_forbidden else ""
        raise NetprobeError(f"can't attach to {pod.name}: {error}{more}") from error


def _bundle() -> bytes:
    """Build the bundle once, however many pods are attached to at a time."""
    with _building:
        return _built_bundle()


async def _add(api: Api, path: str, pod: Pod, container: dict[str, Any]) -> Refusal | None:
    """Add the ephemeral container, or return the refusal if that is forbidden."""
    patch = {"metadata": {"uid": pod.uid}, "spec": {"ephemeralContainers": [container]}}
    headers = {"Content-Type": "application/strategic-merge-patch+json"}
    try:
        await api.request("PATCH", f"{path}/ephemeralcontainers", {}, patch, headers)
    except Refusal as refusal:
        if refusal.status != HTTPStatus.FORBIDDEN:
            raise
        return refusal
    return None


async def _by_exec(api: Api, pod: Pod, manifest: dict[str, Any], request: Request, refusal: Refusal) -> Reply:
    own = _own_container(manifest)
    if not (why := own_container.obstacle(manifest, own)):
        bundle, limit = await asyncio.to_thread(_bundle), own_container.memory_limit(own)
        program = [own_container.FITNESS_CHECK + LOADER, CGROUPS, str(limit), str(len(bundle))]
        try:
            async with _running(api, pod, own["name"], program, request) as channel:
                if (word := (await channel.opened()).strip()) == own_container.FITS:
                    return await _ask(channel, bundle, request)
                why = own_container.OBSTACLES.get(word, "python3 didn't start there")
        except ChannelError as error:
            problems = error.note.diagnostic.problems if error.note.diagnostic else ()
            why = "its image has no python3" if Problem.NO_EXECUTABLE in problems else str(error)
    raise NetprobeError(
        f"can't attach to {pod.name}: an ephemeral container is refused ({refusal}),"
        f" and the agent can't run by exec in its container {own['name']}: {why}",
        "Grant `patch` on pods/ephemeralcontainers. Without that, the container needs python3, version 3.11 or later,"
        f" and {own_container.ROOM_NEEDED // own_container.MIB} MiB of memory to spare. Both ways need pods/exec",
    )


@asynccontextmanager
async def _running(api: Api, pod: Pod, container: str, program: list[str], request: Request) -> AsyncIterator[Channel]:
    """Start a Python program with its arguments in a container, and allow it the time that the request may take."""
    channel = await Channel.open(api, pod.namespace, pod.name, [*PYTHON, *program], container)
    try:
        async with asyncio.timeout(request.longest + REPLY_SECONDS):
            yield channel
    except TimeoutError as error:
        raise ChannelError(Note(NoteKind.TEXT, text="its agent gave no answer")) from error
    finally:
        await channel.close()


async def _ask(channel: Channel, bundle: bytes, request: Request) -> Reply:
    await channel.send(bundle)
    await channel.opened()
    return await channel.ask(request)


def _own_container(pod: dict[str, Any]) -> dict[str, Any]:
    containers: list[dict[str, Any]] = pod["spec"]["containers"]
    return next((container for container in containers if container["name"] not in SIDECARS), containers[0])


def _container(pod: dict[str, Any], name: str, image: str) -> tuple[dict[str, Any], Note | None]:
    own = _own_container(pod)
    variables = [variable for variable in own.get("env", ()) if variable["name"].upper() in VARIABLES]
    env = [variable for variable in variables if "secretKeyRef" not in variable.get("valueFrom", {})]
    sources = [source for source in own.get("envFrom", ()) if "configMapRef" in source]
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    # Never the pod's own user or group, which may be the mesh proxy's: that one's traffic escapes the mesh.
    if not registry.assigns_uid(pod["metadata"].get("annotations", {})):
        security |= {"runAsUser": NOBODY, "runAsGroup": NOBODY}
    container = {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": [*PYTHON, HOLDER, name],
        "env": env,
        "envFrom": sources,
        "securityContext": security,
    }
    is_complete = env == variables and sources == own.get("envFrom", [])
    return container, None if is_complete else Note(NoteKind.PROXY_IN_SECRET)


async def _wait(api: Api, path: str, name: str) -> None:
    """For as long as the survey's own time-out allows."""
    while True:
        pod = await api.get(path, objects.Pod)
        found = (status.state for status in pod.status.ephemeral_container_statuses if status.name == name)
        state = next(found, objects.ContainerState())
        if state.running:
            return
        if pod.metadata.deletion_timestamp or pod.status.phase in ("Succeeded", "Failed"):
            raise ChannelError(Note(NoteKind.TEXT, text="the pod has ended"))
        stuck = (
            state.waiting
            if state.waiting and state.waiting.reason not in ("ContainerCreating", "PodInitializing")
            else None
        )
        if failure := state.terminated or stuck:
            why = parse_container_state(failure.reason, failure.message)
            raise ChannelError(Note(NoteKind.TEXT, text=f"{why}; is --image one with python3 that it can pull?"))
        await asyncio.sleep(POLL_SECONDS)
