"""Forging straight into a file, in level memory, on one process or on each of several."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from trajforge.devices import process_rank
from trajforge.model import Model, Order
from trajforge.trips import Trips
from trajforge.trips.write import format_of, write_trips

if TYPE_CHECKING:
    from trajforge.roads.network import Roads


@dataclass
class _Tally:
    written: int = 0
    unsnapped: int = 0


def export(
    model: Model,
    n: int,
    out: Path,
    file_format: str | None,
    snap_to: "Roads | None",
    progress: Callable[[float], None],
    **order: Unpack[Order],
) -> str:
    """Write `n` forged trips, and say what was done. Under torchrun each process writes a file of its own."""
    start, tally = time.perf_counter(), _Tally()
    rank, processes = process_rank()
    format_of(out, file_format)
    if processes > 1:
        stem, dot, suffixes = out.name.partition(".")
        out = out.with_name(f"{stem}-{rank}-of-{processes}{dot}{suffixes}")

    def batches() -> Iterator[Trips]:
        for forged in model.stream(n, shard=(rank, processes), **order):
            tally.written += len(forged)
            progress(tally.written * processes / n)
            yield forged if snap_to is None else _snapped(forged, snap_to, tally)

    stream = batches()
    if (first := next(stream, None)) is None:
        return f"Process {rank} has no share of so few trips."
    write_trips(chain([first], stream), out, file_format)
    seconds = time.perf_counter() - start
    done = f"Wrote {tally.written:,} forged trips to {out} in {seconds:.1f} s ({model.device_name})."
    if snap_to is None:
        return done
    return f"{done} {tally.unsnapped:,} could not be put on the roads, and are as they were forged."


def _snapped(trips: Trips, roads: "Roads", tally: _Tally) -> Trips:
    from trajforge.roads.matching import snap

    trips, missed = snap(trips, roads)
    tally.unsnapped += missed
    return trips
