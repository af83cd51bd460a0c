"""Keeps a context's credentials current: an exec plugin's, and a token file's."""

import asyncio
import math
import ssl
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from kubernetes.aio.client import Configuration

from netprobe.errors import NetprobeError
from netprobe.kube.client import credentials
from netprobe.kube.client.exec_plugin import read_plugin, run_plugin
from netprobe.kube.client.kubeconfig import CHECK_IT, Context

# As in client-go, a user who has any of these never runs a plugin.
OWN_CREDENTIALS = {"token", "tokenFile", "username", "client-certificate", "client-certificate-data"}


@dataclass(frozen=True, eq=False, repr=False)
class Credential:
    """What each request is sent with."""

    headers: list[tuple[str, str]]
    tls: ssl.SSLContext
    """aiohttp pools connections by this, so those that were opened with an earlier certificate aren't used again."""
    configuration: Configuration
    expires: float


class Login:
    def __init__(self, context: Context, plugin_seconds: float | None) -> None:
        self._context = context
        self._plugin_seconds = plugin_seconds
        has_plugin = "exec" in context.user and OWN_CREDENTIALS.isdisjoint(context.user)
        self._plugin = read_plugin(context.user["exec"]) if has_plugin else None
        self._credential: Credential | None = None
        self._renewal: asyncio.Task[Credential] | None = None
        self.lend_terminal: Callable[[], AbstractContextManager[object]] = nullcontext
        """Entered while a plugin runs, so that a progress display can keep off its prompt."""

    @property
    def is_renewable(self) -> bool:
        return self._plugin is not None or "tokenFile" in self._context.user

    async def credential(self, rejected: Credential | None = None) -> Credential:
        """Return the credential, renewing it first if it has expired or the API server has just `rejected` it."""
        if not self._renewal or self._renewal.done():
            if self._credential and self._credential is not rejected and time.time() < self._credential.expires:
                return self._credential
            self._renewal = asyncio.create_task(self._renew())
            # Its failure is of no interest if everyone has stopped waiting.
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        # All requests share one run of the plugin, and none ends it by giving up: the user may be typing.
        return await asyncio.shield(self._renewal)

    async def aclose(self) -> None:
        if self._renewal:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    async def _renew(self) -> Credential:
        if self._plugin:
            # Before anyone is asked to log in, the rest of the context must be usable.
            await credentials.configure(self._context)
            try:
                with self.lend_terminal():
                    issued = await run_plugin(self._plugin, self._context.cluster, self._plugin_seconds)
            except (OSError, KeyError, TypeError) as error:
                message = f"can't describe the cluster of the context {self._context.name!r} to its plugin"
                raise NetprobeError(message, CHECK_IT) from error
            context = replace(self._context, user=self._context.user | issued.as_user())
            expires = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf
            self._credential = await self._load(context, expires)
        elif self.is_renewable:
            self._credential = await self._read_token_file()
        else:
            self._credential = await self._load(self._context, expires=math.inf)
        return self._credential

    async def _read_token_file(self) -> Credential:
        """Re-read the token for every request, since the kubelet replaces a pod's token before it expires."""
        try:
            return await self._load(self._context, expires=0)
        except NetprobeError:
            # It may be half replaced, and the last token still good.
            if not self._credential:
                raise
            return self._credential

    async def _load(self, context: Context, expires: float) -> Credential:
        configuration, last = await credentials.configure(context), self._credential
        if last and last.configuration.cert_file == configuration.cert_file:
            tls = last.tls
        else:
            tls = credentials.tls_context(context, configuration)
        return Credential(credentials.headers(context, configuration), tls, configuration, expires)
