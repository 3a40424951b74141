"""Which bin of each grid and histogram every fix, step or trip falls in."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array

from trajforge.scores.frame import Frame, steps_of
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints, offsets_of

FINEST = 128
GRID_SIZES = (8, 16, 32, 64, FINEST)
SUBJECTS = ("points", "origins", "destinations")
HISTOGRAM_BINS = 32
FLOW_SIZE = 4


@dataclass(frozen=True)
class Measure:
    """Something counted in bins: a grid of `size` × `size` cells, or with no size a histogram."""

    subject: str
    size: int = 0

    @property
    def name(self) -> str:
        return f"{self.subject}_{self.size}" if self.size else self.subject

    @property
    def bins(self) -> int:
        """A grid's cells run by rows from the south-west, and one more takes all that lies outside."""
        if self.size:
            return self.size**2 + 1
        return {"flow": (FLOW_SIZE**2 + 1) ** 2, "departure": 24}.get(self.subject, HISTOGRAM_BINS + 1)


DIVERGENCES = {
    "js_traj": Measure("points", 16),
    "js_origin": Measure("origins", 16),
    "js_destination": Measure("destinations", 16),
    "js_distance": Measure("distance"),
    "js_fine": Measure("points", FINEST),
    "js_flow": Measure("flow"),
    "js_duration": Measure("duration"),
    "js_speed": Measure("speed"),
    "js_departure": Measure("departure"),
}
POINT_DIVERGENCES = ("js_traj", "js_origin", "js_destination", "js_fine")
MEASURES = (
    *(Measure(subject, size) for subject in SUBJECTS for size in GRID_SIZES),
    *(measure for measure in DIVERGENCES.values() if not measure.size),
)


@dataclass(frozen=True, eq=False)
class Binned:
    """Trips seen through a frame. Fixes are placed once, on the finest grid, which the others divide."""

    trips: Trips
    frame: Frame

    def visits(self, measure: Measure) -> tuple[Ints, Ints]:
        """The bin of everything that the measure counts, trip after trip, and how many each trip has."""
        trips, once = self.trips, np.ones(len(self.trips), dtype=np.int64)
        first, last = trips.offsets[:-1], trips.offsets[1:] - 1
        match measure.subject:
            case "points":
                return _coarser(measure.size)[self._cells], trips.counts
            case "origins":
                return _coarser(measure.size)[self._cells[first]], once
            case "destinations":
                return _coarser(measure.size)[self._cells[last]], once
            case "flow":
                origin, destination = _coarser(FLOW_SIZE)[self._cells[np.stack([first, last])]]
                return origin * (FLOW_SIZE**2 + 1) + destination, once
            case "departure":
                return trips.departure_hour(self.frame.timezone).astype(np.int64), once
            case "speed":
                timed, speed_m_s = steps_of(trips)
                steps = np.add.reduceat(timed, first, dtype=np.int64)
                return _equal_bins(speed_m_s, self.frame.top_speed_m_s), steps
            case subject:
                values = trips.distance_m if subject == "distance" else trips.duration_s
                return _equal_bins(values, self.frame.top(subject)), once

    def counts(self, measure: Measure) -> Floats:
        """(bins,)"""
        if measure.subject == "points":
            return np.bincount(_coarser(measure.size), self._in_cells, measure.bins).astype(np.float64)
        return np.bincount(self.visits(measure)[0], minlength=measure.bins).astype(np.float64)

    def by_trip(self, measure: Measure, slots: Ints, width: int) -> csr_array:
        """(trips, width) counts, with each bin gathered into the slot that `slots` gives it."""
        bins, each = self.visits(measure)
        shape = len(self.trips), width
        counts = csr_array((np.ones(len(bins)), slots[bins], offsets_of(each)), shape=shape)
        counts.sum_duplicates()
        return counts

    @cached_property
    def _cells(self) -> Ints:
        frame = self.frame
        x_m, y_m = frame.projection.to_xy(self.trips.lonlat).T
        width_m, height_m = frame.cell_m(FINEST)
        column, row = (x_m - frame.west_m) / width_m, (y_m - frame.south_m) / height_m
        inside = (column >= 0) & (column <= FINEST) & (row >= 0) & (row <= FINEST)
        cells = np.floor(np.minimum(row, FINEST - 1)) * FINEST + np.minimum(column, FINEST - 1)
        return np.where(inside, cells, FINEST**2).astype(np.int64)

    @cached_property
    def _in_cells(self) -> Ints:
        return np.bincount(self._cells, minlength=FINEST**2 + 1)


@cache
def _coarser(size: int) -> Ints:
    """For each bin of the finest grid, the bin of a size × size grid that holds it."""
    row, column = np.divmod(np.arange(FINEST**2), FINEST)
    return np.append(row * size // FINEST * size + column * size // FINEST, size**2)


def _equal_bins(values: Floats, top: float) -> Ints:
    bins = np.minimum(values * HISTOGRAM_BINS / top, HISTOGRAM_BINS - 1).astype(np.int64)
    return bins + (values > top)
