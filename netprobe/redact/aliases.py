"""Numbers the names. An alias tells a name's kind and its place in the sort order, and nothing of its spelling."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum
from string import ascii_lowercase

from netprobe.redact.addresses import AddressMap
from netprobe.redact.kept import LABEL_KEYS


class Kind(StrEnum):
    """A word that names things of several kinds is called after the first."""

    NODE = "node"
    NAMESPACE = "ns"
    APP = "app"
    """A workload or a Service. They often share a name, and so must share an order."""
    POD = "pod"
    ACCOUNT = "account"
    CONTAINER = "container"
    DOMAIN = "domain"
    HOST = "host"
    VALUE = "value"
    INTERFACE = "nic"
    PATH = "path"
    NAME = "name"


class Whole(StrEnum):
    """What is replaced in one piece, as it is only ever compared with its own sort."""

    CONTEXT = "context"
    EXPECTATION = "expectation"
    KEY = "key"
    KIND = "kind"
    PATTERN = "pattern"
    POLICY = "policy"
    PORT = "port"
    TEXT = "text"


RANKS = {kind: rank for rank, kind in enumerate(Kind)}


class Census:
    """Stands in for the aliases, and notes what it is asked."""

    def __init__(self) -> None:
        self.addresses = AddressMap(key=b"")
        self.units: dict[str, tuple[Kind, str]] = {}
        self.wholes: dict[Whole, set[str]] = defaultdict(set)

    def unit(self, unit: str, kind: Kind, order: str) -> str:
        if unit not in self.units or RANKS[kind] < RANKS[self.units[unit][0]]:
            self.units[unit] = kind, order
        return unit

    def whole(self, text: str, sort: Whole) -> str:
        self.wholes[sort].add(text)
        return text

    def is_key(self, text: str) -> bool:
        return False


class Aliases:
    def __init__(self, census: Census, key: bytes) -> None:
        self.addresses = AddressMap(key)
        by_kind = defaultdict(list)
        for unit, (kind, _) in sorted(census.units.items(), key=lambda item: item[1][1]):
            by_kind[kind].append(unit)
        taken = set(census.units).union(*census.wholes.values())
        self._units = {unit: alias for kind in by_kind for unit, alias in _numbered(kind, by_kind[kind], taken).items()}
        self._wholes = {sort: _numbered(sort, sorted(census.wholes[sort]), taken) for sort in Whole}
        self._wholes[Whole.KEY] = _among_kept_keys(self._wholes[Whole.KEY])

    def unit(self, unit: str, kind: Kind, order: str) -> str:
        return self._units.get(unit, kind.value)

    def whole(self, text: str, sort: Whole) -> str:
        return self._wholes[sort][text]

    def is_key(self, text: str) -> bool:
        return text in self._wholes[Whole.KEY]


def _numbered(stem: str, names: list[str], taken: Collection[str]) -> dict[str, str]:
    """Zeros keep the order, and keep one node's alias from being another's true name."""
    width = len(str(len(names)))
    while True:
        aliases = {name: f"{stem}-{number:0{width}}" for number, name in enumerate(names, 1)}
        if not any(alias in taken for alias in aliases.values()):
            return aliases
        width += 1


def _among_kept_keys(aliases: dict[str, str]) -> dict[str, str]:
    """Of the labels that single out some nodes, a finding's id has the first in order. A waiver must still match it."""
    kept = ["", *sorted(LABEL_KEYS), "~"]
    placed = {}
    for key, alias in aliases.items():
        place = min(bisect(kept, key), len(kept) - 1)
        before, after = kept[place - 1], kept[place]
        starts = ("", *(f"{letter}-" for letter in ascii_lowercase), f"{before}-")
        placed[key] = next((start + alias for start in starts if before < start + alias < after), alias)
    return placed
