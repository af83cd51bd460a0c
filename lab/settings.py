"""What one running lab was started with. Its processes read this from its state folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Shape:
    nodes: int = 4
    proxy_mode: str = "iptables"
    dual_stack: bool = False
    anonymous: bool = True
    """Whether the API server answers calls that carry no credentials."""

    def ranges(self, ipv4: str, ipv6: str) -> list[str]:
        return [ipv4, ipv6] if self.dual_stack else [ipv4]


USUAL = Shape()


@dataclass(frozen=True)
class Settings:
    shape: Shape
    tethered: bool
    """Whether the lab ends with the process that started it, even one that is killed."""
    cgroups: dict[str, list[str]] = field(default_factory=dict)

    def save(self, state: Path) -> None:
        (state / "settings.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, state: Path) -> Self:
        saved = json.loads((state / "settings.json").read_text())
        return cls(Shape(**saved.get("shape", {})), saved["tethered"], saved["cgroups"])
