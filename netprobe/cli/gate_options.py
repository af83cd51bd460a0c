"""What the user asks of a survey: targets, expectations, waivers and a baseline."""

from dataclasses import dataclass, replace
from pathlib import Path

from netprobe.cli.output import warn
from netprobe.cli.snapshot_retention import mention_kept
from netprobe.errors import NetprobeError
from netprobe.model.gate import Gate, Known
from netprobe.model.snapshot import Snapshot
from netprobe.model.target import Target
from netprobe.model.url import check_target
from netprobe.model.url_masking import withheld

USUAL_CONFIG = Path("netprobe.yaml")


@dataclass(frozen=True)
class GateOptions:
    urls: tuple[str, ...]
    targets: tuple[Target, ...]
    gate: Gate
    has_config: bool

    def applied_to(self, snapshot: Snapshot) -> Snapshot:
        """Apply these options to a snapshot made earlier. Options that aren't given keep the snapshot's values."""
        if snapshot.redacted and (self.has_config or self.gate.baseline is not None):
            raise NetprobeError("the snapshot is redacted, so no name in --config or --baseline would match it")
        baseline = snapshot.gate.baseline if self.gate.baseline is None else self.gate.baseline
        gate = replace(self.gate if self.has_config else snapshot.gate, baseline=baseline)
        asked = withheld(replace(snapshot, targets=self.urls, gate=gate, observations=()))
        return replace(snapshot, gate=asked.gate, targets=tuple(dict.fromkeys((*snapshot.targets, *asked.targets))))


def read_gate_options(
    config: Path | None, baseline: Path | None, urls: tuple[str, ...], will_probe: bool
) -> GateOptions:
    targets, gate = tuple[Target, ...](), Gate()
    if config:
        from netprobe.cli.config import read_config

        read = read_config(config, with_secrets=will_probe)
        targets, gate = read.targets, read.gate
    elif will_probe and USUAL_CONFIG.is_file():
        # A configuration can send this machine's tokens anywhere, so it is never loaded just for being here.
        warn(f"{USUAL_CONFIG} is ignored. To use it, pass --config {USUAL_CONFIG}")
    urls = tuple(dict.fromkeys(map(check_target, (*urls, *(target.url for target in targets)))))
    gate = replace(gate, baseline=_read_baseline(baseline) if baseline else None)
    return GateOptions(urls=urls, targets=targets, gate=gate, has_config=bool(config))


def _read_baseline(path: Path) -> tuple[Known, ...]:
    from netprobe.api import load_report
    from netprobe.gate.baseline import baseline_of

    mention_kept(path)
    report = load_report(path)
    if report.redacted:
        raise NetprobeError(f"{path} is redacted, so its findings match no others", "Make a baseline without --redact")
    return baseline_of(report)
