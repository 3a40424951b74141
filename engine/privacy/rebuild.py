"""A whole trip from its noised waypoints. Only times and noised values come in, so it spends no budget."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from trajforge.nets.bilstm import Rebuilder
from trajforge.privacy.waypoints import Windows
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in

Points = NDArray[np.complex128]
"""Metres east + i × metres north, so that turning and scaling are one multiplication."""

WAYPOINTS_A_BATCH = 8192


def as_points(xy_m: Floats) -> Points:
    return xy_m[..., 0] + 1j * xy_m[..., 1]


def as_xy(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


@dataclass(frozen=True)
class Timeline:
    """When fixes, waypoints and knots fall, on one clock that runs through all trips in turn."""

    windows: Windows
    fix_s: Floats
    waypoint_s: Floats
    knot_s: Floats
    knot_offsets: Ints
    cover: Floats
    """(trips,) the mean number of windows that hold a fix."""

    @classmethod
    def of(cls, trips: Trips, windows: Windows) -> "Timeline":
        start_s = np.cumsum(trips.duration_s + 1) - trips.duration_s
        fix_s = trips.time_s - trips.departure_s[trips.trip_of_fix] + start_s[trips.trip_of_fix]
        knots = windows.counts * Rebuilder.KNOTS + 1
        share = places_in(knots) / np.repeat(knots - 1, knots)
        places = np.repeat(trips.offsets[:-1], knots) + share * np.repeat(trips.counts - 1, knots)
        numbers = np.arange(len(fix_s))
        waypoint_s, knot_s = np.interp(windows.middles, numbers, fix_s), np.interp(places, numbers, fix_s)
        cover = np.bincount(windows.trip, windows.sizes) / trips.counts
        return cls(windows, fix_s, waypoint_s, knot_s, offsets_of(knots), cover)

    def places(self, trips: Ints) -> tuple[Ints, Ints]:
        """Where the waypoints and the knots of trips with equally many are, a row a trip."""
        k = self.windows.counts[trips[0]]
        waypoints = self.windows.offsets[trips, None] + np.arange(k)
        return waypoints, self.knot_offsets[trips, None] + np.arange(k * Rebuilder.KNOTS + 1)


@dataclass(frozen=True)
class Sketch:
    """Trips with equally many waypoints as the network sees them: each turned to head east, and scaled."""

    features: torch.Tensor
    line: Points
    """(trips, knots) the straight lines between the waypoints, which the network bends."""
    unit: Points
    """(trips, 1) what a move of 1 along the network's first axis is on the ground."""

    @classmethod
    def of(cls, waypoints: Points, noise_m: Floats, timeline: Timeline, trips: Ints) -> "Sketch":
        at, knots = timeline.places(trips)
        k = waypoints.shape[1]
        waypoint_s, knot_s = timeline.waypoint_s[at], timeline.knot_s[knots]
        size_m = np.sqrt(noise_m**2 + np.mean(np.abs(np.diff(waypoints)) ** 2, axis=1) + 1)[:, None]
        unit = size_m * np.exp(1j * np.angle(waypoints[:, -1:] - waypoints[:, :1]))
        local = (waypoints - waypoints.mean(axis=1, keepdims=True)) / unit
        around = np.diff(local, prepend=local[:, :1], append=local[:, -1:])
        pace_s = (knot_s[:, -1:] - knot_s[:, :1]) / k
        columns = [
            *(part for z in (local / k**0.5, around[:, :-1], around[:, 1:]) for part in (z.real, z.imag)),
            2 * noise_m[:, None] / size_m - 1,
            np.log(size_m / pace_s / 8),
            np.log(pace_s / 150),
            np.diff(knot_s[:, :: Rebuilder.KNOTS]) / pace_s - 1,
            timeline.cover[trips, None] - 1,
            2 / k,
            np.arange(k) == 0,
            np.arange(k) == k - 1,
        ]
        features = np.stack(np.broadcast_arrays(*columns), axis=-1).clip(-3, 3)
        within_s = knot_s.clip(waypoint_s[:, :1], waypoint_s[:, -1:])
        line = np.interp(within_s, waypoint_s.ravel(), waypoints.ravel())
        return cls(torch.from_numpy(features).float(), line, unit)


@torch.inference_mode()
def rebuild(net: Rebuilder, timeline: Timeline, waypoints_m: Floats, noise_m: Floats) -> Floats:
    """(fixes, 2) metres, from (waypoints, 2) noised ones and the noise's usual half-width on each trip."""
    counts, waypoints = timeline.windows.counts, as_points(waypoints_m)
    path = np.empty(len(timeline.knot_s), dtype=np.complex128)
    for k in np.unique(counts):
        alike = np.flatnonzero(counts == k)
        for trips in np.array_split(alike, -(-len(alike) * k // WAYPOINTS_A_BATCH)):
            at, knots = timeline.places(trips)
            sketch = Sketch.of(waypoints[at], noise_m[trips], timeline, trips)
            path[knots] = sketch.line + sketch.unit * as_points(net(sketch.features).double().numpy())
    return as_xy(np.interp(timeline.fix_s, timeline.knot_s, path))
