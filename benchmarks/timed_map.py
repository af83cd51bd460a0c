"""Runs netprobe, and then prints its CPU seconds, those of them that went to listing the cluster, and its peak MiB."""

import atexit
import os
import sys
import time

from benchmarks.processes import resident_mib
from netprobe.cli import main
from netprobe.kube.inventory.reader import InventoryReader
from netprobe.model.inventory import Inventory

listings: list[float] = []
read = InventoryReader.read


async def timed_read(reader: InventoryReader, in_haste: bool = False) -> Inventory:
    began = time.process_time()
    inventory = await read(reader, in_haste)
    listings.append(time.process_time() - began)
    return inventory


if __name__ == "__main__":
    InventoryReader.read = timed_read  # type: ignore[method-assign, assignment]
    atexit.register(lambda: print(time.process_time(), sum(listings), resident_mib(os.getpid()), file=sys.stderr))
    main()
