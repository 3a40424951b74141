"""Times every feature, each beside a baseline from the same run, and prints one table.

python benchmarks/run.py [GROUP ...]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from timing import Row

GROUPS = ("forging", "files", "scores", "roads", "protect", "browser")


def measured(group: str) -> list[Row]:
    return list(import_module(group).rows())


def figure(value: float | None) -> str:
    return (
        ""
        if value is None
        else f"{value:,.0f}"
        if value >= 100
        else f"{value:.2g}"
        if value < 1
        else f"{value:.1f}"
    )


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
