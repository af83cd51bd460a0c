"""Chooses the temporary agents' image, if the user names none. A pull is slow, and anonymous ones are rationed."""

import re
from collections import Counter
from collections.abc import Sequence

from netprobe.kube.client.api import Source
from netprobe.parsing.objects import Object, Part

# With its registry, since CRI-O may refuse a short name.
DEFAULT_IMAGE = "docker.io/library/python:3.13-slim"
# Only Docker's official image, 3.11 or later, from Docker Hub or one of the clouds' public mirrors of it. Any other
# that is called `python` may be anyone's.
STOCK_PYTHON = re.compile(
    r"(docker\.io|mirror\.gcr\.io|public\.ecr\.aws/docker|mcr\.microsoft\.com/mirror/docker)/library/python"
    r":3\.(1[1-9]|[2-9]\d)(\.\d+)?(?P<small>-slim(-[a-z]+)?|-alpine[\d.]*)?(-(bullseye|bookworm|trixie))?"
)


class _Image(Part, frozen=True):
    names: list[str] | None = None


class _Status(Part, frozen=True):
    images: tuple[_Image, ...] = ()


class _Node(Object, frozen=True):
    """A Node's list of images is long, so the inventory leaves it out."""

    status: _Status = _Status()


async def image_for(api: Source, nodes: Sequence[str]) -> str:
    """Prefer the image that the most nodes have. A full one is ten times the size, so all must have that."""
    only = {"fieldSelector": f"metadata.name={nodes[0]}"} if len(nodes) == 1 else {}
    wanted = set(nodes)
    listed = [node for node in await api.list_all("/api/v1/nodes", _Node, **only) if node.metadata.name in wanted]
    counts = Counter(name for node in listed for image in node.status.images for name in image.names or ())
    usable = [
        name
        for name, count in sorted(counts.items())
        if (found := STOCK_PYTHON.fullmatch(name)) and (found["small"] or count == len(nodes))
    ]
    return max([DEFAULT_IMAGE, *usable], key=counts.__getitem__)
