"""How long the commands that need no cluster take, beside a Python that does nothing."""

import os
import statistics
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

RUNS = 7


def main() -> None:
    print(f"| Command | Median of {RUNS} | Target |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        # An installed package has its bytecode. The first run, which isn't counted, makes it.
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        commands = {
            "python -c pass": (["-c", "pass"], ""),
            "netprobe --help": (["-m", "netprobe", "--help"], "0.3 s"),
            "netprobe demo": (["-m", "netprobe", "demo", "--out", f"{folder}/report"], "5 s"),
        }
        for name, (words, target) in commands.items():
            times = []
            for _ in range(RUNS + 1):
                began = time.monotonic()
                subprocess.run([sys.executable, *words], env=settings, check=True, capture_output=True)
                times.append(time.monotonic() - began)
            print(f"| `{name}` | {statistics.median(times[1:]):.2f} s | {target} |", flush=True)


if __name__ == "__main__":
    main()
