"""Decides from its token which agent is calling."""

import asyncio
from typing import NamedTuple

from netprobe.errors import NetprobeError
from netprobe.kube.client.access_reviews import Reviews
from netprobe.kube.install import edge_hosts, names
from netprobe.kube.install.edge_hosts import EdgeHost
from netprobe.model.link import AUDIENCE
from netprobe.model.snapshot import Network, Vantage

POD_UID = "authentication.kubernetes.io/pod-uid"
# A new agent can call before the aggregator has heard of its pod, or of its credential.
NEWCOMER_SECONDS = 4
LOOK_SECONDS = 0.25


class Caller(NamedTuple):
    vantage: Vantage
    proof: str
    """What it was admitted by: its pod's uid, or its credential's hash."""


class Rejection(Exception):
    """Its message goes to the caller."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Admission:
    def __init__(self, reviews: Reviews, namespace: str) -> None:
        self._reviews = reviews
        self._account = f"system:serviceaccount:{namespace}:{names.AGENT_ACCOUNT}"
        self.pods: dict[str, Vantage] = {}
        """The agents' pods, by uid. The API server says where each runs; the agent has no say."""
        self.edge_hosts: dict[str, EdgeHost] = {}

    async def admit(self, token: str) -> Caller:
        uid = "" if token.startswith(edge_hosts.TOKEN_PREFIX) else await self._pod_of(token)
        for _ in range(int(NEWCOMER_SECONDS / LOOK_SECONDS)):
            if caller := self._pod(uid) if uid else self._edge_host(token):
                return caller
            await asyncio.sleep(LOOK_SECONDS)
        if uid:
            raise Rejection("unauthorized", "the token's pod is not one of the installed agents")
        raise Rejection("unauthorized", "the credential is unknown or was revoked; issue one with: netprobe edge add")

    def still_holds(self, caller: Caller) -> bool:
        if caller.vantage.network is Network.EDGE:
            host = self.edge_hosts.get(caller.vantage.node)
            return host is not None and host.sha256 == caller.proof
        return caller.proof in self.pods

    def _pod(self, uid: str) -> Caller | None:
        return Caller(self.pods[uid], uid) if uid in self.pods else None

    def _edge_host(self, token: str) -> Caller | None:
        name = edge_hosts.name_in(token)
        host = self.edge_hosts.get(name)
        return Caller(Vantage(name, Network.EDGE), host.sha256) if host and host.holds(token) else None

    async def _pod_of(self, token: str) -> str:
        try:
            user = await self._reviews.owner(token, AUDIENCE) if token else None
        except NetprobeError as error:
            raise Rejection("unavailable", error.message) from error
        if not user:
            raise Rejection("unauthorized", f"the token is invalid, expired, or not for the audience {AUDIENCE}")
        if user.username != self._account or not user.extra.get(POD_UID):
            raise Rejection("unauthorized", f"the token is not that of a pod with the account {self._account}")
        return user.extra[POD_UID][0]
