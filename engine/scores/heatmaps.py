"""Real against forged on a grid: shares, their difference, and which differences are more than noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from trajforge.errors import RequestError
from trajforge.scores.bins import GRID_SIZES, SUBJECTS, Binned, Measure
from trajforge.scores.divergence import jensen_shannon
from trajforge.scores.frame import Frame
from trajforge.scores.reference import Reference, scatter_of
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
    """Arrays are (rows from the south, columns from the west). Shares are of all, outside the box included."""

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

    # If both sides are alike, both tell how much one trip's part in a cell varies. A side with no trip
    # there would alone claim no variance at all.
    n, m = len(forged), reference.holdout_trips
    of_a_trip = (
        scatter_of(by_trip) * (n / counts.sum()) ** 2 + tally.scatter * (m / tally.counts.sum()) ** 2
    ) / (n + m)
    # Half a trip's worth is taken off each gap. Without it, the normal law is far too bold in cells that
    # only a trip or two of a small sample reach.
    both = (n * forged_share + m * real_share) / (n + m)
    half_trip = of_a_trip / np.maximum(both, 1e-12) * (1 / n + 1 / m) / 2
    gap = forged_share - real_share
    z = (
        np.sign(gap)
        * np.maximum(np.abs(gap) - half_trip, 0)
        / np.maximum(np.sqrt(of_a_trip * (1 / n + 1 / m)), 1e-12)
    )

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
        floor=reference.floor(measure, n),
    )
