"""Takes what may be a secret out of URLs and messages."""

import re
from collections.abc import Iterable

WITHHELD = "WITHHELD"
SECRET_KEY = re.compile("secret|pass|pwd|token|key|credential|webhook|dsn|auth|sig|code|session|pin", re.IGNORECASE)
# Such as ?verbose=true or ?service=billing, which tell two targets apart and let a suggested command be pasted.
PLAIN_VALUE = re.compile(rf"|\d{{1,4}}|[a-z]{{1,12}}|{WITHHELD}(-\d+)?")
IN_MESSAGES = (
    (re.compile(r"://[^/\s]*@"), "://"),
    (re.compile(r'(?<=[\w/])\?[^\s"]+'), ""),
    (re.compile(r"\b(Bearer|Basic) +(?=[\w.~+/=-]*[\d=])[\w.~+/=-]{8,}", re.IGNORECASE), rf"\1 {WITHHELD}"),
    (re.compile(r"\beyJ[\w-]{8,}\.[\w.-]+"), WITHHELD),
    (
        re.compile(r"""(password|passwd|secret|token|api_?key)=("[^"]*"|'[^']*'|\S+)""", re.IGNORECASE),
        rf"\1={WITHHELD}",
    ),
)
# A shorter value, such as a header's `1`, would be found in any text.
SHORTEST_SECRET = 6


def masked(url: str) -> str:
    """Without its fragment, and the values in its query. It may be given just the path."""
    if url.lower().startswith("dns:"):
        return url
    start, mark, query = url.partition("#")[0].partition("?")
    return start + mark + "&".join(map(_masked_pair, query.split("&")))


def scrubbed(message: str, secrets: Iterable[str] = ()) -> str:
    """For what a server, a runtime or a controller has said, which may repeat what it was sent."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            message = message.replace(secret, WITHHELD)
    for pattern, replacement in IN_MESSAGES:
        message = pattern.sub(replacement, message)
    return message


def _masked_pair(pair: str) -> str:
    key, mark, value = pair.partition("=")
    if not mark:
        return pair if PLAIN_VALUE.fullmatch(pair) else WITHHELD
    is_plain = PLAIN_VALUE.fullmatch(value) and (value.startswith(WITHHELD) or not SECRET_KEY.search(key))
    return pair if is_plain else f"{key}={WITHHELD}"
