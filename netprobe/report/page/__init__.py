"""report.html: one self-contained file. The verdict and the findings are readable without JavaScript."""

from __future__ import annotations

import base64
import hashlib
import re
from datetime import UTC, datetime
from functools import cache, partial
from importlib.resources import files
from itertools import islice

import jinja2
import msgspec
from markupsafe import Markup

from netprobe.model.incident import Timeline
from netprobe.report import call_changes, wording
from netprobe.report.application.placing import Drawing
from netprobe.report.call_status import SIGNS
from netprobe.report.maps import Maps
from netprobe.report.page.application import STATUS_CLASSES, ApplicationData, drawings_of
from netprobe.report.page.limits import Limits
from netprobe.report.page.network import NetworkData
from netprobe.report.page.search_terms import SearchTerms
from netprobe.report.text import count, printable, some_of

MOST_BYTES = 4_500_000
MOST_LETTERS = 4000
SCRIPTS = (
    "elements",
    "state",
    "application",
    "neighbours",
    "network",
    "inspector",
    "search",
    "keyboard",
    "controls",
    "live",
)
CODE_SPAN = re.compile("`([^`]+)`")
SHORTEST_AXIS_SECONDS = 600
MOST_INCIDENTS = 200


def to_page(maps: Maps, timeline: Timeline | None = None) -> bytes:
    """Render the page within MOST_BYTES. With a timeline it is the aggregator's live page, which reloads itself."""
    render = partial(_render, maps, drawings_of(maps), SearchTerms(maps.analysis.snapshot), timeline)
    limits = Limits()
    while len(page := render(limits)) > MOST_BYTES and limits.rows > 1:
        limits = limits.halved()
    return page


def _render(
    maps: Maps, drawings: dict[str, Drawing], terms: SearchTerms, timeline: Timeline | None, limits: Limits
) -> bytes:
    analysis = maps.analysis
    findings = analysis.report.findings[: limits.findings]
    numbers = {finding.id: number for number, finding in enumerate(findings)}
    network = NetworkData(maps, numbers, terms, limits)
    drawings = dict(islice(drawings.items(), limits.drawings))
    data = {
        "application": ApplicationData(maps, numbers, terms, limits).data(drawings),
        "network": network.data(),
        "firstMap": "network" if maps.leads_with_the_network else "application",
        "findingMaps": ["network" if maps.is_in_the_network(finding) else "application" for finding in findings],
        "statuses": {name: [SIGNS[status], status] for name, status in STATUS_CLASSES.items()},
    }
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    # Only this very script and style may run, whatever the text from the cluster holds.
    policy = f"default-src 'none'; base-uri 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"
    taken = analysis.snapshot.inventory.taken
    page = _template().render(
        report=analysis.report,
        findings=findings,
        network=network,
        has_maps=bool(network.layout.boxes or maps.application.boxes),
        namespaces=sorted(filter(None, drawings)),
        data=Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c")),
        style=Markup(style),
        script=Markup(script),
        policy=policy + ("; connect-src 'self'" if timeline else ""),
        taken=_moment(taken),
        incidents=_incident_rows(timeline, taken) if timeline else None,
    )
    return page.encode()


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, call_changes=call_changes, count=count, some_of=some_of, moment=_moment)
    environment.filters["prose"] = _as_prose
    return environment.get_template("page.html")


def _as_text(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value if len(value) <= MOST_LETTERS else f"{value[:MOST_LETTERS]}…")


def _as_prose(text: str) -> Markup:
    """Show what a sentence has in backticks as code."""
    pieces = enumerate(CODE_SPAN.split(str(_as_text(text))))
    return Markup().join(Markup("<code>{}</code>").format(piece) if odd % 2 else piece for odd, piece in pieces)


@cache
def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _incident_rows(timeline: Timeline, now: float) -> list[dict[str, object]]:
    """Lay the aggregator's incidents on one time axis. `start` and `length` are in percent of it."""
    incidents = timeline.incidents[:MOST_INCIDENTS]
    span = max([SHORTEST_AXIS_SECONDS, *(now - incident.opened for incident in incidents)])
    found = []
    for incident in incidents:
        seconds = max((incident.closed or now) - incident.opened, 0)
        length = max(100 * seconds / span, 0.8)
        start = min(100 - 100 * (now - incident.opened) / span, 100 - length)
        bar = {"start": round(start, 2), "length": round(length, 2)}
        found.append({"incident": incident, "lasted": _duration(seconds), **bar})
    return found


def _moment(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC") if seconds else ""
    except (OverflowError, OSError, ValueError):
        return ""


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
