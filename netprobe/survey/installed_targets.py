"""Adds an installation's targets to a survey that uses its agents."""

from typing import NamedTuple

from netprobe.config.document import Config
from netprobe.config.installed import parse_installed
from netprobe.errors import NetprobeError
from netprobe.kube.agents.installed import Installed
from netprobe.kube.install import names
from netprobe.model import refs
from netprobe.model.inventory import Untested
from netprobe.model.note import Note, NoteKind
from netprobe.model.selectors import Selector


class InstalledTargets(NamedTuple):
    urls: tuple[str, ...]
    origins: dict[str, Selector]
    """By URL, the nodes that a target is probed from, if not all."""
    gaps: list[Untested]


async def read_installed_targets(installed: Installed) -> InstalledTargets:
    """The installed expectations and waivers are left out: a survey's gate is what its own flags say."""
    urls, stored, gaps = await installed.targets()
    config = Config()
    try:
        config = parse_installed(names.CONFIG_KEY, stored)
    except NetprobeError as error:
        why = Note(NoteKind.CONFIG_REFUSED, text=error.message)
        gaps.append(Untested(refs.namespaced("configmap", installed.namespace, names.TARGETS), why))
    return InstalledTargets((*urls, *(target.url for target in config.targets)), config.gate.origins, gaps)
