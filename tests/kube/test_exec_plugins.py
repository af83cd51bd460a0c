"""Exec plugins, as real processes: what the user sees of them, how they end, and when they run again."""

import asyncio
import base64
import fcntl
import json
import os
import pty
import signal
import ssl
import subprocess
import sys
import termios
from contextlib import asynccontextmanager

import aiohttp
import psutil
import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchmarks.simulated.api_server import ApiServer
from benchmarks.simulated.network import Network
from benchmarks.simulated.world import World
from lab.shell import wait_for
from netprobe.errors import NetprobeError
from netprobe.kube.client.api import connect
from netprobe.kube.client.kubeconfig import Context, find_context
from netprobe.parsing import objects

VERSION = "client.authentication.k8s.io/v1"
PAST, FUTURE = "2001-01-01T00:00:00Z", "2201-01-01T00:00:00Z"
PRELUDE = f"""
import json, os, pathlib, subprocess, sys, time
folder = pathlib.Path(sys.argv[1])
with (folder / "runs").open("a") as log:
    log.write(os.environ["KUBERNETES_EXEC_INFO"] + "\\n")
run = len((folder / "runs").read_text().splitlines())
def issue(**status):
    print(json.dumps(dict(apiVersion="{VERSION}", kind="ExecCredential", status=status)))
"""
PROMPTS = """
print("Enter the code", file=sys.stderr)
(folder / "typed").write_text(sys.stdin.readline())
issue(token="t")
"""
HANGS = """
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"], start_new_session=True)
(folder / "pids.new").write_text(f"{os.getpid()} {child.pid}")
(folder / "pids.new").rename(folder / "pids")
time.sleep(100)
"""


def plugin(folder, script, **settings):
    (folder / "plugin.py").write_text(PRELUDE + script)
    arguments = ["-S", str(folder / "plugin.py"), str(folder), "--key=secret-argument"]
    return {"exec": {"apiVersion": VERSION, "command": sys.executable, "args": arguments, **settings}}


def runs(folder):
    return [json.loads(line)["spec"] for line in (folder / "runs").read_text().splitlines()]


def command_line(name, folder, user, server="http://127.0.0.1:1"):
    document = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": user}],
    }
    (folder / "config").write_text(json.dumps(document))
    return [sys.executable, "-m", "netprobe", name, "--kubeconfig", folder / "config"]


def map_command(folder, user, *flags, **cluster):
    return [*command_line("map", folder, user, **cluster), "--out", folder / "out", *flags]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(folder):
    pids = list(map(int, (folder / "pids").read_text().split()))
    wait_for("the plugin and its child to end", lambda: not any(map(is_running, pids)), 10)


@asynccontextmanager
async def api_that_accepts(is_valid, user, tls=None, **cluster):
    """Yields the client, and the token of each request that the server has had."""
    tokens = []

    async def handle(request):
        tokens.append(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not is_valid(request):
            return web.Response(status=401)
        if "Upgrade" not in request.headers:
            return web.Response(text='{"type": "ADDED", "object": {"metadata": {"name": "a"}}}\n')
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str("a")
        return socket

    await (server := RawTestServer(handle)).start_server(ssl=tls)
    try:
        async with connect(Context("it", {"server": str(server.make_url("")), **cluster}, user)) as api:
            yield api, tokens
    finally:
        await server.close()


def bearing(token):
    return lambda request: request.headers.get("Authorization") == f"Bearer {token}"


async def get(api):
    assert "ADDED" in await api.get_text("/things")


async def watch(api):
    assert [kind async for kind, _ in api.watch("/things", objects.Object, {}, lambda: None)] == ["ADDED"]


async def ping(api):
    await api.ping("/things", 30)


async def open_socket(api):
    async with await api.open_socket("/exec", [], []) as socket:
        assert await socket.receive_str() == "a"


@pytest.mark.parametrize("send", [get, watch, ping, open_socket])
@pytest.mark.parametrize(("expiry", "sent"), [(PAST, ["t2", "t2"]), (FUTURE, ["t1", "t2", "t2"])], ids=["due", "401"])
async def test_a_token_is_renewed_when_it_expires_or_is_rejected(send, expiry, sent, tmp_path):
    user = plugin(tmp_path, f"issue(token=f't{{run}}', expirationTimestamp={expiry!r} if run == 1 else None)")
    async with api_that_accepts(bearing("t2"), user) as (api, tokens):
        await send(api)
        await send(api)
    assert (tokens, len(runs(tmp_path))) == (sent, 2)


async def test_requests_share_one_renewal(tmp_path):
    async with api_that_accepts(bearing("t2"), plugin(tmp_path, "issue(token=f't{run}')")) as (api, _):
        await asyncio.gather(*(send(api) for send in (get, watch, open_socket) * 10))
    assert len(runs(tmp_path)) == 2


@pytest.mark.parametrize(("send", "error"), [(get, NetprobeError), (open_socket, aiohttp.ClientError)])
async def test_a_new_token_that_is_rejected_too_is_an_error(send, error, tmp_path):
    async with api_that_accepts(bearing("none"), plugin(tmp_path, "issue(token=f't{run}')")) as (api, tokens):
        with pytest.raises(error, match="rejected the credentials"):
            await send(api)
    assert tokens == ["t1", "t2"]


async def test_a_slow_renewal_is_not_taken_for_a_webhooks_silence(tmp_path):
    user = plugin(tmp_path, "time.sleep(run * 3 - 3); issue(token=f't{run}')")
    async with api_that_accepts(bearing("t2"), user) as (api, tokens):
        await api.ping("/things", 2)
    assert tokens == ["t1", "t2"]


@pytest.mark.parametrize("expiry", [PAST, FUTURE], ids=["due", "401"])
async def test_a_client_certificate_is_renewed(expiry, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    statuses = [
        {
            "clientCertificateData": leaf.cert_chain_pems[0].bytes().decode(),
            "clientKeyData": leaf.private_key_pem.bytes().decode(),
            "expirationTimestamp": until,
        }
        for leaf, until in ((authority.issue_cert("old.test"), expiry), (authority.issue_cert("new.test"), FUTURE))
    ]

    def is_new(request):
        return request.transport.get_extra_info("peercert")["subjectAltName"] == (("DNS", "new.test"),)

    trust = {"certificate-authority-data": base64.b64encode(authority.cert_pem.bytes()).decode()}
    user = plugin(tmp_path, f"issue(**{statuses}[run - 1])")
    async with api_that_accepts(is_new, user, tls, **trust) as (api, _):
        await get(api)
        await open_socket(api)
    assert len(runs(tmp_path)) == 2


async def test_a_token_file_is_read_again_and_no_plugin_runs_beside_it(tmp_path):
    (tmp_path / "token").write_text("old\n")
    user = {"tokenFile": str(tmp_path / "token")} | plugin(tmp_path, "")
    async with api_that_accepts(bearing("new"), user) as (api, tokens):
        (tmp_path / "token").write_text("new\n")
        await get(api)
    assert (tokens, (tmp_path / "runs").exists()) == (["new"], False)


async def test_the_plugin_gets_its_variables_and_the_cluster(tmp_path):
    (tmp_path / "ca").write_text("authority")
    settings = {"env": [{"name": "WHO", "value": "me"}], "provideClusterInfo": True}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    cluster = {"certificate-authority": str(tmp_path / "ca"), "extensions": extensions}
    user = plugin(tmp_path, "issue(token=os.environ['WHO'])", **settings)
    async with api_that_accepts(bearing("me"), user, **cluster) as (api, _):
        await get(api)
    authority = base64.b64encode(b"authority").decode()
    expected = {"server": api.server, "certificate-authority-data": authority, "config": {"audience": "a"}}
    assert runs(tmp_path)[0]["cluster"] == expected


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("print('secret-output')", "printed no valid ExecCredential"),
        ("issue(token='a', expirationTimestamp='secret-output')", "printed no valid ExecCredential"),
        ("while True: print('secret-output' * 1000)", "printed no valid ExecCredential"),
        ("print(json.dumps(dict(apiVersion='secret-output', kind='ExecCredential', status={})))", "another apiVersion"),
        ("issue(clientKeyData='secret-output')", "neither a token nor a certificate"),
        ("issue(token='secret\\noutput')", "line break"),
    ],
)
async def test_bad_output_is_not_quoted(script, reason, tmp_path):
    with pytest.raises(NetprobeError, match=reason) as caught:
        async with api_that_accepts(bearing("a"), plugin(tmp_path, script)):
            pass
    assert "secret" not in str(caught.value)


def test_a_failing_plugins_words_reach_standard_error_and_nothing_else(tmp_path):
    command = map_command(tmp_path, plugin(tmp_path, "print('secret-output'); sys.exit('secret-complaint')"))
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    own_words = done.stdout + done.stderr.removeprefix("secret-complaint\n")
    assert (done.returncode, done.stderr.startswith("secret-complaint\n"), "secret" in own_words) == (2, True, False)
    assert "failed with exit code 1" in own_words
    assert [file.name for file in tmp_path.glob("out/**/*") if file.is_file() and b"secret-" in file.read_bytes()] == []


@pytest.mark.parametrize(
    ("mode", "has_terminal", "interactive"),
    [("IfAvailable", True, True), ("Always", True, True), ("Never", True, False), ("IfAvailable", False, False)],
)
def test_a_prompt_shows_though_standard_output_is_redirected(mode, has_terminal, interactive, tmp_path):
    command = command_line("uninstall", tmp_path, plugin(tmp_path, PROMPTS, interactiveMode=mode))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"1234\n")
    source = {"stdin": terminal} if has_terminal else {"input": "meant for netprobe\n"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **source)
    os.close(keyboard)
    os.close(terminal)
    assert ("Enter the code" in done.stderr, runs(tmp_path)) == (True, [{"interactive": interactive}])
    assert (tmp_path / "typed").read_text() == ("1234\n" if interactive else "")


def test_a_plugin_that_needs_a_terminal_is_not_run_without_one(tmp_path):
    command = command_line("uninstall", tmp_path, plugin(tmp_path, "issue(token='t')", interactiveMode="Always"))
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "is not a terminal" in done.stderr, (tmp_path / "runs").exists()) == (2, True, False)


def test_the_timeout_ends_a_plugin_and_gives_the_terminal_back(tmp_path):
    user = plugin(tmp_path, "import tty; tty.setraw(0)" + HANGS)
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    done = subprocess.run(
        map_command(tmp_path, user, "--timeout", "4"),
        stdin=terminal,
        capture_output=True,
        text=True,
        timeout=60,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    after = termios.tcgetattr(terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, "had not finished after 4 s" in done.stderr, after) == (2, True, before)
    wait_until_gone(tmp_path)


@pytest.mark.parametrize(("number", "to_group"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_ends_a_plugin(number, to_group, tmp_path):
    # Once it has been seen, a child is found even if Ctrl-C ends its parent first.
    script = HANGS.replace('(folder / "pids.new").rename', 'time.sleep(2); (folder / "pids.new").rename')
    with subprocess.Popen(map_command(tmp_path, plugin(tmp_path, script)), start_new_session=True) as process:
        wait_for("the plugin to start", (tmp_path / "pids").exists, 60)
        (os.killpg if to_group else os.kill)(process.pid, number)
        assert process.wait(60) == 3
    wait_until_gone(tmp_path)


async def test_a_renewal_that_hangs_ends_with_the_connection(tmp_path):
    user = plugin(tmp_path, "if run == 1: issue(token='t1'); sys.exit()" + HANGS)
    async with api_that_accepts(bearing("t2"), user) as (api, _):
        request = asyncio.create_task(get(api))
        await asyncio.to_thread(wait_for, "the renewal to start", (tmp_path / "pids").exists, 30)
        request.cancel()
    wait_until_gone(tmp_path)


class Restarting(ApiServer):
    """Fails its first request, and from then on takes only the plugin's second token."""

    def __init__(self):
        world = World(3, pods=3, services=1, policies=0)
        super().__init__(world, Network(world, noise=0))
        self.has_restarted = False

    async def handle(self, request):
        if not self.has_restarted:
            self.has_restarted = True
            return web.json_response({"message": "starting"}, status=503)
        if request.headers["Authorization"] != "Bearer t2":
            return web.Response(status=401)
        return await super().handle(request)


async def test_waiting_outlives_a_token_and_its_spinner_leaves_the_prompt_alone(tmp_path):
    user = plugin(
        tmp_path, "os.write(2, b'Code? '); time.sleep(run - 1); os.write(2, b'thanks'); issue(token=f't{run}')"
    )
    screen, terminal = pty.openpty()
    shown = bytearray()
    asyncio.get_running_loop().add_reader(screen, lambda: shown.extend(os.read(screen, 4096)))
    async with Restarting().running(tmp_path / "simulated"):
        server = find_context(str(tmp_path / "simulated"), None).cluster["server"]
        command = map_command(tmp_path, user, "--wait", "40s", server=server)
        options = {"stdin": subprocess.DEVNULL, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
        code = await (await asyncio.create_subprocess_exec(*command, **options)).wait()
    asyncio.get_running_loop().remove_reader(screen)
    os.close(screen)
    os.close(terminal)
    assert (code, len(runs(tmp_path)), shown.count(b"Code? thanks")) == (0, 2, 2)
