"""The text of a fix: comments, and manifests as YAML."""

from collections.abc import Iterable

import msgspec
import yaml

from netprobe.model import refs
from netprobe.model.flow import FlowEnd
from netprobe.model.policy_fix import Manifest

MOST_NAMED = 5


def as_yaml(comments: Iterable[str], manifests: Iterable[Manifest]) -> str:
    # A line break would end a comment.
    heading = "".join(f"# {' '.join(comment.split())}\n" for comment in comments)
    return heading + "---\n".join(map(_document, manifests))


def _document(manifest: Manifest) -> str:
    # In a copy no part appears twice, which YAML would write as an alias.
    return f"# {manifest.purpose}\n{yaml.safe_dump(msgspec.to_builtins(manifest.document), sort_keys=False)}"


def full_name(end: FlowEnd) -> str:
    if end.pod:
        return refs.short(end.pod.workload)
    return end.node or next(iter(end.addresses), "outside addresses")


def some(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else "")
