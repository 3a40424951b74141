"""Times every feature, each beside a baseline from the same run, and prints one table.

python benchmarks/run.py [GROUP ...]
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from multiprocessing import get_context

from timing import Row

GROUPS = ("forging", "files", "scores", "roads", "protect", "browser", "analyst")


def measured(group: str) -> list[Row]:
    """A row from Python gets the peak memory of its group's process up to then, baselines included."""

    def peak_mb() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    rows = import_module(group).rows()
    return [replace(row, peak_mb=peak_mb()) if row.interface == "Python" else row for row in rows]


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return format(value, ",.0f" if value >= 100 else ".1f" if value >= 1 else ".2g")


def main() -> None:
    print("| Job | Through | Seconds | Peak MB | Baseline | Its seconds |\n|---|---|---|---|---|---|")
    # A process a group, so that none inherits another's memory or warm caches.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for rows in pool.map(measured, sys.argv[1:] or GROUPS):
            for row in rows:
                cells = figure(row.seconds), figure(row.peak_mb), row.baseline, figure(row.baseline_seconds)
                print(f"| {row.job} | {row.interface} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
