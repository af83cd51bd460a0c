"""Paces Python's cycle collector. It stops every thread, and takes seconds to walk a large cluster's objects."""

import asyncio
import gc
import sys

THRESHOLDS = (20_000, 1, 2**31 - 1)
YOUNG_SECONDS = 2
SAMPLES_PER_PERIOD = 150
# In memory blocks. Walking this many takes a fraction of a second.
SMALL_HEAP = 2_000_000
GROWTH = 1.2


async def collect_garbage() -> None:
    """Run full collections, but on a large heap only once it has grown, when there may be something to free."""
    before = gc.get_threshold()
    gc.set_threshold(*THRESHOLDS)
    try:
        # Skip the first period, while the heap is still filling up.
        await _smallest_heap_in_period()
        usual = float("inf")
        while True:
            least = await _smallest_heap_in_period()
            usual = min(usual, least)
            if least < SMALL_HEAP or least > GROWTH * usual:
                gc.collect()
                usual = float("inf")
    finally:
        gc.set_threshold(*before)


async def _smallest_heap_in_period() -> int:
    sizes = []
    for _ in range(SAMPLES_PER_PERIOD):
        await asyncio.sleep(YOUNG_SECONDS)
        # Python counts objects made less objects freed, so results that replace others would pile up unnoticed.
        gc.collect(1)
        sizes.append(sys.getallocatedblocks())
    return min(sizes)
