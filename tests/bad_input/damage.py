"""Ways to damage what is valid. NETPROBE_FUZZ=N tries N times as many, and new ones each time."""

import copy
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

TIMES = int(os.environ.get("NETPROBE_FUZZ", "0"))
ODD = [
    None,
    True,
    0,
    -1,
    70000,
    10**30,
    1.5,
    "",
    "*",
    "/",
    "a/b",
    "0.0.0.0/33",
    "::",
    "\0",
    "\u00b2",
    [],
    [None],
    {},
    {"": {}},
]


def seeded(examples):
    return settings(
        max_examples=examples * (TIMES or 1),
        derandomize=not TIMES,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def spliced(draw, *samples):
    """One of the texts or byte strings, with a few pieces cut out, repeated or replaced."""
    content = draw(st.sampled_from(samples))
    noise = st.binary(max_size=4) if isinstance(content, bytes) else st.text(max_size=4)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 1, 2, 8, len(content)]))
        content = content[:start] + draw(noise | st.just(content[start:end] * 2)) + content[end:]
    return content


def _places(value, path=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value[:3]) if isinstance(value, list) else ()
    for key, inner in entries:
        yield (*path, key)
        yield from _places(inner, (*path, key))


@st.composite
def altered(draw, *documents):
    """One of the documents, with one value left out or made odd."""
    document = copy.deepcopy(draw(st.sampled_from(documents)))
    dice = draw(st.randoms(use_true_random=True))
    *path, last = dice.choice(list(_places(document)))
    holder = document
    for key in path:
        holder = holder[key]
    if dice.random() < 0.2:
        del holder[last]
    else:
        holder[last] = dice.choice(
            [one for one in ODD if type(one) is type(holder[last]) or dice.random() < 0.3] or ODD
        )
    return document
