"""Reading roads and matching trips to them. Run alone, it prints the rates of docs/roads.md."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import geopandas as gpd
import numpy as np
import shapely
from timing import DATA, Row, timed

from trajforge import read_roads, read_trips
from trajforge.methods.perturbation import SHAKE_DEGREES
from trajforge.roads.fmm import Matcher, matcher_for
from trajforge.roads.matching import SCORING, Outcome, match, snap
from trajforge.roads.network import Roads
from trajforge.scores.roads import road_scores
from trajforge.trips import Trips
from trajforge.trips.arrays import Bools

ROADS, TRIPS = DATA / "porto" / "roads.geojson", DATA / "porto" / "trips.csv"
TOWN = (-8.69, 41.138), (-8.56, 41.187)
"""Where Porto's roads file is complete. Some of its ways run on beyond."""


def in_town(trips: Trips) -> Bools:
    inside = ((trips.lonlat >= TOWN[0]) & (trips.lonlat <= TOWN[1])).all(axis=1)
    return np.logical_and.reduceat(inside, trips.offsets[:-1])


def _fastmm_alone(trips: Trips, roads: Roads) -> None:
    """One plain call a trip, with no route read back and no rule checked."""
    import fastmm

    matcher = matcher_for(roads, 1000)._fmm
    for xy_m in np.split(roads.projection.to_xy(trips.lonlat), trips.offsets[1:-1]):
        matcher.match(fastmm.Trajectory.from_xy_tuples(xy_m.tolist()), 8, SCORING.radius_m, 20.0, 50.0)


def _shapely_nearest(trips: Trips, roads: Roads) -> None:
    tree = shapely.STRtree(shapely.linestrings(roads.projection.to_xy(roads.streets)))
    tree.query_nearest(shapely.points(roads.projection.to_xy(trips.lonlat)), 30, return_distance=True)


def rows() -> Iterator[Row]:
    real = read_trips(TRIPS)
    town = real[in_town(real)]
    plain_s, _ = timed(partial(gpd.read_file, ROADS))
    seconds, roads = timed(partial(read_roads, ROADS))
    yield Row("read Porto's roads", "Python", seconds, "GeoPandas reads the file", plain_s)
    with TemporaryDirectory() as cache, patch.dict(os.environ, TRAJFORGE_CACHE=cache):
        first_s = timed(partial(Matcher, roads, 1000))[0]
        seconds, _ = timed(partial(matcher_for, roads, 1000))
        yield Row("prepare Porto's network from the cache", "Python", seconds, "the first time", first_s)
        match(town[:1], roads)  # indexes the streets, the last step of getting the network ready
        for n in (1000, 10_000):
            trips = town[np.random.default_rng(0).permutation(len(town))[np.arange(n) % len(town)]]
            seconds, _ = timed(partial(road_scores, trips, Roads(roads.segments), match=False))
            plain_s, _ = timed(partial(_shapely_nearest, trips, roads))
            yield Row(f"on-road shares of {n:,} trips", "Python", seconds, "Shapely's nearest road", plain_s)
            seconds, _ = timed(partial(match, trips, roads))
            plain_s, _ = timed(partial(_fastmm_alone, trips, roads))
            yield Row(f"match {n:,} trips", "Python", seconds, "one bare fastmm call a trip", plain_s)


def main() -> None:
    real, roads = read_trips(TRIPS), read_roads(ROADS)
    inside, outcomes = in_town(real), match(real, roads).outcomes
    town = real[inside]
    shake = np.random.default_rng(0).uniform(-SHAKE_DEGREES, SHAKE_DEGREES, town.lonlat.shape)
    shaken = replace(town, lonlat=town.lonlat + shake)
    for name, trips, found in (
        ("in town", town, outcomes[inside]),
        ("all", real, outcomes),
        ("shaken", shaken, match(shaken, roads).outcomes),
    ):
        rate = np.mean(found[found != Outcome.OUTSIDE] == Outcome.MATCHED)
        counts = {outcome.words: int((found == outcome).sum()) for outcome in Outcome}
        print(name, len(trips), road_scores(trips, roads, match=False), f"match rate {rate:.3f}", counts)
    print("left as they were by snapping, of 1,000 in town:", snap(town.sample(1000), roads)[1])


if __name__ == "__main__":
    main()
