"""TokenReviews and SubjectAccessReviews, with a cache of approvals."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from msgspec import Struct, field

from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Api

TRUSTED_SECONDS = 30
# While the API server is down, an earlier answer stands: that is when reports are needed most.
OUTAGE_SECONDS = 3600
TIMEOUT_SECONDS = 4
# After a review fails, cached approvals are used without asking for this long, so that a scrape doesn't wait.
REST_SECONDS = 10
# Anyone can send a token, so both the requests to the API server and the cache are bounded.
MAX_PARALLEL = 4
MAX_APPROVALS = 20_000


class User(Struct, frozen=True):
    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class _Status(Struct):
    authenticated: bool = False
    allowed: bool = False
    user: User = field(default_factory=User)
    audiences: list[str] = []


class _Review(Struct):
    status: _Status = field(default_factory=_Status)


class Reviews:
    """Each method raises NetprobeError if the API server can't say.

    Where several audiences or rights would do, a cached one is tried first: in an outage, only that has an answer.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self._slots = asyncio.Semaphore(MAX_PARALLEL)
        self._approvals: OrderedDict[Hashable, tuple[float, _Status]] = OrderedDict()
        self._failed = -float("inf")

    async def owner(self, token: str, *audiences: str) -> User | None:
        """Return the token's user, if it is valid for any of the audiences. "" is the API server's own audience."""
        digest = hashlib.sha256(token.encode(errors="replace")).digest()
        for audience in sorted(audiences, key=lambda audience: (digest, audience) not in self._approvals):
            spec = {"token": token, "audiences": [audience] if audience else []}
            status = await self._review((digest, audience), "authentication.k8s.io/v1/tokenreviews", spec)
            # An authenticator that knows nothing of audiences says yes, and leaves ours out.
            if status.authenticated and audience in ("", *status.audiences):
                return status.user
        return None

    async def may(self, user: User, *rights: dict[str, dict[str, str]]) -> bool:
        """Whether the user has any of the rights."""
        who = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        for spec in sorted((who | right for right in rights), key=lambda spec: repr(spec) not in self._approvals):
            if (await self._review(repr(spec), "authorization.k8s.io/v1/subjectaccessreviews", spec)).allowed:
                return True
        return False

    async def may_read_config(self) -> bool:
        spec = {"resourceAttributes": {"verb": "get", "resource": "configmaps"}}
        return (await self._review("config", "authorization.k8s.io/v1/selfsubjectaccessreviews", spec)).allowed

    async def _review(self, key: Hashable, path: str, spec: dict[str, Any]) -> _Status:
        approved, earlier = self._approvals.get(key, (0, None))
        resting = time.monotonic() - self._failed < REST_SECONDS
        if earlier and time.monotonic() - approved < (OUTAGE_SECONDS if resting else TRUSTED_SECONDS):
            return earlier
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS), self._slots:
                status = (await self._api.post(f"/apis/{path}", {"spec": spec}, _Review)).status
        except (NetprobeError, TimeoutError) as error:
            self._failed = time.monotonic()
            if earlier and time.monotonic() - approved < OUTAGE_SECONDS:
                return earlier
            raise NetprobeError("can't check the token, since the API server isn't answering") from error
        self._approvals.pop(key, None)
        if status.authenticated or status.allowed:
            self._approvals[key] = time.monotonic(), status
            if len(self._approvals) > MAX_APPROVALS:
                self._approvals.popitem(last=False)
        return status
