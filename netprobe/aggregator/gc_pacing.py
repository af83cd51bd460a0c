"""Paces Python's cycle collector. It stops every thread, and takes seconds to walk a large cluster's objects."""

import asyncio
import gc
import sys

THRESHOLDS = (20_000, 1, 2**31 - 1)
YOUNG_SECONDS = 2
TURNS_IN_A_SPELL = 150
# In memory blocks. Walking this many takes a fraction of a second.
SMALL_HEAP = 2_000_000
GROWTH = 1.2


async def collect_garbage() -> None:
    """A large heap is walked whole only once it has grown, which is when there may be something to free."""
    before = gc.get_threshold()
    gc.set_threshold(*THRESHOLDS)
    try:
        # The first spell is spent filling up.
        await _least_in_a_spell()
        usual = float("inf")
        while True:
            least = await _least_in_a_spell()
            usual = min(usual, least)
            if least < SMALL_HEAP or least > GROWTH * usual:
                gc.collect()
                usual = float("inf")
    finally:
        gc.set_threshold(*before)


async def _least_in_a_spell() -> int:
    sizes = []
    for _ in range(TURNS_IN_A_SPELL):
        await asyncio.sleep(YOUNG_SECONDS)
        # Python counts objects made less objects freed, so results that replace others would pile up unnoticed.
        gc.collect(1)
        sizes.append(sys.getallocatedblocks())
    return min(sizes)
