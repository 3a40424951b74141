"""Working through many trips in bounded memory, and cutting them into pieces."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trajforge.trips.arrays import Bools, offsets_of
from trajforge.trips.core import Trips

FIXES = 200_000


def blocks_of(trips: Trips, fixes: int = FIXES) -> Iterator[Trips]:
    """Views of successive whole trips, about `fixes` fixes at a time."""
    edges = np.searchsorted(trips.offsets, np.arange(0, len(trips.time_s), fixes))
    for start, end in pairwise(np.union1d(edges, [len(trips)])):
        span = slice(trips.offsets[start], trips.offsets[end])
        yield replace(
            trips,
            lonlat=trips.lonlat[span],
            time_s=trips.time_s[span],
            offsets=trips.offsets[start : end + 1] - span.start,
            ids=trips.ids[start:end],
            people=None if trips.people is None else trips.people[start:end],
        )


def with_fixes(trips: Trips, kept: Bools) -> Trips:
    """Only the fixes `kept`, and only the trips that still have one."""
    if kept.all():
        return trips
    counts = np.add.reduceat(kept, trips.offsets[:-1], dtype=np.int64)
    left = counts > 0
    return replace(
        trips,
        lonlat=trips.lonlat.compress(kept, axis=0),
        time_s=trips.time_s[kept],
        offsets=offsets_of(counts[left]),
        ids=trips.ids[left],
        people=None if trips.people is None else trips.people[left],
    )


def cut_at(trips: Trips, starts: Bools) -> Trips:
    """A new trip from each fix in `starts`. Pieces keep their trip's id and person."""
    starts = starts.copy()
    starts[trips.offsets[:-1]] = True
    firsts = np.flatnonzero(starts)
    parent = np.searchsorted(trips.offsets, firsts, "right") - 1
    return replace(
        trips,
        offsets=np.append(firsts, len(starts)),
        ids=trips.ids[parent],
        people=None if trips.people is None else trips.people[parent],
    )


def distinct_ids(ids: NDArray[np.generic]) -> NDArray[np.generic]:
    """The second trip with id 7 becomes `7#2`, so that no file joins the two again."""
    names = pd.Series(ids)
    while not names.is_unique:
        turn = names.groupby(names, sort=False).cumcount() + 1
        names = names.astype(str)
        names[turn > 1] += "#" + turn[turn > 1].astype(str)
    return ids if names.dtype == ids.dtype and ids.dtype != object else names.to_numpy(dtype=object)
