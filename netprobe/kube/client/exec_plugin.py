"""Runs a kubeconfig's exec plugin as client-go does.

Its standard error is the user's own, so prompts and device codes show, and netprobe never sees them. Its arguments and
its standard output may hold secrets, so no error quotes them.
"""

import asyncio
import base64
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePath
from typing import Annotated, Literal

import msgspec
import psutil

from netprobe.errors import NetprobeError
from netprobe.kube.client.kubeconfig import CHECK_IT, LOG_IN, Entry
from netprobe.parsing.objects import Part

CLUSTER_KEYS = ("server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data", "proxy-url")
EXTENSION = "client.authentication.k8s.io/exec"
MAX_OUTPUT_BYTES = 2**20
POLL_SECONDS = 0.1


class Variable(Part, frozen=True):
    name: str
    value: str | None = None


class Plugin(Part, frozen=True):
    """A user's `exec` entry."""

    api_version: str
    command: Annotated[str, msgspec.Meta(pattern=r"\S")]
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] | None = None

    @property
    def title(self) -> str:
        """Name the plugin for messages, by its program alone: `command` may hold secret arguments by mistake."""
        program = self.command if Path(self.command).is_file() else re.split(r"[\s=]", self.command.strip())[0]
        return f"the kubeconfig's credential plugin {PurePath(program).name!r}"


class ExecCredentialStatus(Part, frozen=True):
    """The status of an ExecCredential."""

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def as_user(self) -> Entry:
        """Return these credentials as a kubeconfig's user entry."""
        pems = {"client-certificate-data": self.client_certificate_data, "client-key-data": self.client_key_data}
        user = {key: base64.b64encode(pem.encode()).decode() for key, pem in pems.items() if pem}
        return user | ({"token": self.token} if self.token else {})


class _ExecCredential(Part, frozen=True):
    api_version: str
    kind: Literal["ExecCredential"]
    status: ExecCredentialStatus


def read_plugin(entry: object) -> Plugin:
    try:
        return msgspec.convert(entry, Plugin)
    except msgspec.ValidationError as error:
        raise NetprobeError(
            "the kubeconfig's exec entry is malformed",
            "It needs apiVersion and command. args and env hold text. interactiveMode is Never, IfAvailable or Always",
        ) from error


async def run_plugin(plugin: Plugin, cluster: Entry, seconds: float | None) -> ExecCredentialStatus:
    """Run the plugin and parse its output. On a timeout or a cancellation, it is killed with its children."""
    interactive = _is_interactive(plugin)
    spec = {"interactive": interactive} | ({"cluster": _cluster_info(cluster)} if plugin.provide_cluster_info else {})
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {variable.name: variable.value or "" for variable in plugin.env or ()}
    try:
        # It stays in netprobe's process group, since no other may read from the terminal.
        process = await asyncio.create_subprocess_exec(
            shutil.which(plugin.command) or plugin.command,
            *plugin.args or (),
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
        )
    except OSError as error:
        fix = plugin.install_hint or "Install it, or put it on PATH"
        raise NetprobeError(f"can't run {plugin.title}: {error.strerror}", fix) from error
    except ValueError as error:
        raise NetprobeError(f"can't run {plugin.title}: its args or env are malformed", CHECK_IT) from error
    try:
        async with asyncio.timeout(seconds):
            output = await _output_of(process)
    except TimeoutError as error:
        fix = "Log in first, with any kubectl command, or raise --timeout"
        raise NetprobeError(f"{plugin.title} had not finished after {seconds:g} s", fix) from error
    if process.returncode and len(output) <= MAX_OUTPUT_BYTES:
        raise NetprobeError(f"{plugin.title} failed with exit code {process.returncode}", LOG_IN)
    return _read_output(plugin, output)


def _is_interactive(plugin: Plugin) -> bool:
    if plugin.interactive_mode == "Always" and not os.isatty(0):
        raise NetprobeError(
            f"{plugin.title} has interactiveMode: Always, and standard input is not a terminal",
            "Run netprobe from a terminal, or use a context that needs none",
        )
    return plugin.interactive_mode != "Never" and os.isatty(0)


def _cluster_info(cluster: Entry) -> Entry:
    info = {key: cluster[key] for key in CLUSTER_KEYS if key in cluster}
    if "certificate-authority" in cluster and "certificate-authority-data" not in cluster:
        authority = Path(cluster["certificate-authority"]).read_bytes()
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    for extension in cluster.get("extensions", ()):
        if extension["name"] == EXTENSION:
            info["config"] = extension["extension"]
    return info


async def _output_of(process: asyncio.subprocess.Process) -> bytes:
    """Wait for the plugin, and return its output. If it succeeds, its children (such as a browser) keep running."""
    started = set[psutil.Process]()
    reading = asyncio.create_task(_read_to_the_end(process))
    with _terminal_restored():
        try:
            while not reading.done():
                # Noted as they appear: once a parent has died, nothing leads to its children.
                _add_descendants(process, started)
                await asyncio.wait([reading], timeout=POLL_SECONDS)
            return reading.result()
        finally:
            if not reading.done() or process.returncode != 0:
                _add_descendants(process, started)
                for member in started:
                    with suppress(psutil.Error):
                        member.kill()
                reading.cancel()
                await asyncio.wait([reading])
                # Its pipe closes only once it has been emptied.
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.communicate(), 1)


async def _read_to_the_end(process: asyncio.subprocess.Process) -> bytes:
    assert process.stdout, "it is a pipe"
    try:
        return await process.stdout.readexactly(MAX_OUTPUT_BYTES + 1)
    except asyncio.IncompleteReadError as ended:
        await process.wait()
        return ended.partial


def _add_descendants(process: asyncio.subprocess.Process, processes: set[psutil.Process]) -> None:
    if process.returncode is None:
        with suppress(psutil.Error):
            processes.add(psutil.Process(process.pid))
    for member in list(processes):
        with suppress(psutil.Error):
            processes.update(member.children(recursive=True))


@contextmanager
def _terminal_restored() -> Iterator[None]:
    """Restore the terminal's settings afterwards. A plugin that is killed at a password prompt leaves echo off."""
    if sys.platform == "win32" or not os.isatty(0):
        yield
        return
    import termios

    before = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(termios.error, OSError):
            # A job in the background would be stopped for trying.
            if os.tcgetpgrp(0) == os.getpgrp():
                termios.tcsetattr(0, termios.TCSANOW, before)


def _read_output(plugin: Plugin, output: bytes) -> ExecCredentialStatus:
    try:
        credential = msgspec.json.decode(output, type=_ExecCredential)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise NetprobeError(f"{plugin.title} printed no valid ExecCredential", LOG_IN) from error
    issued = credential.status
    if credential.api_version != plugin.api_version:
        fix = "Update the plugin, or the apiVersion of the kubeconfig's exec entry"
        raise NetprobeError(f"{plugin.title} answered in another apiVersion than the kubeconfig asks for", fix)
    if not issued.as_user() or bool(issued.client_certificate_data) != bool(issued.client_key_data):
        raise NetprobeError(f"{plugin.title} gave neither a token nor a certificate with its key", LOG_IN)
    return issued
