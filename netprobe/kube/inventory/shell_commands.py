"""Finds the hosts that the usual commands of an init container wait for: nslookup, nc, pg_isready, wait-for-it."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from netprobe.kube.inventory import named_hosts
from netprobe.kube.inventory.named_hosts import Mention

LOOK_UPS = ("nslookup", "dig", "getent", "ping")
CONNECTS = ("nc", "ncat", "netcat", "telnet")
FETCHES = ("curl", "wget")
WAITS = ("wait-for-it", "wait-for", "waitforit", "wait4x", "grpcurl")
DATABASE_CLIENTS = (
    "pg_isready",
    "psql",
    "pg_dump",
    "mysql",
    "mysqladmin",
    "mysqldump",
    "mariadb",
    "mariadb-admin",
    "redis-cli",
    "valkey-cli",
)
PROGRAMS = "|".join((*LOOK_UPS, *CONNECTS, *FETCHES, *WAITS, *DATABASE_CLIENTS))
# A quote that doesn't begin a word may be the end of `sh -c "…"`.
QUOTED = r"(?:(?<=[\s=])|(?<=\s-\w))(?:'[^'\n]*'|\"[^\"\n]*\")"
# Only where a command may begin: `apk add curl jq` calls no jq.
COMMAND = re.compile(
    r"(?:^|[;&|(`!{]|\b(?:until|while|if|do|then|else|exec)\s|\s-[a-z]{0,4}c\s[\"']?|\btimeout\s(?:-t\s)?\d+s?\s|\s--\s)"
    r"\s{0,40}"
    rf"(?:[\w./-]{{0,80}}/)?(?P<program>{PROGRAMS})(?:\.sh)?[ \t]+"
    rf"(?P<arguments>(?:{QUOTED}|(?!\s--\s|\s\d?>)[^;&|)`<>\n])*)",
    re.MULTILINE,
)
BASH_SOCKET = re.compile(rf"/dev/(?P<protocol>tcp|udp)/{named_hosts.HOST}/{named_hosts.PORT}\b")
NOT_HOSTS = ("hosts", "ahosts", "ahostsv4", "ahostsv6", "tcp")
# What follows these flags of curl and wget is a file, a header or a password.
TAKES_A_VALUE = re.compile(r"-[a-zA-Z]*[oOHuUdXAwTeFPbcE]|--(?!silent|fail|spider|quiet|insecure)[\w-]+")
# The same of the other programs: grpcurl's headers and body, and redis-cli's password.
TAKES_A_SECRET = ("-H", "-rpc-header", "-d", "-a", "--pass", "--password")


def dialled_by(script: str) -> Iterator[Mention]:
    """URLs are left out, as they are found anywhere."""
    for socket in BASH_SOCKET.finditer(script):
        yield named_hosts.mention_of(socket, is_clear=True)._replace(protocol=socket["protocol"].upper())
    for command in COMMAND.finditer(script):
        if found := _dialled(command["program"], _words(command["arguments"])):
            yield found._replace(is_clear=found.is_clear or command["program"] not in FETCHES)


def _words(arguments: str) -> list[str]:
    """Split as a shell does, but put up with a quote that isn't closed."""
    lexer = shlex.shlex(arguments, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = []
    try:
        for word in lexer:
            words.append(word)
    except ValueError:
        words.append(lexer.token)
    return [word.strip("\"'") for word in words if word]


def _dialled(program: str, words: list[str]) -> Mention | None:
    operands = [word for word in words if not word.startswith(("-", "+", "@")) and word not in NOT_HOSTS]
    if program in LOOK_UPS:
        names = [word for word in operands if not word.isdecimal() and not word.isupper()]
        return named_hosts.whole(names[0]) if names and not {"passwd", "group"} & set(operands) else None
    if program in CONNECTS:
        return _of_netcat(words, operands)
    if program in FETCHES:
        return _of_fetch(words)
    if program.endswith("-cli") or program in WAITS:
        words = [word for before, word in pairwise(["", *words]) if before not in TAKES_A_SECRET]
    if program in WAITS:
        for found in map(named_hosts.whole, words):
            if found and found.port:
                return found
    return _of_flags(words, "-P" if program.startswith(("mysql", "mariadb")) else "-p")


def _of_netcat(words: list[str], operands: list[str]) -> Mention | None:
    letters = "".join(word for word in words if re.fullmatch(r"-\w+", word))
    if "l" in letters or "--listen" in words:
        return None
    for host, port in pairwise([*operands, ""]):
        if found := named_hosts.whole(host):
            protocol = "UDP" if "u" in letters else "TCP"
            return found._replace(port=found.port or named_hosts.port_number(port), protocol=protocol)
    return None


def _of_fetch(words: list[str]) -> Mention | None:
    """Find an address that has no scheme, as in `curl api:8080/ready`."""
    if any("://" in word for word in words):
        return None
    for before, word in pairwise(["", *words]):
        found = None if TAKES_A_VALUE.fullmatch(before) else named_hosts.whole(word)
        if found and (found.port or word == words[-1]):
            return found._replace(port=found.port or 80, scheme="http", is_clear=bool(found.port), protocol="TCP")
    return None


def _of_flags(words: list[str], port_flag: str) -> Mention | None:
    """Read `-h HOST -p PORT`. The long forms are read as any program's are."""
    values = dict(pairwise(words)) | {word[:2]: word[2:] for word in words if re.fullmatch(r"-[hpP][^-].*", word)}
    found = named_hosts.whole(values.get("-h", ""))
    port = named_hosts.port_number(values.get(port_flag) or values.get("--port", ""))
    return found._replace(port=port or found.port) if found else None
