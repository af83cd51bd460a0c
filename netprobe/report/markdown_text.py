"""Tables, code blocks and text in GitHub's Markdown, in which no text from the cluster becomes markup."""

import re
from collections.abc import Iterable

from netprobe.report.text import printable

# GitHub drops a job's summary that is over 1 MiB.
MOST_ROWS, MOST_LETTERS = 100, 600
MARKUP = re.compile(r"[\\`*_\[\]<|~&$#!]|^[>+=-]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")
# GitHub makes a link, a mention or an emoji of these even when they are escaped, but not inside a code span.
LINKED = re.compile(
    r"""((?:[a-z]+://|www\.|[\w.+-]*@|:[a-z+][\w+-]*:)(?:[^\s`|\\]*[^\s`|\\.,;:)"”])?)""", re.IGNORECASE
)


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]], full_list: str = "report.json") -> str:
    """`full_list` says where the rows are that don't fit."""
    if not (body := list(rows)):
        return ""
    lines = [headings, ("---",) * len(headings), *(tuple(map(escaped, row)) for row in body[:MOST_ROWS])]
    rest = f"\n\nAnd {len(body) - MOST_ROWS:,} more, in `{full_list}`." if body[MOST_ROWS:] else ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + rest


def code_block(language: str, lines: Iterable[str]) -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""


def escaped(text: str) -> str:
    text = printable(text).strip()
    pieces = LINKED.split(text if len(text) <= MOST_LETTERS else f"{text[:MOST_LETTERS]}…")
    return "".join(f"`{piece}`" if odd % 2 else MARKUP.sub(r"\\\g<0>", piece) for odd, piece in enumerate(pieces))
