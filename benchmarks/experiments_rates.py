"""The short runs that pick each of the paper's methods' learning rate."""

from dataclasses import replace

import numpy as np
import torch

from trajforge.methods import method_named
from trajforge.methods.protocol import City, Lesson, Request
from trajforge.scores.evaluation import score
from trajforge.scores.steps import Trial
from trajforge.scores.summary import Summary
from trajforge.training import fit
from trajforge.trips import Trips
from trajforge.trips.arrays import offsets_of, places_in
from trajforge.trips.holdout import split

RATES = (5e-4, 2e-3, 6e-3)
UPDATES = {"diff-traj-paper": 400, "diff-no-unet": 800, "diff-scatter": 1500, "vae": 3000, "trajgan": 4000}
"""Counted and not timed, so that a busy machine picks the same. Each is 10 to 30 seconds of one core."""
BLOCKS = 8


def short_run(trips: Trips, name: str, rate: float, updates: int) -> float:
    """The geometric mean of the method's ratios, on 1,024 trips, after so many updates at this rate."""
    train, holdout = split(trips, salt=0)
    cadence_s = float(train.duration_s[0] / (train.counts[0] - 1))
    # Hours are in UTC on both sides, which spares a calendar.
    city = City(train.projection, "UTC", "1970-01-01", cadence_s, 0, "", len(train))
    method, (stage,) = method_named(name).prepare(Lesson(city, train, torch.device("cpu"), np.inf))
    fit([replace(stage, learning_rate=rate, most_steps=updates, check=None)], seconds=1e9)
    request = Request(steps=method.sampling.steps, eta=method.sampling.eta) if method.sampling else Request()
    with torch.no_grad():
        draft = method.forge(request, range(BLOCKS))
    time_s = np.repeat(draft.hour * 3600, draft.counts) + cadence_s * places_in(draft.counts)
    forged = Trips(
        city.projection.to_lonlat(draft.xy_m), time_s, offsets_of(draft.counts), np.arange(len(draft.counts))
    )
    summary = Summary.of(train, holdout, city.projection, city.timezone)
    return Trial(request.steps, 0, score(forged, summary, points_only=method.points_only)).ratio
