"""Reads the file that `--config` names, and the files that it names in turn."""

from pathlib import Path

from netprobe.cli.text_files import text_of
from netprobe.config.document import Config, parse_config
from netprobe.config.installed import to_store

MAX_MIB = 4


def read_config(path: Path, with_secrets: bool = True) -> Config:
    """Parse the file. Without `with_secrets`, the CAs, tokens and headers that it refers to needn't exist."""

    def read_beside(name: str) -> str:
        return text_of(path.parent / Path(name).expanduser(), MAX_MIB)

    return parse_config(str(path), text_of(path, MAX_MIB), read_beside if with_secrets else None)


def read_config_to_install(path: Path) -> str:
    """Check the file, and return what is to be stored of it in the cluster."""
    return to_store(str(path), text_of(path, MAX_MIB))
