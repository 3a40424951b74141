"""Trips as lines with a direction of travel, marked at every fix and at even distances between."""

from dataclasses import dataclass

import numpy as np

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints, places_in

JITTER_M = 12.0
"""A standing receiver wanders about this far between fixes, which says nothing of the street's direction."""


@dataclass(frozen=True)
class Marks:
    """Points along trips, in order. The trips' fixes are among them, in their own order."""

    xy_m: Floats
    heading: Floats
    """(marks, 2) unit vectors."""
    along_m: Floats
    """Rises through all trips, end to end."""
    time_s: Floats
    trip: Ints
    is_fix: Bools

    def poses(self, radius_m: float) -> Floats:
        """(marks, 4): position and heading in one space, where a turn of 45° is as far as `radius_m`."""
        return np.hstack([self.xy_m, self.heading * (1.3 * radius_m)])


def mark(trips: Trips, projection: Projection, spacing_m: float) -> Marks:
    xy_m = projection.to_xy(trips.lonlat)
    first, last = trips.offsets[:-1], trips.offsets[1:] - 1
    moving = trips.step_m >= min(JITTER_M, trips.step_m.mean() / 4)
    moving[first] = True
    step_m = np.where(moving, trips.step_m, 1e-3)
    step_m[first] = 1.0
    along_m = np.cumsum(step_m)

    # Each fix, and before it the marks on the step that leads to it.
    pieces = np.ceil(step_m / spacing_m).astype(np.int64)
    fix = np.repeat(np.arange(len(step_m)), pieces)
    short_by = 1 - (places_in(pieces) + 1) / pieces[fix]
    at_m = along_m[fix] - short_by * step_m[fix]
    trip = trips.trip_of_fix[fix]

    def position(at_m: Floats) -> Floats:
        within = np.clip(at_m, along_m[first][trip], along_m[last][trip])
        return np.stack([np.interp(within, along_m, axis) for axis in xy_m.T], axis=1)

    heading = position(at_m + spacing_m * 0.7) - position(at_m - spacing_m * 0.7)
    heading /= np.maximum(np.linalg.norm(heading, axis=1, keepdims=True), 1e-6)
    time_s = np.interp(at_m, along_m, trips.time_s)
    return Marks(position(at_m), heading, at_m, time_s, trip, short_by == 0)
