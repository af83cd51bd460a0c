"""Tells a mistyped key from a field that netprobe doesn't know, and says what was probably meant."""

import difflib
import re
from collections.abc import Collection
from functools import lru_cache

from netprobe.model.spelling import nearest

CAMEL_CASE = re.compile(r"[a-z][A-Za-z0-9]*")
# A letter or two apart. Real neighbours, such as restartPolicy and restartPolicyRules, are further.
LEAST_LIKENESS = 0.75
# Where the fields that are most often misplaced belong.
PLACES = {
    **dict.fromkeys(("name", "namespace", "labels", "annotations"), "under metadata"),
    **dict.fromkeys(("apiVersion", "kind"), "at the top of an object"),
    **dict.fromkeys(("containers", "initContainers", "hostNetwork", "serviceAccountName"), "in a pod's spec"),
    **dict.fromkeys(("matchLabels", "matchExpressions"), "in a selector"),
    **dict.fromkeys(("policyTypes", "ingress", "egress"), "directly under spec"),
    **dict.fromkeys(("containerPort", "targetPort", "protocol"), "in an entry of ports"),
    "except": "under ipBlock, beside cidr",
}
OTHER_LEVELS = {*PLACES, "metadata", "spec", "template", "selector", "ports", "podSelector", "from", "to"}


def is_typo(key: str, known: Collection[str]) -> bool:
    """Tell whether no version of Kubernetes would have this key beside the known ones."""
    if not CAMEL_CASE.fullmatch(key):
        return True
    return any(is_misspelling(key, field) for field in known)


# The same few keys are asked about for each of thousands of objects.
@lru_cache(maxsize=4096)
def is_misspelling(word: str, field: str) -> bool:
    if abs(len(word) - len(field)) > 2:
        return False
    matcher = difflib.SequenceMatcher(None, word.lower(), field.lower())
    differing = max(len(word), len(field)) - sum(block.size for block in matcher.get_matching_blocks())
    return differing <= (1 if len(field) < 10 else 2) and matcher.ratio() >= LEAST_LIKENESS


def explain(key: str, known: Collection[str], *, is_blank: bool) -> str:
    """Say what was probably meant. Empty only if nothing is `known` and nothing can be guessed."""
    if is_blank and ":" in key:
        return f"put a space after the colon, as in `{key.replace(':', ': ', 1)}`"
    if is_blank and re.search(r"[=!() ]", key):
        return "write `key: value`, and inside { } put quotes around a value that has a comma"
    if key in OTHER_LEVELS and not is_typo(key, known):
        return f"check its indentation, as it belongs {PLACES.get(key, 'on another level')}"
    if near := nearest(key, known):
        return f"did you mean {near}?"
    return f"the fields here are {', '.join(known)}" if known else ""
