"""The pages of the manual, and what stands in their fences."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {
    str(file.relative_to(ROOT)): file.read_text() for file in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def commands(page):
    """Each line of shell, less its comment."""
    return [line.partition(" # ")[0].strip() for block in blocks(page, "sh") for line in block.splitlines()]
