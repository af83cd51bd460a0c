"""Messages, and the other fields that aren't simply a name. Only what is known to be harmless stays."""

import re
from collections.abc import Callable

from netprobe.model import addresses, refs
from netprobe.model.diagnostic import Reason
from netprobe.model.problems import Problem
from netprobe.redact import kept
from netprobe.redact.aliases import Kind, Whole
from netprobe.redact.english import PLAIN, TERMS
from netprobe.redact.names import CAUSES, LETTER, Names

# These would look like identifiers, or lose a word to anything that is called `server` or `node`.
USUAL = ("net.ipv4.ping_group_range", "node(s)", "the server", "API server")
# An agent's detail has these, as a diagnostic's fields do. The longest comes first, since one may start another.
PHRASES = sorted((*USUAL, *Reason, *(problem for problem in Problem if " " in problem)), key=len, reverse=True)
QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”"}
# The bound keeps a text full of opening quotes from taking quadratic time.
QUOTED = "|".join(f"{start}[^{end}]{{0,500}}{end}" for start, end in QUOTES.items())
PIECE = re.compile(
    rf"(?P<phrase>{'|'.join(map(re.escape, PHRASES))})(?![\w-])"
    rf"|(?<!\w)(?P<quoted>{QUOTED})(?!\w)"
    rf"|(?P<url>\w{{1,20}}://[^\s\"'<>]+)"
    rf"|(?:{LETTER}|[-./:@=+~%\\]|(?<=\w)'(?=\w))+"
)
# A longer number may be an account's.
FIGURE = re.compile(
    r"\d{1,6}([./]\d{1,6})?(%|[mµn]?s|m|h|[KMG]i?B?)?|\d\d:\d\d:\d\d|(TLSv|HTTP/)\d(\.\d)?"
    r"|\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)?)?"
)
PORT = re.compile(r"\d{1,5}/(TCP|UDP|SCTP)")
MAC = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", re.IGNORECASE)
VERSION = re.compile(r"v?\d{1,4}(\.\d{1,4}){1,2}(?![\d.])([-+](eks|gke|k3s|k0s|rke2))?")
SYSCTL = re.compile(r"(net/ipv[46]/conf/)(.+)(/forwarding)")
SYSCTLS = ("net/ipv4/ip_forward", "net/ipv6/conf/all/forwarding", "net/bridge/bridge-nf-call-iptables")
COUNTED = re.compile(r"(\d{1,5} )(\S+)( \d{1,15}|)|()(\S+)( up| down)")


def message(names: Names, text: str) -> str:
    def of_piece(found: re.Match[str]) -> str:
        piece = found[0]
        if found["phrase"]:
            return piece
        if found["quoted"]:
            inner = piece[1:-1]
            return piece[0] + (names.whole(inner) if " " in inner else identifier(names, inner)) + piece[-1]
        token = piece.rstrip(".-")
        token = token if addresses.parse(token) else piece.rstrip(".-:,;)")
        return _token(names, token) + piece[len(token) :]

    return text if text in kept.SENTENCES else PIECE.sub(of_piece, text)


def term(names: Names, text: str) -> str:
    """A setting, a product or a figure. A Service that is called `deny` mustn't change what a policy says."""
    words = re.findall(f"{LETTER}+", text.lower())
    is_known = text in CAUSES or FIGURE.fullmatch(text) or PORT.fullmatch(text) or TERMS.issuperset(words)
    return text if is_known else names.whole(text)


def version(names: Names, text: str) -> str:
    """Without the suffix, where a company's own build bears its name."""
    return found[0] if (found := VERSION.match(text)) else names.whole(text)


def sysctl(names: Names, key: str) -> str:
    if key in SYSCTLS:
        return key
    return found[1] + names.interface(found[2]) + found[3] if (found := SYSCTL.fullmatch(key)) else names.whole(key)


def answer(names: Names, text: str) -> str:
    """A DNS record, an agent's node, a trace's `HOP ADDRESS`, a proxy's `PORT IDENTITY COUNT` or a hub's `HOST up`."""
    if found := COUNTED.fullmatch(text):
        before, host, after = (part for part in found.groups() if part is not None)
        return before + names.host(host) + after
    return names.host(text)


def subject(names: Names, text: str) -> str:
    return names.path(text) if text.startswith("/") else names.name(text, Kind.HOST)


def named(kind: Kind) -> Callable[[Names, str], str]:
    return lambda names, text: names.name(text, kind)


def whole(sort: Whole) -> Callable[[Names, str], str]:
    return lambda names, text: names.whole(text, sort)


def _token(names: Names, token: str) -> str:
    word = token.removesuffix("'s")
    if names.aliases.names_an_object(word):
        return names.name(word) + token[len(word) :]
    if word.lower() in PLAIN or word in CAUSES or FIGURE.fullmatch(word):
        return token
    return identifier(names, word) + token[len(word) :]


def identifier(names: Names, text: str) -> str:
    key, mark, value = text.partition("=")
    if "://" in text:
        return names.url(text)
    if MAC.fullmatch(text):
        return names.mac(text)
    if key in kept.LABEL_KEYS or names.aliases.is_key(key):
        return names.key(key) + mark + names.value(value)
    if "/" in text and refs.kind(text).partition(".")[0] in kept.OBJECT_KINDS and text.count("/") < 3:
        return names.ref(text)
    if ":" in text and not text.startswith("/"):
        return names.host(text)
    return text if text in kept.CGROUP_FILES or kept.INTERFACE.fullmatch(text) else names.name(text)
