"""Each cause is declared once, and the manual says what its declaration does."""

import re
from collections import Counter
from pathlib import Path

from netprobe.diagnose.registry import declared
from netprobe.model.report import Cause

MANUAL = Path(__file__).parents[2] / "docs" / "causes.md"


def test_each_cause_is_declared_exactly_once():
    assert Counter(definition.cause for _, definition in declared()) == Counter(Cause)


def test_no_two_causes_stand_for_the_same_part():
    parts = Counter(part for _, definition in declared() for part in definition.parts)
    assert max(parts.values()) == 1


def test_the_manuals_tables_match_the_registry():
    documented = set()
    for section in MANUAL.read_text().split("\n## ")[1:]:
        layer = section.split()[0].lower()
        rows = re.findall(r"^\| `([a-z-]+)` \| (.+?) \| (.+?) \|", section, re.MULTILINE)
        documented |= {(layer, *row) for row in rows}
    assert documented == {(layer, found.cause, found.means, found.severity) for layer, found in declared()}
