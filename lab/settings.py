"""What one running lab was started with. Its processes read this from its state folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from lab.cnis import CNIS, OWN, Cni

OLDEST, NEWEST = "1.25", "1.34"


@dataclass(frozen=True)
class Shape:
    nodes: int = 4
    proxy_mode: str = "iptables"
    dual_stack: bool = False
    anonymous: bool = True
    """Whether the API server answers calls that carry no credentials."""
    cni: str = OWN
    linkerd: bool = False
    istio: str = ""
    """Its mode, if it is installed."""
    traefik: bool = False
    kubernetes: str = NEWEST

    @property
    def network(self) -> Cni:
        return CNIS[self.cni]

    @property
    def products(self) -> list[str]:
        """Those whose programs it needs."""
        names = (self.network.product, "linkerd" * self.linkerd, self.istio and f"istio-{self.istio}")
        return [name for name in names if name]

    @property
    def has_mesh(self) -> bool:
        return self.linkerd or bool(self.istio)

    @property
    def flags(self) -> str:
        """Those of `python -m lab up`."""
        usual, words = asdict(Shape()), []
        for name, value in asdict(self).items():
            if value != usual[name]:
                flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
                words.append(flag if isinstance(value, bool) else f"{flag} {value}")
        return " ".join(words)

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
