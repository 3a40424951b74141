"""Five visitors at once, forging and changing pages: no page may fail, and memory must stay level."""

import argparse
import itertools
import statistics
import time

from driving import Visitor, chromium, dashboard, memory_mb

PAGES = ("Heatmaps", "Sampling steps", "Diffusion", "Generate")
MOST_GROWTH = 1.1
"""Of the median memory in the last third of the run, over that in the middle third."""


def stress(minutes: float, people: int) -> list[float]:
    """The server's megabytes after each round, in which everyone forges anew and opens the next page."""
    memory = []
    with chromium() as browser, dashboard() as server:
        visitors = [Visitor(browser, server, reduced_motion="reduce").open() for _ in range(people)]
        seeds, start = itertools.count(1), time.monotonic()
        while len(memory) < 3 or time.monotonic() - start < 60 * minutes:
            # Everyone asks before anyone is answered, so that the server has them all at once.
            for visitor in visitors:
                visitor.page.get_by_label("Seed").fill(str(next(seeds)))
                visitor.page.keyboard.press("Enter")
            for number, visitor in enumerate(visitors):
                visitor.settle().go(PAGES[(len(memory) + number) % len(PAGES)]).map()
                if problems := visitor.problems():
                    raise SystemExit(f"A page failed: {problems}\n{server.log.read_text()}")
            # Visitors also come and go, and what they leave behind must be freed.
            visitors.pop(0).close()
            visitors.append(Visitor(browser, server, reduced_motion="reduce").open())
            memory.append(memory_mb(server))
            print(f"{time.monotonic() - start:5.0f} s {memory[-1]:6.0f} MB", flush=True)
    return memory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--visitors", type=int, default=5)
    options = parser.parse_args()
    rounds = stress(options.minutes, options.visitors)
    third = len(rounds) // 3
    middle, last = statistics.median(rounds[-2 * third : -third]), statistics.median(rounds[-third:])
    print(f"{len(rounds)} rounds, no page failed; from {middle:.0f} MB midway to {last:.0f} MB at the end")
    raise SystemExit(0 if last <= MOST_GROWTH * middle else "Memory is not level.")
