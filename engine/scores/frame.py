"""The box and the histograms' ends that real trips set, and in which both sides are counted."""

from dataclasses import dataclass

import numpy as np

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints
from trajforge.trips.crowd import CROWD, people_in

# The width of the strip about each limit that a crowd must touch before the limit may be saved.
STRIPS = {"box": 500.0, "distance": 1000.0, "duration": 120.0, "speed": 2.0}


def steps_of(trips: Trips) -> tuple[Bools, Floats]:
    """Which fixes end a step that took time, and the speed of each such step in m/s."""
    gap_s = np.diff(trips.time_s, prepend=0)
    gap_s[trips.offsets[:-1]] = 0
    timed = gap_s > 0
    return timed, trips.step_m[timed] / gap_s[timed]


@dataclass(frozen=True)
class Frame:
    """The 0.5% to 99.5% box of the real points, and the 99% quantile of each trip measure."""

    projection: Projection
    timezone: str
    west_m: float
    south_m: float
    east_m: float
    north_m: float
    top_distance_m: float
    top_duration_s: float
    top_speed_m_s: float

    @classmethod
    def of(cls, real: Trips, projection: Projection, timezone: str, crowd: Trips | None = None) -> "Frame":
        """With `crowd`, a limit that too few of its people come near is drawn in to where enough do."""
        limits = [
            float(np.quantile(values, share)) if len(values) else 0.0
            for values, _, share, _ in _limited(real, projection)
        ]
        if crowd is not None:
            limits = [
                _crowded(limit, values, people, strip)
                for limit, (values, people, _, strip) in zip(limits, _limited(crowd, projection), strict=True)
            ]
        west, south, east, north, *tops = limits
        # Trips along one line, or all standing still, must not give bins of no width.
        distance, duration, speed = (max(top, 1e-3) for top in tops)
        box = -west, -south, max(east, 1 - west), max(north, 1 - south)
        return cls(projection, timezone, *box, distance, duration, speed)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north of the box, in degrees."""
        corners_m = np.array([[self.west_m, self.south_m], [self.east_m, self.north_m]])
        west, south, east, north = self.projection.to_lonlat(corners_m).ravel().tolist()
        return west, south, east, north

    def cell_m(self, size: int) -> tuple[float, float]:
        """Width and height of a cell of the size × size grid."""
        return (self.east_m - self.west_m) / size, (self.north_m - self.south_m) / size

    def top(self, measure: str) -> float:
        """Where the 32 equal bins of `distance`, `duration` or `speed` end."""
        tops = {"distance": self.top_distance_m, "duration": self.top_duration_s, "speed": self.top_speed_m_s}
        return tops[measure]


def _limited(trips: Trips, projection: Projection) -> list[tuple[Floats, Ints, float, float]]:
    """Values, whose they are, quantile and strip of each limit. West and south are negated: all are upper."""
    x_m, y_m = projection.to_xy(trips.lonlat).T
    people = np.repeat(trips.owners, trips.counts)
    timed, speed_m_s = steps_of(trips)
    return [
        *((values, people, 0.995, STRIPS["box"]) for values in (-x_m, -y_m, x_m, y_m)),
        (trips.distance_m, trips.owners, 0.99, STRIPS["distance"]),
        (trips.duration_s, trips.owners, 0.99, STRIPS["duration"]),
        (speed_m_s, people[timed], 0.99, STRIPS["speed"]),
    ]


def _crowded(limit: float, values: Floats, people: Ints, strip: float) -> float:
    """The limit itself if a crowd comes near it, or else the end of the last strip before it with one."""
    if len(np.unique(people[np.abs(values - limit) <= strip / 2])) >= CROWD:
        return limit
    below = values <= limit
    strips, counts = people_in(np.floor(values[below] / strip).astype(np.int64), people[below])
    crowded = strips[counts >= CROWD]
    if len(crowded) == 0:
        # Under three people in all: only a very round number is nobody's.
        return float(np.ceil(limit / (4 * strip)) * 4 * strip)
    return float((crowded[-1] + 1) * strip)
