"""Can forged trips replace real ones in later work? Train on each, and test on the real holdout."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from trajforge.errors import InputError
from trajforge.scores.frame import Frame
from trajforge.scores.scorecard import Task
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats

LEAST_TRIPS = 100
MOST_TRIPS = 20_000


@dataclass(frozen=True)
class _Examples:
    features: Floats
    """(trips, features)"""
    answers: Floats
    """(trips, 1 or 2)"""
    start: Floats
    """What is known of each answer already; a model learns the rest."""


def measure_usefulness(forged: Trips, train: Trips, holdout: Trips, frame: Frame) -> dict[str, Task]:
    """Both sides train on as many trips as the smaller has, so that only the trips' quality differs."""
    n = min(len(forged), len(train), MOST_TRIPS)
    if n < LEAST_TRIPS:
        raise InputError(
            f"The two tasks of usefulness need at least {LEAST_TRIPS} forged and training trips."
        )
    sides = forged.sample(n), train.sample(n), holdout.sample(MOST_TRIPS)

    def task(unit: str, examples_of: Callable[[Trips, Frame], _Examples]) -> Task:
        ours, real, test = (examples_of(trips, frame) for trips in sides)
        guesses = _predict(ours, test), _predict(real, test), np.median(real.answers, axis=0)
        errors = [float(np.linalg.norm(guess - test.answers, axis=1).mean()) for guess in guesses]
        return Task(unit, forged=errors[0], real=errors[1], constant=errors[2], trained_on=n)

    # Threads that share such small steps spin for one another, which on a busy machine is ten times slower.
    with threadpool_limits(1, "openmp"):
        return {"travel_time": task("s", _travel_times), "destination": task("m", _destinations)}


def _predict(taught: _Examples, test: _Examples) -> Floats:
    """Gradient-boosted trees that minimise the absolute error, which is what is reported."""
    trees = HistGradientBoostingRegressor(loss="absolute_error", early_stopping=False, random_state=0)
    rest = [
        trees.fit(taught.features, axis).predict(test.features) for axis in (taught.answers - taught.start).T
    ]
    guesses: Floats = test.start + np.stack(rest, axis=1)
    return guesses


def _travel_times(trips: Trips, frame: Frame) -> _Examples:
    origin_m, destination_m = (frame.projection.to_xy(ends) for ends in (trips.origins, trips.destinations))
    way_m = destination_m - origin_m
    features = origin_m, destination_m, way_m, np.hypot(*way_m.T), trips.departure_hour(frame.timezone)
    return _Examples(np.column_stack(features), trips.duration_s[:, None], np.zeros((len(trips), 1)))


def _destinations(trips: Trips, frame: Frame) -> _Examples:
    """From the first third of the fixes: the origin, the fix half-way through that third, and its last."""
    seen = (trips.counts - 1) // 3
    origin_m, middle_m, last_m = (
        frame.projection.to_xy(trips.lonlat[trips.offsets[:-1] + at]) for at in (0, seen // 2, seen)
    )
    features = origin_m, last_m, last_m - origin_m, last_m - middle_m, trips.departure_hour(frame.timezone)
    return _Examples(np.column_stack(features), frame.projection.to_xy(trips.destinations), last_m)
