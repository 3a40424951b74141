"""What every benchmark shares: the data's place, a stopwatch and a row of the table."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

DATA = Path(os.environ.get("TRAJFORGE_DATA", Path(__file__).parents[2] / "shared" / "data"))
TRAJFORGE = Path(sys.executable).with_name("trajforge")

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    job: str
    interface: str
    """Python, command line or browser."""
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    peak_mb: float | None = None


def timed(job: Callable[[], T]) -> tuple[float, T]:
    """Wall seconds, and what the job returned."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def run(*command: str | Path) -> tuple[float, float]:
    """Wall seconds and peak megabytes of a process, which must succeed."""
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=silence), 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
