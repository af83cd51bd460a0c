"""Takes what may be a secret out of a URL."""

import re

WITHHELD = "WITHHELD"
SECRET_KEY = re.compile("secret|pass|pwd|token|key|credential|webhook|dsn|auth|sig|code|session|pin", re.IGNORECASE)
# Such as ?verbose=true or ?service=billing, which tell two targets apart and let a suggested command be pasted.
PLAIN_VALUE = re.compile(rf"|\d{{1,4}}|[a-z]{{1,12}}|{WITHHELD}(-\d+)?")


def masked(url: str) -> str:
    """Without its fragment, and the values in its query. It may be given just the path."""
    if url.lower().startswith("dns:"):
        return url
    start, mark, query = url.partition("#")[0].partition("?")
    return start + mark + "&".join(map(_masked_pair, query.split("&")))


def _masked_pair(pair: str) -> str:
    key, mark, value = pair.partition("=")
    if not mark:
        return pair if PLAIN_VALUE.fullmatch(pair) else WITHHELD
    is_plain = PLAIN_VALUE.fullmatch(value) and (value.startswith(WITHHELD) or not SECRET_KEY.search(key))
    return pair if is_plain else f"{key}={WITHHELD}"
