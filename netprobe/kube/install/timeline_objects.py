"""Reads and writes the custom resources that hold the timeline. What their bytes mean is up to the aggregator."""

from base64 import b64encode
from typing import Any

from netprobe.kube.client.api import Api
from netprobe.model.snapshot import AGENT_LABELS
from netprobe.parsing import objects

API_VERSION = "netprobe.internal/v1"
TIMELINE_NAME = "incidents"


class _Stored(objects.Object, frozen=True):
    data: bytes = b""


class TimelineObjects:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._root = f"/apis/{API_VERSION}/namespaces/{namespace}"

    async def read_timeline(self) -> tuple[bytes, str]:
        """Return the timeline's content and resourceVersion. Both are empty if it doesn't exist."""
        found = await self._api.find(f"{self._root}/timelines/{TIMELINE_NAME}", _Stored)
        return (found.data, found.metadata.resource_version) if found else (b"", "")

    async def write_timeline(self, content: bytes, version: str) -> None:
        """The API server refuses this unless `version` is the current one, so nothing unread is overwritten."""
        body = _manifest("Timeline", TIMELINE_NAME, content)
        if version:
            body["metadata"]["resourceVersion"] = version
            await self._api.merge(f"{self._root}/timelines/{TIMELINE_NAME}", body)
        else:
            await self._api.create(f"{self._root}/timelines", body)

    async def read_part(self, slot: int) -> bytes:
        """Return the part in that slot, or nothing if the slot is unused."""
        found = await self._api.find(f"{self._root}/snapshotparts/part-{slot}", _Stored)
        return found.data if found else b""

    async def write_part(self, slot: int, content: bytes) -> None:
        body = _manifest("SnapshotPart", f"part-{slot}", content)
        await self._api.apply(f"{self._root}/snapshotparts/part-{slot}", body, fieldManager="netprobe")


def _manifest(kind: str, name: str, content: bytes) -> dict[str, Any]:
    metadata = {"name": name, "labels": AGENT_LABELS}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "data": b64encode(content).decode()}
