"""How well trips keep to a road network."""

import numpy as np

from trajforge.errors import InputError
from trajforge.roads.network import Roads
from trajforge.trips import Trips

POINT_M = 15.0
TRIP_M = 30.0
SNAPPED_M = 0.2
"""Files round positions by less than this, and no receiver or model keeps a whole trip so near to a road."""
MOST_MATCHED = 2000
"""The match rate is of a random sample of at most so many trips, good to two percentage points."""


def road_scores(trips: Trips, roads: Roads, match: bool = True) -> dict[str, float]:
    """`on_road_points`, `on_road_trips` and, with `match`, `match_rate`, of trips in the roads' extent."""
    trips = trips[roads.covers(trips)]
    if not len(trips):
        west, south, east, north = roads.bounds
        raise InputError(
            f"No trip lies within the roads' extent, longitude {west:.3f} to {east:.3f} and latitude "
            f"{south:.3f} to {north:.3f}. Are these the roads of the same city?"
        )
    on_road = np.logical_and.reduceat(roads.near(trips.lonlat, TRIP_M), trips.offsets[:-1])
    scores = {
        "on_road_points": float(roads.near(trips.lonlat, POINT_M).mean()),
        "on_road_trips": float(on_road.mean()),
    }
    if match:
        from trajforge.roads import matching

        scores["match_rate"] = matching.match(trips.sample(MOST_MATCHED), roads).rate
    return scores


def were_snapped(trips: Trips, roads: Roads) -> bool:
    """Whether some of the trips were put on these roads. A file of trips does not record it."""
    exact = np.logical_and.reduceat(roads.near(trips.lonlat, SNAPPED_M), trips.offsets[:-1])
    return bool((exact & (trips.counts >= 4) & (trips.distance_m > 100)).mean() > 0.01)
