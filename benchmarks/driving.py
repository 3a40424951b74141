"""The tests' browser rig, for the benchmarks that drive the dashboard."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1]))

from tests.browser import MODEL, Server, Visitor, chromium

__all__ = ["MODEL", "Server", "Visitor", "chromium", "dashboard", "memory_mb"]


@contextmanager
def dashboard(*options: str | Path, model: str = MODEL) -> Iterator[Server]:
    with TemporaryDirectory() as folder, Server(Path(folder), *options, model=model) as server:
        yield server


def memory_mb(server: Server, measure: str = "VmRSS") -> float:
    """The server's resident memory now, or with VmHWM its peak. Linux only."""
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(measure)) / 1024
