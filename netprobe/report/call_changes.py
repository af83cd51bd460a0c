"""The calls and the allowed pairs that have changed, for a terminal and in Markdown."""

from collections.abc import Iterator
from typing import NamedTuple

from netprobe.model import refs
from netprobe.model.call_changes import CallChange, CallChanges, Comparison, Fate, PairChange, PairChanges
from netprobe.report.markdown_text import escaped, table
from netprobe.report.text import count, port_ranges, some_of

MOST_LINES, MOST_NAMES = 20, 8


class Section(NamedTuple):
    label: str
    style: str
    rows: list[str]


def sections(comparison: Comparison, full_list: str) -> list[Section]:
    """`full_list` says where the rows are that don't fit."""
    calls = comparison.calls or CallChanges()
    found = [
        Section(f"CALL {heading.upper()}", style, [_call_line(change) for change in changes])
        for heading, style, changes in _headings(calls)
    ]
    found.append(Section("CAN'T TELL", "bold yellow", _unjudged_lines(calls)))
    for heading, entries in _pair_headings(comparison.pairs):
        rows = [f"{_names(entry, 'from')} -> {_names(entry, 'to')}: {_ports(entry)}" for entry in entries]
        found.append(Section(f"PAIR {heading.upper()}", "bold yellow", rows))
    return [section._replace(rows=some_lines(section.rows, full_list)) for section in found]


def some_lines(rows: list[str], full_list: str) -> list[str]:
    rest = len(rows) - MOST_LINES
    return rows[:MOST_LINES] + [f"and {rest:,} more, in {full_list}"] * (rest > 0)


def markdown_blocks(comparison: Comparison, full_list: str) -> Iterator[str]:
    calls = comparison.calls or CallChanges()
    listed = [*_headings(calls), ("can't tell", "", calls.untested)]
    yield table(
        ("Call", "From", "Dials", "Was", "Now", "Why"),
        (
            (heading, _name(change["from"]), _dials(change), change["was"], change["now"], _why(change))
            for heading, _, changes in listed
            for change in changes
        ),
        full_list,
    )
    yield table(
        ("Pair", "From", "To", "Ports"),
        (
            (heading, _names(entry, "from"), _names(entry, "to"), _ports(entry))
            for heading, entries in _pair_headings(comparison.pairs)
            for entry in entries
        ),
        full_list,
    )
    yield escaped(summary(comparison))


def summary(comparison: Comparison) -> str:
    """Count the changes, and say what couldn't be compared."""
    calls, pairs = comparison.calls, comparison.pairs
    if calls is None:
        of_calls = "Calls weren't compared, since a report is from a release that didn't list them."
    else:
        counts = [f"{len(changes):,} {heading}" for heading, _, changes in _headings(calls) if changes]
        counts += [f"{len(calls.untested):,} no longer judged"] * bool(calls.untested)
        of_calls = f"Known calls: {', '.join(counts)}." if counts else "No known call has changed."
    if pairs is None:
        return f"{of_calls} What the policies allow wasn't compared: that takes two snapshots with workloads in common."
    if not pairs.opened and not pairs.closed:
        return f"{of_calls} The policies allow what they did."
    ways = [way for way, entries in (("more", pairs.opened), ("less", pairs.closed)) if entries]
    is_certain = any(entry["certain"] for entry in (*pairs.opened, *pairs.closed))
    what = f"{ways[0]} than they did" if len(ways) == 1 else "other pairs or ports than they did"
    rest = f" `netprobe diff` lists {pairs.left_out:,} more changes." if pairs.left_out else ""
    return f"{of_calls} The policies {'allow' if is_certain else 'may allow'} {what}.{rest}"


def _headings(calls: CallChanges) -> list[tuple[str, str, tuple[CallChange, ...]]]:
    return [
        ("broke", "bold red", calls.broke),
        ("healed", "bold green", calls.healed),
        ("closed", "bold yellow", calls.closed),
        ("opened", "bold yellow", calls.opened),
        ("added", "bold", calls.added),
        ("gone", "bold", calls.gone),
    ]


def _pair_headings(pairs: PairChanges | None) -> list[tuple[str, tuple[PairChange, ...]]]:
    return [("opened", pairs.opened), ("closed", pairs.closed)] if pairs else []


def _unjudged_lines(calls: CallChanges) -> list[str]:
    """A rollout leaves many working calls unjudged for a moment, so those that come with no reason share a line."""
    plain = [change for change in calls.untested if change["was"] is Fate.OPEN and not change["why"]]
    lines = [_call_line(change) for change in calls.untested if change["was"] is not Fate.OPEN or change["why"]]
    if plain:
        servers = sorted({_name(change["to"]) or change["dials"] for change in plain})
        lines.append(f"{count(len(plain), 'call')} to {some_of(servers)} (was open, now unknown)")
    return lines


def _call_line(change: CallChange) -> str:
    line = f"{_name(change['from'])} -> {_dials(change)} (was {change['was']}, now {change['now']})"
    return f"{line}: {why}" if (why := _why(change)) else line


def _dials(change: CallChange) -> str:
    return change["dials"] + ("" if change["protocol"] == "TCP" else f"/{change['protocol']}")


def _why(change: CallChange) -> str:
    return ", ".join(change["findings"]) or change["why"]


def _name(ref: str) -> str:
    return refs.short(ref) if refs.kind(ref) in ("workload", "service", "cidr") else ref


def _names(entry: PairChange, side: str) -> str:
    names = entry["from"] if side == "from" else entry["to"]
    # A list may have been cut short, so its length says nothing of how many there are.
    return ", ".join(map(_name, names[:MOST_NAMES])) + (" and more" if names[MOST_NAMES:] else "")


def _ports(entry: PairChange) -> str:
    is_long = entry["from"][MOST_NAMES:] or entry["to"][MOST_NAMES:]
    notes = [count(entry["pairs"], "pair")] if is_long else []
    notes += [] if entry["certain"] else ["perhaps: the answer is or was unknown"]
    return port_ranges(entry["ports"]) + (f" ({'; '.join(notes)})" if notes else "")
