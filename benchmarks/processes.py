"""What a running process has cost."""

import os
from pathlib import Path


def cpu_seconds(process: int | Path) -> float:
    user, system = (_folder(process) / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_mib(process: int | Path, field: str = "VmHWM") -> float:
    """At its highest so far, or with `VmRSS`, now."""
    return int((_folder(process) / "status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def _folder(process: int | Path) -> Path:
    """A process on a lab's node is given by its folder, since its id there is another's here."""
    return process if isinstance(process, Path) else Path(f"/proc/{process}")
