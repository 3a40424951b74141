"""A few waypoints a trip. Times alone say which fixes make each; one bad fix does not move it far."""

from dataclasses import dataclass

import numpy as np

from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in

MOST_WAYPOINTS = 64
BALANCE_M_PER_S = 1.0
"""Sets where noise, which grows with the waypoints, meets cut corners, which shrink. Chosen on Porto."""


def waypoint_counts(trips: Trips, epsilon_per_m: Floats, balance_m_per_s: float = BALANCE_M_PER_S) -> Ints:
    """The waypoint rule, from each trip's times and its share of the budget."""
    wanted = np.round(np.sqrt(balance_m_per_s * trips.duration_s * epsilon_per_m))
    return np.maximum(np.minimum(wanted, np.minimum(trips.counts - 2, MOST_WAYPOINTS)), 2).astype(np.int64)


def middle_means(values: Floats, starts: Ints, sizes: Ints) -> Floats:
    """On each axis, the mean of each run of `values` without its lowest and highest quarter.

    Of three or four values that is the median. If no value moves by more than d, neither does the result.
    """
    run, place = np.repeat(np.arange(len(sizes)), sizes), places_in(sizes)
    cut = np.where(sizes < 3, 0, np.maximum(sizes // 4, 1))
    kept = (place >= cut[run]) & (place < (sizes - cut)[run])
    sums = [np.bincount(run, axis[np.lexsort((axis, run))] * kept) for axis in values[starts[run] + place].T]
    means: Floats = np.stack(sums, axis=1) / (sizes - 2 * cut)[:, None]
    return means


@dataclass(frozen=True)
class Windows:
    """Runs of successive fixes, spread evenly over each trip. Each gives one waypoint."""

    counts: Ints
    """(trips,) windows in each trip."""
    starts: Ints
    """(windows,) the first fix of each."""
    sizes: Ints
    """(windows,) fixes in each."""

    @classmethod
    def over(cls, trips: Trips, counts: Ints) -> "Windows":
        # It takes three fixes to outvote a bad one. Windows that overlap to get them cost no more budget.
        sizes = np.where(trips.counts < 3, 1, np.maximum(-(-trips.counts // counts), 3))
        stride = np.repeat((trips.counts - sizes) / (counts - 1), counts)
        starts = np.repeat(trips.offsets[:-1], counts) + np.round(stride * places_in(counts)).astype(np.int64)
        return cls(counts, starts, np.repeat(sizes, counts))

    @property
    def offsets(self) -> Ints:
        return offsets_of(self.counts)

    @property
    def trip(self) -> Ints:
        """(windows,) the trip of each."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def middles(self) -> Floats:
        """(windows,) the middle of each, as a fix's number, which may end in a half."""
        return self.starts + (self.sizes - 1) / 2

    def waypoints(self, xy_m: Floats) -> Floats:
        return middle_means(xy_m, self.starts, self.sizes)
