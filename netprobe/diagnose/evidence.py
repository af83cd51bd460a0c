"""A finding's evidence, kept as data until the report is made. Each line starts with `fails`, `works` or `found`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from netprobe.diagnose.wording import service_name, tallies
from netprobe.model.inventory import Dependency
from netprobe.routes.probe_route import ProbeRoute


@dataclass(frozen=True)
class Fails:
    routes: Sequence[ProbeRoute]
    around: Collection[str] = ()
    """The nodes at fault, so that traffic both ways between them and the rest takes one line."""
    most: int = 4

    def lines(self) -> list[str]:
        return [f"fails: {line}" for line in tallies(self.routes, self.around)[: self.most]]


@dataclass(frozen=True)
class Works:
    routes: Sequence[ProbeRoute]
    around: Collection[str] = ()
    most: int = 2

    def lines(self) -> list[str]:
        return [f"works: {line}" for line in tallies(self.routes, self.around)[: self.most]]


@dataclass(frozen=True)
class Callers:
    dependencies: Sequence[Dependency]

    def lines(self) -> list[str]:
        sources = {dependency.client: dependency.seen_in for dependency in self.dependencies}
        lines = [f"found: {service_name(client)} calls it (seen in {sources[client]})" for client in sorted(sources)]
        return lines if len(lines) <= 2 else [*lines[:2], f"found: {len(lines) - 2} more call it"]


@dataclass(frozen=True)
class Facts:
    """What is particular to one cause, and so worded by it."""

    texts: Sequence[str]
    label: str = "found"

    def lines(self) -> list[str]:
        return [f"{self.label}: {text}" for text in self.texts]


Evidence = Fails | Works | Callers | Facts


def found(*texts: str) -> Facts:
    return Facts(texts)


def failed(*texts: str) -> Facts:
    return Facts(texts, "fails")


def worked(*texts: str) -> Facts:
    return Facts(texts, "works")
