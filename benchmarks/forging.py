"""Forging with the shipped city, against the bound on the Diff-Traj authors' network."""

import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from timing import TRAJFORGE, Row, run, timed

import trajforge

AUTHORS_GFLOP = 310
"""A trip of 200 points: 16.2 M parameters, 100 steps of two passes."""
BOUND = "bound on the authors' network"


def matmul_gflop_s(bfloat16: bool = False) -> float:
    import torch

    matrix = torch.randn(2048, 2048, dtype=torch.bfloat16 if bfloat16 else torch.float32)
    return max(2 * 2048**3 / timed(lambda: matrix @ matrix)[0] / 1e9 for _ in range(5))


def rows() -> Iterator[Row]:
    bare_s = min(run(sys.executable, "-c", "import typer")[0] for _ in range(3))
    yield Row(
        "--help",
        "command line",
        min(run(TRAJFORGE, "--help")[0] for _ in range(3)),
        "importing Typer",
        bare_s,
    )
    # Before torch is imported here, as a child's peak memory starts from its parent's.
    with TemporaryDirectory() as folder:
        runs = {
            n: run(TRAJFORGE, "generate", "-n", str(n), "-o", f"{folder}/trips.csv")
            for n in (1000, 10_000, 100_000)
        }
    bound_s = AUTHORS_GFLOP / matmul_gflop_s()
    for n, (seconds, peak_mb) in runs.items():
        yield Row(f"forge {n:,} trips to a CSV", "command line", seconds, BOUND, n * bound_s, peak_mb)

    seconds, model = timed(lambda: trajforge.load("porto"))
    yield Row(
        "load Porto and forge one trip",
        "Python",
        seconds + timed(lambda: model.generate(1))[0],
        BOUND,
        bound_s,
    )
    model.generate(500, seed=1)
    for n, steps in ((1000, None), (10_000, None), (10_000, 4)):
        job = f"forge {n:,} trips" + (f" in {steps} steps" if steps else "")
        yield Row(job, "Python", timed(partial(model.generate, n, steps=steps))[0], BOUND, n * bound_s)
