"""report.html: one self-contained file. The verdict and the findings are readable without JavaScript."""

from __future__ import annotations

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

import jinja2
import msgspec
import networkx as nx
from markupsafe import Markup

from netprobe.model.analysis import Analysis
from netprobe.model.incident import Timeline
from netprobe.report import wording
from netprobe.report.page.content import Content, Limits
from netprobe.report.text import count, printable, some_of

MOST_BYTES = 4_500_000
MOST_LETTERS = 4000
SCRIPTS = ("elements.js", "links.js", "inspector.js", "controls.js", "live.js")
SHORTEST_AXIS_SECONDS = 600
MOST_INCIDENTS = 200


def to_page(analysis: Analysis, graph: nx.DiGraph[str], timeline: Timeline | None = None) -> bytes:
    """Render the page within MOST_BYTES. With a timeline it is the aggregator's live page, which reloads itself."""
    limits = Limits()
    while len(page := _render(analysis, Content(analysis, graph, limits), timeline)) > MOST_BYTES and limits.rows > 1:
        limits = limits.halved()
    return page


def _render(analysis: Analysis, content: Content, timeline: Timeline | None) -> bytes:
    style, script = _asset("page.css"), "\n".join(map(_asset, SCRIPTS))
    # Only this very script and style may run, whatever the text from the cluster holds.
    policy = f"default-src 'none'; base-uri 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"
    taken = analysis.snapshot.inventory.taken
    page = _template().render(
        report=analysis.report,
        content=content,
        data=Markup(msgspec.json.encode(content.data()).decode().replace("<", "\\u003c")),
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
    environment.globals.update(wording=wording, count=count, some_of=some_of, moment=_moment)
    return environment.get_template("page.html")


def _as_text(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value if len(value) <= MOST_LETTERS else f"{value[:MOST_LETTERS]}…")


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
