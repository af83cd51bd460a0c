"""Finds and merges kubeconfig files by kubectl's rules.

The `kubernetes` package has its own merger, but there the last file's current context wins, where for kubectl the
first's does. That would survey the wrong cluster.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from netprobe.errors import NetprobeError
from netprobe.model.note import Note, NotedError, NoteKind
from netprobe.parsing.text import TooLarge, Unreadable, decode, documents

SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
MAX_MIB = 64
CHECK_IT = "Check it with: kubectl config view"
LOG_IN = "Log in again, and check with: kubectl auth whoami"

Entry = dict[str, Any]


@dataclass(frozen=True)
class Context:
    name: str
    cluster: Entry
    user: Entry
    namespace: str = "default"


def find_context(file: str | None, name: str | None, environ: Mapping[str, str] = os.environ) -> Context:
    if file and not Path(file).exists():
        raise NotedError(Note(NoteKind.NO_SUCH_KUBECONFIG, text=str(file)), "Check the path given to --kubeconfig")
    listed = [file] if file else environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [Path(path) for path in listed if path] or [Path.home() / ".kube" / "config"]
    files = {path: _read(path) for path in paths if path.exists()}
    if any(files.values()) or file or name:
        return _choose(files, name)
    if host := environ.get("KUBERNETES_SERVICE_HOST"):
        return _in_cluster(host, environ.get("KUBERNETES_SERVICE_PORT", "443"))
    raise NotedError(
        Note(NoteKind.NO_KUBECONFIG, text=", ".join(map(str, paths))),
        "Pass --kubeconfig FILE or set KUBECONFIG. To see netprobe without a cluster, run: netprobe demo",
    )


def _in_cluster(host: str, port: str) -> Context:
    if not (SERVICE_ACCOUNT / "token").exists():
        raise NetprobeError(
            "no kubeconfig found, and this pod has no service account token",
            "Set automountServiceAccountToken: true, or pass --kubeconfig FILE",
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    return Context("in-cluster", cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")})


def _read(path: Path) -> Entry:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MIB * 2**20 + 1)
        if len(content) > MAX_MIB * 2**20:
            raise NetprobeError(f"the kubeconfig {path} is larger than {MAX_MIB} MiB", CHECK_IT)
        found = documents(decode(content))
    except OSError as error:
        raise NetprobeError(f"can't read the kubeconfig {path}: {error.strerror}") from error
    except TooLarge as error:
        raise NetprobeError(f"{path}:{error.line}: {error}", CHECK_IT) from error
    except Unreadable as error:
        # The error's own text may quote a token.
        line = min(error.line, len(content.splitlines()))
        raise NetprobeError(f"the kubeconfig {path} is not valid YAML (line {line})", CHECK_IT) from error
    document = (found[0].content if found else None) or {}
    if not isinstance(document, dict):
        raise NetprobeError(f"{path} is not a kubeconfig", CHECK_IT)
    return document


def _choose(files: dict[Path, Entry], name: str | None) -> Context:
    clusters, contexts, users = (_merged(files, section) for section in SECTIONS)
    current = next((str(file["current-context"]) for file in files.values() if file.get("current-context")), "")
    known = f"Pass --context with one of: {', '.join(contexts)}" if contexts else f"No contexts exist. {CHECK_IT}"
    if name and name not in contexts:
        raise NotedError(Note(NoteKind.NO_CONTEXT, text=repr(name[:200])), known)
    if not (name := name or current):
        raise NetprobeError("the kubeconfig has no current context", known)
    if name not in contexts:
        raise NetprobeError("the kubeconfig's current-context is none of its contexts", known)
    cluster = clusters.get(str(contexts[name].get("cluster")), {})
    if not isinstance(cluster.get("server"), str):
        raise NetprobeError(f"the kubeconfig gives no server for the context {name!r}", CHECK_IT)
    user, namespace = users.get(str(contexts[name].get("user")), {}), contexts[name].get("namespace", "default")
    if isinstance(namespace, dict | list):
        raise NetprobeError(f"the namespace of the context {name!r} is malformed", CHECK_IT)
    return Context(name, cluster, user, str(namespace))


def _merged(files: dict[Path, Entry], section: str) -> dict[str, Entry]:
    merged: dict[str, Entry] = {}
    for path, file in files.items():
        try:
            for item in file.get(section) or []:
                if isinstance(item["name"], dict | list):
                    raise TypeError("a name is shown in errors, so it mustn't hold other fields")
                merged.setdefault(str(item["name"]), _normalised(item.get(SECTIONS[section]) or {}, path.parent))
        except (KeyError, TypeError, AttributeError) as error:
            raise NetprobeError(f"the {section} of the kubeconfig {path} are malformed", CHECK_IT) from error
    return merged


def _normalised(entry: Entry, folder: Path) -> Entry:
    """Return the entry without empty values, and with its paths resolved against its own file's folder."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry |= {key: str(folder.absolute() / entry[key]) for key in PATH_KEYS if key in entry}
    if os.sep in (command := entry.get("exec", {}).get("command", "")):
        entry["exec"] = entry["exec"] | {"command": str(folder.absolute() / command)}
    return entry
