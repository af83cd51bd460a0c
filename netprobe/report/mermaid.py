"""The application's map as a Mermaid flowchart, which GitHub and GitLab draw from Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterator

from netprobe.report.application.folding import Arrow, Tile, View, frame_title
from netprobe.report.application.measures import NOTE_SIZE, fitted_tile, shortened
from netprobe.report.call_status import Status
from netprobe.routes.topology import Health

LINES = {Status.BROKEN: "==>", Status.SEEN: "-->", None: "--o"}
OTHER_LINE = "-.->"
# Each can be read on a light page and on a dark one.
LINE_COLOURS = {Status.BROKEN: "#e5484d", Status.WOULD_FAIL: "#c98a1b", Status.DENIED: "#9366dd"}
TILE_STYLES = {
    Health.BLAMED: "fill:#c9252d,stroke:#c9252d,color:#fff",
    Health.AFFECTED: "stroke:#e5484d,stroke-width:2px",
}
KEY = {
    Status.BROKEN: "A thick line is broken, at the step that it names.",
    Status.SEEN: "A solid line was seen working.",
}
# Mermaid reads Markdown, HTML and its own directives even inside quotes, so all but plain characters become entities.
UNSAFE = re.compile(r"[^A-Za-z0-9 ,./·✕◇⊘…-]")


def to_mermaid(view: View) -> list[str]:
    """Return the flowchart's lines, or none if the view has no call to draw."""
    return list(_lines(view)) if any(arrow.calls for arrow in view.arrows) else []


def key_to(view: View) -> str:
    drawn = {arrow.status for arrow in view.arrows}
    return " ".join(filter(None, (*(words for status, words in KEY.items() if status in drawn), view.caption)))


def _lines(view: View) -> Iterator[str]:
    names = {tile: f"t{number}" for number, tile in enumerate(view.tiles)}
    by_frame = defaultdict(list)
    for tile in view.tiles:
        by_frame[tile.frame].append(_node(tile, names[tile]))
    yield "flowchart LR"
    yield from (f"  {node}" for node in by_frame.pop("", ()))
    for number, (frame, nodes) in enumerate(by_frame.items()):
        yield f'  subgraph g{number}["{_text(shortened(frame_title(frame), NOTE_SIZE))}"]'
        yield from (f"    {node}" for node in nodes)
        yield "  end"
    for arrow in view.arrows:
        yield f"  {names[arrow.start]} {LINES.get(arrow.status, OTHER_LINE)}{_label(arrow)} {names[arrow.end]}"
    for status, colour in LINE_COLOURS.items():
        if numbers := [str(number) for number, arrow in enumerate(view.arrows) if arrow.status is status]:
            yield f"  linkStyle {','.join(numbers)} stroke:{colour}"
    yield from (
        f"  style {names[tile]} {TILE_STYLES[tile.health]}" for tile in view.tiles if tile.health in TILE_STYLES
    )


def _node(tile: Tile, name: str) -> str:
    title, note, _ = fitted_tile(tile.title, tile.note)
    text = "<br>".join(map(_text, filter(None, (title, note))))
    return f'{name}[["{text}"]]' if tile.is_fold else f'{name}("{text}")'


def _label(arrow: Arrow) -> str:
    # Mermaid has one kind of dotted line, so the label says which status it stands for.
    words = () if arrow.status in LINES else (str(arrow.status),)
    text = "<br>".join(_text(line.removeprefix("?").strip()) for line in (*arrow.label, *words) if line != "?")
    return f'|"{text}"|' if text else ""


def _text(text: str) -> str:
    return UNSAFE.sub(lambda match: f"#{ord(match[0])};", text)
