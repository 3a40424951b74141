"""Real against forged on a grid: shares, their difference, and which differences are more than noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc, ndtr, ndtri

from trajforge.errors import RequestError
from trajforge.scores.bins import GRID_SIZES, SUBJECTS, Binned, Measure
from trajforge.scores.divergence import jensen_shannon
from trajforge.scores.frame import Frame
from trajforge.scores.reference import Reference, Tally, scatter_of
from trajforge.scores.scorecard import ratio_of
from trajforge.trips import Trips
from trajforge.trips.arrays import Bools, Floats

FALSE_DISCOVERIES = 0.05
"""Of the cells marked as differing, the share that may be expected to be chance."""


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    lon: float
    lat: float
    real: float
    forged: float
    z: float


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Arrays are (rows from the south, columns from the west). Shares are of all, in the box or not."""

    frame: Frame
    real: Floats
    forged: Floats
    z: Floats
    """The difference in standard errors, with whole trips as the unit of sampling."""
    pooled: Bools
    """Cells that too few real people touch for a summary to keep. They are 0 on both sides."""
    real_outside: float
    forged_outside: float
    real_pooled: float
    forged_pooled: float
    divergence: float
    floor: float | None

    @property
    def size(self) -> int:
        return len(self.real)

    @property
    def difference(self) -> Floats:
        """Forged less real."""
        return self.forged - self.real

    @property
    def top(self) -> float:
        """The highest share on either side, for the one colour scale that both use."""
        return float(max(self.real.max(), self.forged.max()))

    @property
    def ratio(self) -> float | None:
        return None if self.floor is None else ratio_of(self.divergence, self.floor)

    @cached_property
    def differs(self) -> Bools:
        """Cells that differ by more than sampling noise.

        One cell in twenty would pass a plain 5% test by chance, so this is Benjamini and Hochberg's.
        """
        p_values = 2 * ndtr(-np.abs(self.z))
        ranked = np.sort(p_values[self.real + self.forged > 0])
        passing = ranked[ranked * len(ranked) <= FALSE_DISCOVERIES * np.arange(1, len(ranked) + 1)]
        differs: Bools = p_values <= passing.max(initial=-1)
        return differs

    @cached_property
    def corners(self) -> Floats:
        """(size + 1, size + 1, 2) degrees. Cell (r, c) runs from corner (r, c) to corner (r + 1, c + 1)."""
        frame, edges = self.frame, self.size + 1
        axes_m = (
            np.linspace(frame.west_m, frame.east_m, edges),
            np.linspace(frame.south_m, frame.north_m, edges),
        )
        return frame.projection.to_lonlat(np.stack(np.meshgrid(*axes_m), axis=-1))

    def worst(self, n: int = 5) -> list[Cell]:
        """Of the cells that differ, those with the widest gap in share; none if all is noise."""
        rows, columns = np.nonzero(self.differs)
        widest = np.argsort(-np.abs(self.difference[rows, columns]))[:n]
        return [self._cell(int(rows[i]), int(columns[i])) for i in widest]

    def _cell(self, row: int, column: int) -> Cell:
        frame = self.frame
        centre_m = np.array([column + 0.5, row + 0.5]) * frame.cell_m(self.size) + (
            frame.west_m,
            frame.south_m,
        )
        lon, lat = frame.projection.to_lonlat(centre_m).tolist()
        return Cell(row, column, lon, lat, *(float(a[row, column]) for a in (self.real, self.forged, self.z)))


def heatmap(forged: Trips, reference: Reference, subject: str = "points", size: int = 16) -> Heatmap:
    """Compare `points`, `origins` or `destinations` on a size × size grid."""
    if subject not in SUBJECTS or size not in GRID_SIZES:
        raise RequestError(f"A heatmap is of one of {SUBJECTS}, at one of the sizes {GRID_SIZES}.")
    measure = Measure(subject, size)
    tally = reference.tallies[measure]
    by_trip = Binned(forged, reference.frame).by_trip(measure, tally.slots, len(tally.counts))
    counts = by_trip.sum(axis=0)
    real_share, forged_share = tally.counts / tally.counts.sum(), counts / counts.sum()
    z = _z_scores(tally, reference.holdout_trips, by_trip)

    slots = tally.slots[:-1].reshape(size, size)
    pooled, outside = slots == len(tally.kept), tally.slots[-1]
    return Heatmap(
        frame=reference.frame,
        real=np.where(pooled, 0, real_share[slots]),
        forged=np.where(pooled, 0, forged_share[slots]),
        z=np.where(pooled, 0, z[slots]),
        pooled=pooled,
        real_outside=float(real_share[outside]),
        forged_outside=float(forged_share[outside]),
        real_pooled=float(real_share[-1]),
        forged_pooled=float(forged_share[-1]),
        divergence=float(jensen_shannon(counts, tally.counts)),
        floor=reference.floor(measure, len(forged)),
    )


def _z_scores(real: Tally, real_trips: int, by_trip: csr_array) -> Floats:
    """For each slot, a two-sided test that the forged share is the real one, as a signed normal score.

    Shares are turned into visits by whole trips, each as large as visits to that slot are on both sides
    together. If the sides are alike, visits fall to them as in a binomial draw, which holds too in cells
    that only a trip or two reach, where the normal law would cry wolf.
    """
    trips = np.array([[by_trip.shape[0]], [real_trips]])
    counts, scatter = (
        np.stack([by_trip.sum(axis=0), real.counts]),
        np.stack([scatter_of(by_trip), real.scatter]),
    )
    trip_size = counts.sum(axis=1, keepdims=True) / trips
    amounts = counts / trip_size
    # Where trips hardly vary, as when all start in one cell, the size of a visit must not fall to nothing.
    visit = (scatter / trip_size**2).sum(axis=0) / np.maximum(amounts.sum(axis=0), 1e-12)
    ours, theirs = amounts / np.maximum(visit, 0.1 / trip_size.max())
    chance = trips[0, 0] / trips.sum()
    more = ours * (1 - chance) > theirs * chance
    high, low = np.where(more, ours, theirs), np.where(more, theirs, ours)
    tail = betainc(np.maximum(high, 1e-12), low + 1, np.where(more, chance, 1 - chance))
    z: Floats = np.where(more, -1, 1) * ndtri(np.clip(tail, 1e-300, 0.5))
    return z
