"""The configuration's waivers."""

from datetime import date

from netprobe.model.gate import Waiver
from netprobe.model.report import Cause
from netprobe.model.spelling import suggestion
from netprobe.parsing.fields import Fields


def read_waivers(top: Fields) -> tuple[Waiver, ...]:
    waivers: dict[str, Waiver] = {}
    for entry in top.parts("waivers"):
        key = entry.only("id", "reason", "expires").required("id").strip()
        cause, _, place = key.partition(":")
        if cause not in set(Cause):
            raise entry.wrong("id", f"must start with a cause, not {cause!r}{suggestion(cause, Cause)}")
        if not place:
            raise entry.wrong("id", f"must be one finding's whole id, as in {cause}:node/n1; see report.json")
        if key in waivers:
            raise entry.wrong("id", "repeats an earlier waiver's")
        if not (reason := " ".join(entry.required("reason").split())):
            raise entry.wrong("reason", "is missing")
        waivers[key] = Waiver(key, reason, _day(entry))
    return tuple(waivers.values())


def _day(entry: Fields) -> str:
    if "expires" not in entry:
        raise entry.wrong("expires", "is missing; give the waiver's last day, as YYYY-MM-DD")
    try:
        return date.fromisoformat(written := str(entry.values["expires"])).isoformat()
    except ValueError as error:
        raise entry.wrong("expires", f"must be a day, written YYYY-MM-DD, not {written!r}") from error
