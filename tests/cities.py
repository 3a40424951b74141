"""Simulated cities for tests, and the way to the real data where it is at hand."""

from pathlib import Path

import numpy as np
import pytest

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import offsets_of

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data sets are not beside the project")

BLOCK_M = 300
STREETS = 12
MONDAY_S = 1_372_636_800


def grid_city(n, seed=0, centre=(-8.61, 41.15), cadence_s=15, people=None):
    """Simulated trips on a square grid of streets: along one street, round a corner, along another."""
    rng = np.random.default_rng(seed)
    paths, times = [], []
    while len(paths) < n:
        start, end = rng.triangular(-STREETS / 2, 0, STREETS / 2, size=(2, 2))
        start[1], end[0] = np.round(start[1]), np.round(end[0])
        corners = np.array([start, [end[0], start[1]], end]) * BLOCK_M
        along = np.concatenate([[0], np.cumsum(np.abs(np.diff(corners, axis=0)).sum(axis=1))])
        if along[-1] < 700:
            continue
        fixes = max(4, round(along[-1] / (rng.uniform(5, 9) * cadence_s)) + 1)
        at = np.linspace(0, along[-1], fixes)
        path = np.stack([np.interp(at, along, axis) for axis in corners.T], axis=1)
        paths.append(path + rng.normal(0, 3, path.shape))
        hour = rng.normal(rng.choice([8, 17]), 2) % 24
        times.append(MONDAY_S + round(hour * 3600) + cadence_s * np.arange(fixes, dtype=float))
    return Trips(
        lonlat=Projection(*centre).to_lonlat(np.concatenate(paths)).round(6),
        time_s=np.concatenate(times),
        offsets=offsets_of(np.array([len(path) for path in paths])),
        ids=np.arange(n),
        people=None if people is None else rng.integers(people, size=n),
        kind="cleaned",
    )


def grid_streets(centre=(-8.61, 41.15)):
    """The streets of `grid_city`: (lines, vertices, 2) degrees, with a vertex at every junction."""
    ticks = np.arange(-STREETS // 2, STREETS // 2 + 1) * float(BLOCK_M)
    junctions = np.stack(np.meshgrid(ticks, ticks), axis=-1)
    return Projection(*centre).to_lonlat(np.concatenate([junctions, junctions.transpose(1, 0, 2)]))
