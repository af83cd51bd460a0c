"""The configuration's targets, and the files and variables that they name."""

import os
import re
import ssl
from collections.abc import Callable, Iterator

from netprobe.config.selectors import read_selector
from netprobe.errors import NetprobeError
from netprobe.model.probe import Probe, Protocol
from netprobe.model.selectors import Selector
from netprobe.model.target import HOST_NAME, Hop, Target, certificates_in
from netprobe.model.url import SCHEMES, check_target, parse_url
from netprobe.parsing.fields import Fields

KEYS = ("url", "protocol", "method", "headers", "caFile", "tokenFile", "from", "edge", "behind")
# A probe is sent from every node, and again if it fails, so it must not delete or replace anything.
METHODS = ("GET", "HEAD", "OPTIONS", "POST")
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
HEADER_VALUE = re.compile(r"[ -~]{0,16384}")
FRAMING = ("connection", "content-length", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade")

FileReader = Callable[[str], str]
"""Gives the text of a file, by its path as the configuration has it."""


def read_targets(top: Fields, read_file: FileReader | None) -> tuple[Target, ...]:
    """Parse `targets`. Without `read_file`, no file or environment variable is read."""
    targets: dict[str, Target] = {}
    for entry in top.parts("targets", shorthand="url"):
        url = _url(entry.only(*KEYS))
        probe = _probe(entry, url, from_nodes=True)
        if url in targets:
            raise entry.wrong("url", "repeats an earlier target's")
        ca, token = (_ca(entry, probe, read_file), _token(entry, probe, read_file)) if read_file else ("", "")
        headers = tuple(_headers(entry, probe, read_file))
        targets[url] = Target(url, ca, token, tuple(_hops(entry)), method=_method(entry, probe), headers=headers)
    return tuple(targets.values())


def read_origins(top: Fields) -> dict[str, Selector]:
    """Map each target's URL to the nodes that probe it. `from: pool=gpu` is short for `from: {nodes: pool=gpu}`."""
    origins = {}
    for entry in top.parts("targets", shorthand="url"):
        if isinstance(entry.values.get("from"), dict) and "nodes" in entry.values["from"]:
            origins[_url(entry)] = read_selector(entry.part("from").only("nodes"), "nodes")
        elif "from" in entry:
            origins[_url(entry)] = read_selector(entry, "from")
    return origins


def _url(entry: Fields) -> str:
    url = entry.required("url")
    if "protocol" not in entry:
        return url
    protocol, (scheme, mark, _) = entry.choice("protocol", SCHEMES), url.partition("://")
    if mark and scheme.lower() != protocol:
        raise entry.wrong("protocol", "differs from the URL's; leave one of them out")
    return url if mark else f"{protocol}://{url}"


def _probe(entry: Fields, url: str, from_nodes: bool) -> Probe:
    try:
        return parse_url(check_target(url) if from_nodes else url)
    except NetprobeError as error:
        raise entry.wrong("url", f"is wrong: {error}") from error


def _hops(target: Fields) -> Iterator[Hop]:
    for entry in target.parts("behind", shorthand="url"):
        _probe(entry.only("url", "edge"), entry.required("url"), from_nodes=False)
        naming = entry if "edge" in entry else target
        if not HOST_NAME.fullmatch(naming.text("edge")):
            raise naming.wrong("edge", "must name the edge host that probes the hops, as given to `netprobe edge add`")
        yield Hop(entry.text("url"), naming.text("edge"))


def _method(entry: Fields, probe: Probe) -> str:
    if "method" in entry and probe.protocol is not Protocol.HTTP:
        raise entry.wrong("method", "is only for http:// and https:// URLs")
    method = entry.text("method", "GET").upper()
    return method if method in METHODS else entry.choice("method", METHODS)


def _headers(entry: Fields, probe: Probe, read_file: FileReader | None) -> Iterator[tuple[str, str]]:
    _require_requests(entry, "headers", probe)
    headers = entry.part("headers")
    if headers.blank:
        # The name isn't quoted, since it may be a secret that a comma or a missing space has made into a key.
        hint = "put a space after each colon, and quotes around a value with a comma"
        raise entry.wrong("headers", f"has a name with no value; {hint}")
    for name, written in headers.values.items():
        if not HEADER_NAME.fullmatch(name):
            raise headers.wrong(name, "is not a valid header name")
        if name.lower() in FRAMING:
            raise headers.wrong(name, "is set by netprobe itself")
        if name.lower() == "authorization" and "tokenFile" in entry:
            raise headers.wrong(name, "is set by tokenFile too; leave one of them out")
        value = _from_file_or_env(headers.part(name), read_file) if isinstance(written, dict) else headers.text(name)
        if not HEADER_VALUE.fullmatch(value.strip()):
            raise headers.wrong(name, "must have a value of plain ASCII, on one line")
        yield name, value.strip()


def _from_file_or_env(source: Fields, read_file: FileReader | None) -> str:
    if len(source.only("file", "env").values) != 1:
        raise source.wrong("file", "or env must be given, and not both")
    if not read_file:
        return ""
    if "file" in source:
        return _named_file(source, "file", read_file)
    if not (value := os.environ.get(source.required("env"))):
        raise source.wrong("env", "names a variable that is empty or not set")
    return value


def _ca(entry: Fields, probe: Probe, read_file: FileReader) -> str:
    if "caFile" not in entry:
        return ""
    if not probe.tls:
        raise entry.wrong("caFile", "is only for URLs that use TLS")
    # Only the certificates go to the agents. The file may hold a key as well.
    found = certificates_in(_named_file(entry, "caFile", read_file))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, ValueError) as error:
        raise entry.wrong("caFile", "names a file that holds no certificate in PEM") from error
    return found


def _token(entry: Fields, probe: Probe, read_file: FileReader) -> str:
    if "tokenFile" not in entry:
        return ""
    _require_requests(entry, "tokenFile", probe)
    token = _named_file(entry, "tokenFile", read_file).strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]{1,16384}", token):
        raise entry.wrong("tokenFile", "must name a file that holds one token, on one line")
    return token


def _require_requests(entry: Fields, key: str, probe: Probe) -> None:
    if entry.values.get(key) and probe.protocol not in (Protocol.HTTP, Protocol.GRPC):
        raise entry.wrong(key, "is only for HTTP and gRPC URLs")


def _named_file(entry: Fields, key: str, read_file: FileReader) -> str:
    try:
        return read_file(entry.required(key))
    except (NetprobeError, RuntimeError) as error:
        raise entry.wrong(key, f"is wrong: {error}") from error
