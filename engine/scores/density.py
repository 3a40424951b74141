"""Trips drawn into street-sized cells: the city's streets, with no trip and no tile server."""

from dataclasses import dataclass

import numpy as np

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Floats, Ints, places_in
from trajforge.trips.crowd import CROWD

FINEST_CELL_M = 8.0
COARSEST_CELL_M = 128.0
MOST_CELLS = 400_000
MOST_DOTS = 10_000_000
MOST_DOTS_LIVE = 3_000_000
"""Lines are drawn as dots, and past so many, only a random part of the trips is."""
LEAST_KEPT = 0.7
"""Cells grow until the crowd rule keeps this share of all visits, so that few trips still draw a city."""
# Fixes further apart in time have turned corners unseen, and a line between them crosses the blocks.
JOINED_WITHIN_S = 30
JOINED_WITHIN_M = 1500
_SPAN = 2**21
"""Cells a side that keys tell apart, which leaves 21 bits for a trip or a person."""


@dataclass(frozen=True, eq=False)
class Density:
    """A sparse raster: how many trips pass through each square cell."""

    projection: Projection
    cell_m: float
    cells: Ints
    """(cells, 2) column and row. Cell (0, 0) has its south-west corner at the projection's centre."""
    trips: Ints
    """(cells,)"""
    drawn_from: int
    """How many trips were drawn, which turns the counts into shares."""

    @classmethod
    def of(cls, trips: Trips, projection: Projection, cell_m: float) -> "Density":
        """Every cell that the trips touch: for forged trips, drawn as the summary draws the real ones."""
        trips = _affordable(trips, cell_m, MOST_DOTS_LIVE)
        cells, counts = np.unique(_visits(trips, projection, cell_m) // _SPAN, return_counts=True)
        return cls(projection, cell_m, _columns_and_rows(cells), counts, len(trips))

    @classmethod
    def of_crowds(cls, trips: Trips, projection: Projection, cell_m: float | None = None) -> "Density":
        """Only cells that a crowd touches: of the size given, or as fine as the number of trips allows."""
        trips = _affordable(trips, FINEST_CELL_M, MOST_DOTS)
        people = np.unique(trips.owners, return_inverse=True)[1]
        fixed, cell_m = cell_m is not None, cell_m or FINEST_CELL_M
        while True:
            cells, trip = np.divmod(_visits(trips, projection, cell_m), _SPAN)
            kept, counts, share = _crowds(cells, people[trip])
            if fixed or (len(kept) <= MOST_CELLS and (share >= LEAST_KEPT or cell_m >= COARSEST_CELL_M)):
                return cls(projection, cell_m, _columns_and_rows(kept), counts, len(trips))
            cell_m = round(cell_m * 1.5)

    @property
    def lonlat(self) -> Floats:
        """(cells, 2) the cells' centres."""
        return self.projection.to_lonlat((self.cells + 0.5) * self.cell_m)


def _strokes(trips: Trips, cell_m: float) -> Ints:
    """For each fix, the dots that draw the way to it from the fix before."""
    joined = (np.diff(trips.time_s, prepend=0) <= JOINED_WITHIN_S) & (trips.step_m <= JOINED_WITHIN_M)
    return np.where(joined, trips.step_m // (0.7 * cell_m) + 1, 1).astype(np.int64)


def _affordable(trips: Trips, cell_m: float, most_dots: int) -> Trips:
    trips = trips.sample(_SPAN // 4)
    return trips.sample(max(1, len(trips) * most_dots // max(1, int(_strokes(trips, cell_m).sum()))))


def _visits(trips: Trips, projection: Projection, cell_m: float) -> Ints:
    """cell × _SPAN + trip, once for each cell that a trip passes through."""
    strokes = _strokes(trips, cell_m)
    back = places_in(strokes) / np.repeat(strokes, strokes)
    keys = np.zeros(len(back), dtype=np.int64)
    for at in projection.to_xy(trips.lonlat).T / cell_m + _SPAN // 2:
        dots = np.repeat(at, strokes) - back * np.repeat(np.diff(at, prepend=0), strokes)
        keys = (keys + dots.clip(0, _SPAN - 1).astype(np.int64)) * _SPAN
    keys += np.repeat(trips.trip_of_fix, strokes)
    keys.sort()
    return keys[np.diff(keys, prepend=-1) > 0]


def _crowds(cells: Ints, people: Ints) -> tuple[Ints, Ints, float]:
    """The cells with a crowd, their counts, and the share of visits that fall in them.

    Nobody counts for more in a cell than its third most frequent visitor, so that a daily commute does
    not glow along a quiet street up to the commuter's door.
    """
    pairs, visits = np.unique(cells * _SPAN + people, return_counts=True)
    ranked = np.sort(pairs // _SPAN * _SPAN + (_SPAN - 1 - visits))
    cell, visits = ranked // _SPAN, _SPAN - 1 - ranked % _SPAN
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    visitors = np.diff(starts, append=len(cell))
    crowded = visitors >= CROWD
    cap = np.zeros(len(starts), dtype=np.int64)
    cap[crowded] = visits[starts[crowded] + CROWD - 1]
    counts = np.add.reduceat(np.minimum(visits, np.repeat(cap, visitors)), starts)
    return cell[starts[crowded]], counts[crowded], float(visitors[crowded].sum() / len(cell))


def _columns_and_rows(keys: Ints) -> Ints:
    cells: Ints = np.stack(np.divmod(keys, _SPAN), axis=1) - _SPAN // 2
    return cells
