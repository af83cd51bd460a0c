"""The nearest valid spelling, for error messages."""

import difflib
from collections.abc import Iterable


def nearest(word: str, known: Iterable[str]) -> str:
    """Empty if none is near. Case counts for nothing, so `MUST_REACH` finds `mustReach`."""
    by_lower = {one.lower(): one for one in known}
    return next((by_lower[one] for one in difflib.get_close_matches(word.lower(), by_lower, 1)), "")


def suggestion(word: str, known: Iterable[str]) -> str:
    """To end a sentence with."""
    return f"; did you mean {near}?" if (near := nearest(word, known)) else ""
