"""Each fix predicted from its neighbours: the first step of the paper's order."""

from dataclasses import dataclass

import numpy as np
import torch

from trajforge.nets.bilstm import Predictor
from trajforge.privacy.rebuild import Points, as_points, as_xy
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints

FIXES_A_BATCH = 4096
STILL_M = 20
"""Added to each fix's unit of length, so that the jitter of a standing vehicle is not blown up."""


@dataclass(frozen=True)
class Neighbours:
    """What the network sees of the fixes around some fixes, turned to head east and scaled."""

    features: torch.Tensor
    guess: Points
    """The point between the two nearest neighbours, or the only one: the network moves on from it."""
    unit: Points

    @classmethod
    def of(cls, trips: Trips, points: Points, fixes: Ints, sides: int) -> "Neighbours":
        trip = np.searchsorted(trips.offsets, fixes, side="right")[:, None, None] - 1
        here = fixes[:, None, None]
        wanted = here + np.outer([-1, 1][:sides], np.arange(Predictor.REACH, 0, -1))  # (fixes, sides, REACH)
        first, last = trips.offsets[trip], trips.offsets[trip + 1] - 1
        at = wanted.clip(first, last)
        # A trip's first and last fix have neighbours on one side only, and must not stand in for the other.
        at = np.where(at == here, np.where(here == first, here + 1, here - 1), at)
        near, apart_s = points[at], np.abs(trips.time_s[at] - trips.time_s[here])
        weights = 1 / apart_s[:, :, -1]
        guess = (near[:, :, -1] * weights).sum(axis=1) / weights.sum(axis=1)
        heading = near[:, -1, -1] - near[:, 0, -1 if sides == 2 else -2]
        steps = np.diff(near, append=np.broadcast_to(guess[:, None, None], (len(fixes), sides, 1)))
        size_m = np.abs(steps).mean(axis=(1, 2)) + STILL_M
        unit = size_m * np.exp(1j * np.angle(heading))
        local, steps = (near - guess[:, None, None]) / unit[:, None, None], steps / unit[:, None, None]
        columns = [
            local.real / 2,
            local.imag,
            steps.real,
            steps.imag,
            np.log(apart_s / 30),
            np.log(size_m / 100)[:, None, None],
            at != wanted,
        ]
        features = np.stack(np.broadcast_arrays(*columns), axis=-1).clip(-4, 4)
        return cls(torch.from_numpy(features).float(), guess, unit)


@torch.inference_mode()
def predict(net: Predictor, trips: Trips, xy_m: Floats) -> Floats:
    """(fixes, 2) metres: where the network expects each fix, not having seen it."""
    points = as_points(xy_m)
    predicted = np.empty_like(points)
    for fixes in np.array_split(np.arange(len(points)), -(-len(points) // FIXES_A_BATCH)):
        seen = Neighbours.of(trips, points, fixes, net.sides)
        predicted[fixes] = seen.guess + seen.unit * as_points(net(seen.features).double().numpy())
    return as_xy(predicted)


def clamp(predicted_m: Floats, xy_m: Floats, limit_m: float) -> Floats:
    """Each prediction, drawn in to within `limit_m` of its fix. The proof asks no more of the network."""
    move_m = np.nan_to_num(predicted_m - xy_m, posinf=0, neginf=0)
    clamped: Floats = xy_m + move_m * (limit_m / np.maximum(np.hypot(*move_m.T), limit_m))[:, None]
    return clamped
