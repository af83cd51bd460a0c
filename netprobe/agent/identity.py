"""An agent's token, CA and aggregator addresses. They are re-read for each connection, since they change."""

import json
from dataclasses import dataclass
from pathlib import Path

from netprobe.errors import NetprobeError
from netprobe.model.link import LINK_PORT
from netprobe.model.probe import host_port

CREDENTIAL_FORMAT = 1


@dataclass(frozen=True)
class Identity:
    token: str
    authority: str
    """The CA's certificate, as PEM."""
    addresses: tuple[str, ...]
    """HOST:PORT, the best first."""


def of_pod(folder: Path) -> Identity:
    """Read the identity from the projected volume that holds the pod's token and the aggregator's ConfigMap."""
    try:
        token, authority, addresses = ((folder / name).read_text() for name in ("token", "ca.crt", "addresses"))
    except OSError as error:
        raise NetprobeError(f"can't read {error.filename}: {error.strerror}") from error
    return Identity(token.strip(), authority, tuple(host_port(host, LINK_PORT) for host in addresses.split()))


def of_edge_host(file: Path, addresses: tuple[str, ...] = ()) -> Identity:
    """Read the identity from the file that `netprobe edge add` wrote. `addresses` replaces those in the file."""
    fix = "Pass the file that `netprobe edge add` wrote"
    try:
        document = json.loads(file.read_bytes())
        if document["format"] != CREDENTIAL_FORMAT:
            raise NetprobeError(f"{file} has credential format {document['format']}", "Upgrade netprobe")
        found = Identity(document["token"], document["authority"], addresses or tuple(document["addresses"]))
        if not all(isinstance(text, str) for text in (found.token, found.authority, *found.addresses)):
            raise TypeError
    except OSError as error:
        raise NetprobeError(f"can't read the credential {file}: {error.strerror}", fix) from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise NetprobeError(f"{file} is not an edge host's credential", fix) from error
    if not found.addresses:
        raise NetprobeError(f"{file} doesn't say where the aggregator is", "Pass --aggregator HOST:PORT")
    return found
