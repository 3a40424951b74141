"""What happens to trips before the noise, which only times may decide, and after it, which anything may."""

from collections import Counter
from dataclasses import replace

import numpy as np

from trajforge.errors import InputError
from trajforge.privacy.budget import Budget
from trajforge.privacy.mechanism import Noised
from trajforge.privacy.planes import to_xyz
from trajforge.trips import Trips
from trajforge.trips.arrays import Bools, offsets_of
from trajforge.trips.blocks import cut_at, with_fixes
from trajforge.trips.coordinates import on_earth
from trajforge.trips.cuts import step_s

GAP_S = 900
FASTEST_M_PER_S = 100
NOISE_MARGIN = 40
"""In units of the noise's size. Noise alone parts two values this far less than once in a billion."""


def split_by_time(raw: Trips) -> Trips:
    """Trips of two or more fixes, cut at gaps in time. `people` says whose budget each one draws on.

    Where no people are named, the pieces of one track share that track's budget.
    """
    if raw.kind == "cleaned" or raw.snapped:
        raise InputError(
            "Cleaning and snapping look at exact positions, which would void the guarantee. "
            "Give `protect` the file or the DataFrame itself."
        )
    # A number that is no place on Earth is no position, so leaving it out tells nothing of one.
    placed = with_fixes(replace(raw, people=raw.owners), on_earth(raw.lonlat) & np.isfinite(raw.time_s))
    wait_s = step_s(placed)
    if (wait_s < 0).any():
        raise InputError("Some fixes are not in time order. Give the file itself, to have them sorted.")
    pieces = cut_at(with_fixes(placed, wait_s > 0), wait_s[wait_s > 0] > GAP_S)
    trips = pieces[pieces.counts > 1]
    if not len(trips):
        raise InputError(f"There is no trip to protect: no two fixes lie within {GAP_S // 60} minutes.")
    left_out = Counter(raw.dropped) + Counter(
        {
            "fixes out of range": len(raw.time_s) - len(placed.time_s),
            "fixes at a repeated time": int((wait_s == 0).sum()),
            "trips of one fix": len(pieces) - len(trips),
        }
    )
    return replace(trips, dropped=dict(left_out))


def plausible(budget: Budget, noised: Noised) -> Bools:
    """(trips,) False where bad fixes got through: the noised values lie too far apart, or at (0, 0)."""
    starts = offsets_of(np.bincount(noised.trip))[:-1]
    margin_m = NOISE_MARGIN * budget.noise_m + 1000
    xyz_m = to_xyz(noised.planes.lift(noised.xy_m, noised.trip))
    extent_m = (np.maximum.reduceat(xyz_m, starts) - np.minimum.reduceat(xyz_m, starts)).max(axis=1)
    from_null_m = np.linalg.norm(xyz_m[starts] - to_xyz(np.zeros((1, 2))), axis=1)
    # No land lies within 500 km of (0, 0), where receivers put a fix that they do not have.
    at_sea: Bools = from_null_m < np.minimum(margin_m, 400_000)
    in_reach: Bools = extent_m < FASTEST_M_PER_S * budget.trips.duration_s + margin_m
    return in_reach & ~at_sea
