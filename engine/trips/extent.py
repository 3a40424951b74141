"""Which trips belong to the city."""

import numpy as np

from trajforge.errors import InputError
from trajforge.trips.arrays import Bools, Floats
from trajforge.trips.blocks import blocks_of
from trajforge.trips.core import Trips
from trajforge.trips.projection import METRES_PER_DEGREE, Projection, ground_m, wrap_lon

_REGION_M = 100_000.0
_LEAST_REACH_M = 50_000.0


def in_the_city(trips: Trips) -> Bools:
    """Trips that stay within reach of the busiest place: 50 km, or three times what holds 95% of them.

    Raises InputError if much of the data is somewhere else.
    """
    origins = trips.origins
    centre = _busiest(origins)
    from_centre_m = ground_m(origins, centre)
    _require_one_city(origins, centre, from_centre_m < _REGION_M)
    farthest_m = np.concatenate(
        [
            np.maximum.reduceat(ground_m(block.lonlat, centre), block.offsets[:-1])
            for block in blocks_of(trips)
        ]
    )
    reach_m = max(_LEAST_REACH_M, 3 * np.quantile(farthest_m[from_centre_m < _REGION_M], 0.95))
    return farthest_m <= reach_m


def _busiest(lonlat: Floats) -> Floats:
    """The middle of the places around the fullest half-degree cell."""
    cells = np.floor(lonlat * 2) @ (1000, 1)
    distinct, counts = np.unique(cells, return_counts=True)
    seed = lonlat[np.argmax(cells == distinct[counts.argmax()])]
    centre = Projection.around(lonlat[ground_m(lonlat, seed) < _REGION_M])
    middle = np.array([centre.lon, centre.lat])
    return middle if (ground_m(lonlat, middle) < _REGION_M).any() else seed


def _require_one_city(origins: Floats, centre: Floats, near: Bools) -> None:
    places = [(centre, int(near.sum()))]
    rest = origins[~near]
    scattered = len(rest) > 0.25 * len(origins)
    while len(rest) and len(places) < 5:
        other = _busiest(rest)
        there = ground_m(rest, other) < _REGION_M
        if there.sum() < max(3, 0.05 * len(origins)) and not scattered:
            break
        places.append((other, int(there.sum())))
        rest = rest[~there]
    if len(places) > 1:
        choices = "; ".join(f"--bbox={_box_around(place)} ({count:,} trips)" for place, count in places)
        raise InputError(
            f"The trips are in several far-apart cities, and a model is of one. Choose: {choices}."
        )


def _box_around(centre: Floats) -> str:
    half = _LEAST_REACH_M / METRES_PER_DEGREE / np.array([max(np.cos(np.radians(centre[1])), 0.01), 1])
    corners = np.clip(
        wrap_lon(np.concatenate([centre - half, centre + half])), [-180, -90] * 2, [180, 90] * 2
    )
    return ",".join(f"{degrees:.2f}" for degrees in corners)
