"""Tells which kubelets have gone quiet, by whether their Leases move. No node's clock is read."""

from collections.abc import Iterable

from netprobe.model.inventory import Node

# Two missed renewals.
QUIET_SECONDS = 20
# By how much another node's renewal must be later. If none is, the fault is the control plane's.
LAG_SECONDS = 12
# A kubelet that was cut off takes this long to find its old connection dead and make a new one.
RECOVERY_SECONDS = 45


class Leases:
    def __init__(self) -> None:
        self._moved: dict[str, tuple[float, float]] = {}
        self._excused: dict[str, float] = {}

    def note(self, nodes: Iterable[Node], now: float) -> None:
        renewed = {node.name: node.lease_renewed for node in nodes if node.lease_renewed}
        earlier, self._moved = self._moved, {}
        for name, stamp in renewed.items():
            is_unchanged = name in earlier and earlier[name][0] == stamp
            self._moved[name] = earlier[name] if is_unchanged else (stamp, now)
        self._excused = {name: until for name, until in self._excused.items() if until > self._when(name, now)}

    def excuse(self, names: Iterable[str], now: float) -> None:
        """Give these nodes time to renew again: they were just cut off, or their renewals couldn't be seen."""
        self._excused |= dict.fromkeys(names, now + RECOVERY_SECONDS - QUIET_SECONDS)

    def quiet(self, now: float) -> dict[str, float]:
        latest = max((when for _, when in self._moved.values()), default=now)
        return {
            name: round(now - when)
            for name, (_, when) in self._moved.items()
            if now - max(when, self._excused.get(name, when)) >= QUIET_SECONDS and latest - when >= LAG_SECONDS
        }

    def _when(self, name: str, default: float) -> float:
        return self._moved[name][1] if name in self._moved else default
