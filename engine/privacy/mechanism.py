"""BiLSTM-DP itself: the only code of a release that sees exact positions. The proof is in docs/privacy.md."""

from dataclasses import dataclass

import numpy as np

from trajforge.privacy.budget import AXIS_SENSITIVITY, CLAMP, CUBE_SENSITIVITY, Budget
from trajforge.privacy.noise import Randomness, axis_noise, cube_noise
from trajforge.privacy.planes import Planes, to_lonlat, to_xyz
from trajforge.privacy.predict import clamp, predict
from trajforge.privacy.rebuild import Timeline, rebuild
from trajforge.privacy.waypoints import middle_means
from trajforge.privacy.weights import shipped_networks
from trajforge.trips.arrays import Floats, Ints


@dataclass(frozen=True)
class Noised:
    """All that the mechanism lets out. Whatever is made from this and the times keeps the guarantee."""

    planes: Planes
    xy_m: Floats
    """(points, 2) waypoints or fixes, each on its trip's plane."""
    trip: Ints
    """(points,) the trip of each."""


def add_noise(budget: Budget, randomness: Randomness) -> Noised:
    trips, owners, step_m = budget.trips, budget.owners, budget.guarantee.step_m

    def on_grid(metres: Floats) -> Ints:
        return np.round(metres / step_m).astype(np.int64)

    xyz_m = to_xyz(trips.lonlat)
    centres = on_grid(middle_means(xyz_m, trips.offsets[:-1], trips.counts))
    centres += cube_noise(owners, 3, CUBE_SENSITIVITY, budget.plane_epsilon, randomness)
    planes = Planes.touching(to_lonlat(centres.astype(np.float64)))
    xy_m = planes.flatten(xyz_m, trips.trip_of_fix)

    if budget.order == "noise-first":
        trip, xy_m = budget.windows.trip, budget.windows.waypoints(xy_m)
        noise = cube_noise(owners[trip], 2, CUBE_SENSITIVITY, budget.path_epsilon, randomness)
    else:
        trip = trips.trip_of_fix
        if budget.order == "paper":
            xy_m = clamp(predict(shipped_networks().two_way, trips, xy_m), xy_m, CLAMP * step_m)
        noise = axis_noise(owners[trip], AXIS_SENSITIVITY[budget.order], budget.path_epsilon, randomness)
    return Noised(planes, (on_grid(xy_m) + noise) * step_m, trip)


def released_fixes(budget: Budget, noised: Noised) -> Floats:
    """(fixes, 2) degrees: a position for each of the trips' times."""
    xy_m = noised.xy_m
    if budget.order == "noise-first":
        timeline = Timeline.of(budget.trips, budget.windows)
        xy_m = rebuild(shipped_networks().rebuilder, timeline, xy_m, budget.noise_m)
    return noised.planes.lift(xy_m, budget.trips.trip_of_fix).round(6)
