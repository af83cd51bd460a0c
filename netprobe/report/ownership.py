"""Tells the files that netprobe wrote in a report folder from the user's own, which may have the same names."""

import hashlib
import re
from pathlib import Path

import msgspec

from netprobe.errors import NetprobeError
from netprobe.report.documents import load_snapshot, to_json
from netprobe.report.pcap import to_pcap

SNAPSHOT, PAGE, PCAP = "snapshot.json", "report.html", "capture.pcap"
KEPT_SNAPSHOT, KEPT_PCAP = "last-survey.json", "last-survey.pcap"
CHECKSUMS = ".netprobe-checksums.json"
PCAP_OF = {SNAPSHOT: PCAP, KEPT_SNAPSHOT: KEPT_PCAP}

# A folder lacks checksums if it was copied without its hidden files, or written before there were any. Its files are
# then known by their content. A capture is known by its snapshot, which holds the same packets.
_SNAPSHOT_START = rb'\{"format":\d+,"inventory":\{'
SIGNATURES = {
    SNAPSHOT: _SNAPSHOT_START,
    KEPT_SNAPSHOT: _SNAPSHOT_START,
    "report.json": rb'\{\s+"format": \d+,\s+"verdict": "\w+",\s+"findings": \[.*"gate": \{',
    "report.schema.json": rb'\{\s+"\$schema": "[^"]+",\s+"title": "netprobe report",',
    "junit.xml": rb'<\?xml[^>]+>\s+<testsuites [^>]+ name="netprobe"[^>]+>\s+<testsuite [^>]+ name="netprobe\.',
    "summary.md": rb"## \S+ netprobe: \w+\s.*[\n ][\d,]+ Services?, [\d,]+ probes?, [^\n]+\n\Z",
    PAGE: rb"<!doctype html>.{,1000}<title>\w+ \xc2\xb7 netprobe",
    "topology.graphml": rb'<\?xml[^>]+>\s+<graphml [^>]+>\s+<key id="graph-verdict" ',
    "topology.svg": rb'<\?xml[^>]+>\s+<!DOCTYPE[^>]+>\s+<svg [^>]+ width="\d+pt".*>netprobe</text>',
    # It names netprobe or, if release a5021f3 wrote it, is 1,800 pixels wide at 108 to the inch with no other metadata.
    "topology.png": rb"\x89PNG.{8}IHDR(.{21}tEXtSoftware\x00netprobe|"
    rb"\x00\x00\x07\x08.{17}pHYs(\x00\x00\x10\x9c){2}.{9}IDAT)",
}
SNAPSHOT_START_BYTES = 100


def own_files(folder: Path) -> set[str]:
    """The names of the files that netprobe wrote there, and that nobody has changed since."""
    checksums = _read_checksums(folder)
    return {name for name in (*SIGNATURES, *PCAP_OF.values()) if _is_own(folder / name, checksums)}


def clashes(folder: Path, names: set[str], own: set[str]) -> list[Path]:
    """The user's files that writing these names would replace."""
    paths = (folder / name for name in sorted(names - own))
    return [path for path in paths if path.is_symlink() or (path.exists() and not _is_empty_file(path))]


def clash_error(paths: list[Path]) -> NetprobeError:
    fix = "Choose another folder with --out, or move what is in the way"
    if directory := next((path for path in paths if path.is_dir()), None):
        return NetprobeError(f"can't replace {directory}: Is a directory", fix)
    names, them = ", ".join(map(str, paths)), "them" if len(paths) > 1 else "it"
    return NetprobeError(f"won't replace {names}: netprobe didn't write {them}, or someone has edited {them}", fix)


def checksums_of(files: dict[str, Path]) -> bytes:
    """Return the content of the checksums file. `files` maps each file's final name to where it is now."""
    return to_json({name: _checksum(path) for name, path in sorted(files.items())})


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_checksums(folder: Path) -> dict[str, str] | None:
    """Return the checksums, or None. A format 1 snapshot's release wrote none, so any beside it are out of date."""
    checksums, snapshot = folder / CHECKSUMS, folder / SNAPSHOT
    try:
        if snapshot.is_file():
            with snapshot.open("rb") as file:
                if file.read(SNAPSHOT_START_BYTES).startswith(b'{"format":1,'):
                    return None
        return msgspec.json.decode(checksums.read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return None


def _is_own(path: Path, checksums: dict[str, str] | None) -> bool:
    try:
        if path.is_symlink() or not path.is_file():
            return False
        if checksums is not None:
            return path.name in checksums and checksums[path.name] == _checksum(path)
        return _has_signature(path) if path.name in SIGNATURES else _is_capture_of_its_snapshot(path)
    except (OSError, NetprobeError):
        return False


def _has_signature(path: Path) -> bool:
    with path.open("rb") as file:
        content = file.read(SNAPSHOT_START_BYTES if path.name in PCAP_OF else -1)
    return bool(re.match(SIGNATURES[path.name], content, re.DOTALL))


def _is_capture_of_its_snapshot(path: Path) -> bool:
    name = next(snapshot for snapshot, pcap in PCAP_OF.items() if pcap == path.name)
    captures = load_snapshot(path.with_name(name)).captures
    return bool(captures) and hashlib.sha256(to_pcap(captures)).hexdigest() == _checksum(path)


def _is_empty_file(path: Path) -> bool:
    """Whether the file is empty, and so safe to replace. The shell makes one for `--format json > report.json`."""
    return path.is_file() and not path.stat().st_size
