"""Reads the configuration file, and the files that it names."""

import re
import ssl
from collections.abc import Iterator
from pathlib import Path

from netprobe.cli.text_files import decoded
from netprobe.errors import NetprobeError
from netprobe.model.probe import Probe, Protocol
from netprobe.model.target import HOST_NAME, Hop, Target, certificates_in
from netprobe.model.url import check_target, parse_url
from netprobe.policy.reading.fields import Fields, Malformed
from netprobe.policy.reading.text import Document, Unreadable, documents

MAX_MIB = 4
HELP = "docs/configuration.md describes the file"


def read_targets(path: Path, with_files: bool = True) -> tuple[Target, ...]:
    """Without `with_files`, no CA or token is read, so they needn't be at hand."""
    try:
        found = [one for one in documents(_text_of(path), path.suffix == ".json") if one.content is not None]
        if found[1:]:
            raise Unreadable(found[1].line_of(()), "a second document starts here, and the file takes only one")
        return tuple(target for document in found for target in _targets(document, path.parent, with_files))
    except Unreadable as error:
        raise NetprobeError(f"{path}:{error.line}: {error}", HELP) from error


def _targets(document: Document, folder: Path, with_files: bool) -> Iterator[Target]:
    try:
        if not isinstance(document.content, dict):
            raise Malformed((), "it must be a mapping, with the key targets")
        for path in document.repeated:
            raise Malformed(path, "stands twice")
        # Keys that start with x- hold anchors, as in Compose files.
        top = Fields({key: value for key, value in document.content.items() if not str(key).startswith("x-")})
        urls = set()
        for entry in top.only("targets").parts("targets", shorthand="url"):
            entry.only("url", "caFile", "tokenFile", "edge", "behind")
            probe, url = _probe(entry, from_nodes=True), entry.text("url")
            if url in urls:
                raise entry.wrong("url", "is that of an earlier target")
            urls.add(url)
            ca, token = (_ca(entry, probe, folder), _token(entry, probe, folder)) if with_files else ("", "")
            yield Target(url, ca, token, tuple(_hops(entry)))
    except Malformed as error:
        raise Unreadable(document.line_of(error.path), str(error)) from error


def _probe(entry: Fields, from_nodes: bool) -> Probe:
    try:
        return parse_url(check_target(entry.required("url")) if from_nodes else entry.required("url"))
    except NetprobeError as error:
        raise entry.wrong("url", f"is wrong: {error}") from error


def _hops(target: Fields) -> Iterator[Hop]:
    for entry in target.parts("behind", shorthand="url"):
        _probe(entry.only("url", "edge"), from_nodes=False)
        naming = entry if "edge" in entry else target
        if not HOST_NAME.fullmatch(naming.text("edge")):
            raise naming.wrong("edge", "must name the edge host that probes the hops, as `netprobe edge add` was told")
        yield Hop(entry.text("url"), naming.text("edge"))


def _ca(entry: Fields, probe: Probe, folder: Path) -> str:
    if "caFile" not in entry:
        return ""
    if not probe.tls:
        raise entry.wrong("caFile", "has no use with a URL that has no TLS")
    # Only the certificates go to the agents. The file may hold a key as well.
    found = certificates_in(_named_file(entry, "caFile", folder))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, ValueError) as error:
        raise entry.wrong("caFile", "names a file that holds no certificate in PEM") from error
    return found


def _token(entry: Fields, probe: Probe, folder: Path) -> str:
    if "tokenFile" not in entry:
        return ""
    if probe.protocol is not Protocol.HTTP:
        raise entry.wrong("tokenFile", "is only for http:// and https:// URLs")
    token = _named_file(entry, "tokenFile", folder).strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]{1,16384}", token):
        raise entry.wrong("tokenFile", "must name a file that holds one token, on one line")
    return token


def _named_file(entry: Fields, key: str, folder: Path) -> str:
    try:
        return _text_of(folder / Path(entry.required(key)).expanduser())
    except (NetprobeError, RuntimeError) as error:
        raise entry.wrong(key, f"is wrong: {error}") from error


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as opened:
            content = opened.read(MAX_MIB * 2**20 + 1)
    except (OSError, ValueError) as error:
        raise NetprobeError(f"can't read {path}: {getattr(error, 'strerror', error)}") from error
    if len(content) > MAX_MIB * 2**20:
        raise NetprobeError(f"{path} is larger than {MAX_MIB} MiB")
    return decoded(str(path), content)
