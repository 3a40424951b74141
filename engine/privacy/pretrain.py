"""Train the networks that ship: `python -m trajforge.privacy.pretrain PORTO.csv`.

Only ever give it public trips. Weights that had seen a user's would leak them past the guarantee.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor

from trajforge.nets.bilstm import Predictor, Rebuilder
from trajforge.privacy.budget import STEPS
from trajforge.privacy.noise import Rehearsal, cube_noise
from trajforge.privacy.predict import Neighbours
from trajforge.privacy.rebuild import Points, Sketch, Timeline, as_points, as_xy
from trajforge.privacy.waypoints import Windows, waypoint_counts
from trajforge.privacy.weights import SHIPPED, Networks
from trajforge.training import Stage, fit
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, offsets_of, places_in
from trajforge.trips.holdout import split

SALT = 0
"""Of the holdout, which the networks never see."""
VARIANTS = 12
WAYPOINTS_A_STEP = 768
FIXES_A_STEP = 512


def varied(trips: Trips, rng: np.random.Generator) -> tuple[Trips, Points]:
    """The trips cropped, thinned, turned, and stretched in space and time, so as to serve more than taxis."""
    trips = Trips.concat([trips[trips.counts >= 8]] * VARIANTS)
    n = len(trips)

    def sometimes(low: float, high: float) -> Floats:
        return np.exp(rng.normal(0, 0.15, n) + (rng.random(n) < 0.2) * np.log(rng.uniform(low, high, n)))

    stride = rng.choice([1, 1, 1, 2, 4], n)
    spans = np.round(trips.counts * rng.uniform(0.3, 2, n).clip(max=1)).astype(np.int64)
    counts = np.maximum(-(-spans // stride), 2)
    starts = trips.offsets[:-1] + rng.integers(trips.counts - (counts - 1) * stride)
    fixes = np.repeat(starts, counts) + places_in(counts) * np.repeat(stride, counts)
    slower = sometimes(1, 5)
    stretch = slower * sometimes(0.1, 2) * np.exp(2j * np.pi * rng.random(n))
    points = as_points(trips.projection.to_xy(trips.lonlat[fixes])) * np.repeat(stretch, counts)
    time_s = (trips.time_s[fixes] - np.repeat(trips.time_s[starts], counts)) * np.repeat(slower, counts)
    return replace(trips, lonlat=trips.lonlat[fixes], time_s=time_s, offsets=offsets_of(counts)), points


def _distance(moves: Tensor, wanted: Points) -> Tensor:
    miss = moves.float() - torch.from_numpy(as_xy(wanted)).float()
    return (miss.square().sum(dim=-1) + 1e-6).sqrt()


def rebuilding(net: Rebuilder, trips: Trips, points: Points, rng: np.random.Generator) -> Stage:
    epsilon_per_m = np.exp(rng.normal(np.log(0.02), 1.2, len(trips)))
    # Counts on both sides of the rule's, so that the rule can be measured with one network.
    windows = Windows.over(trips, waypoint_counts(trips, epsilon_per_m * rng.lognormal(0, 0.6, len(trips))))
    timeline = Timeline.of(trips, windows)
    waypoints = as_points(windows.waypoints(as_xy(points)))
    knots = np.interp(timeline.knot_s, timeline.fix_s, points)
    groups = {k: np.flatnonzero(windows.counts == k) for k in np.unique(windows.counts)}

    def loss(rng: np.random.Generator) -> Tensor:
        k = rng.choice(windows.counts)
        batch = np.sort(rng.choice(groups[k], min(WAYPOINTS_A_STEP // k, len(groups[k])), replace=False))
        at, at_knots = timeline.places(batch)
        owners = np.repeat(np.arange(len(batch)), k)
        noise = cube_noise(owners, 2, STEPS, epsilon_per_m[batch] * STEPS, Rehearsal(rng))
        noised = waypoints[at] + as_points(noise.astype(np.float64)).reshape(-1, k)
        sketch = Sketch.of(noised, (2 * k + 1) / epsilon_per_m[batch], timeline, batch)
        return _distance(net(sketch.features), (knots[at_knots] - sketch.line) / sketch.unit).mean()

    return Stage("rebuilder", net, loss, share=3, learning_rate=4e-3, most_steps=16_000)


def predicting(net: Predictor, trips: Trips, points: Points) -> Stage:
    def loss(rng: np.random.Generator) -> Tensor:
        fixes = rng.integers(len(points), size=FIXES_A_STEP)
        seen = Neighbours.of(trips, points, fixes, net.sides)
        return _distance(net(seen.features), (points[fixes] - seen.guess) / seen.unit).mean()

    # The same number of steps for both, whatever the machine is doing, or the comparison would be unfair.
    return Stage(f"{net.sides}-way predictor", net, loss, learning_rate=6e-3, most_steps=8000)


def pretrain(public: Trips, seconds: float) -> Networks:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    networks = Networks()
    trips, points = varied(split(public, SALT)[0], rng)
    stages = [
        rebuilding(networks.rebuilder, trips, points, rng),
        predicting(networks.two_way, trips, points),
        predicting(networks.one_way, trips, points),
    ]
    fit(stages, seconds)
    return networks


def main(porto: Path, out: Path = SHIPPED, minutes: float = 60) -> None:
    """Train on Porto's public trips. Each network stops at a fixed step, well within the time allowed."""
    from trajforge.trips.read import read_trips

    pretrain(read_trips(porto), minutes * 60).save(out)


if __name__ == "__main__":
    typer.run(main)
