"""Map matching and snapping."""

from dataclasses import replace

import numpy as np
import pytest
from cities import DATA, grid_city, needs_data
from streets import PLANE, drives, grid_ways, ways

from trajforge.errors import InputError
from trajforge.roads import fmm
from trajforge.roads.matching import Outcome, match, snap
from trajforge.roads.network import read_roads
from trajforge.scores.roads import road_scores

GRID = read_roads(grid_ways())


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRAJFORGE_CACHE", str(tmp_path))
    monkeypatch.setattr(fmm, "_prepared", {})


def shaken(trips):
    return replace(
        trips, lonlat=trips.lonlat + np.random.default_rng(0).uniform(-0.01, 0.01, trips.lonlat.shape)
    )


@pytest.mark.parametrize("centre", [(-8.61, 41.15), (180.0, -16.8)])
def test_driven_trips_match_and_shaken_ones_do_not(centre, capfd):
    trips, roads = grid_city(200, centre=centre), read_roads(grid_ways(centre=centre))
    assert road_scores(trips, roads)["match_rate"] > 0.98
    assert road_scores(shaken(trips), roads)["match_rate"] < 0.02
    assert capfd.readouterr().out == ""


def test_a_route_turns_the_corner_that_the_fixes_cut():
    matches = match(drives([(100, 5), (220, -4), (303, 90), (296, 200)]), GRID)
    assert np.allclose(PLANE.to_xy(matches.routes.lonlat), [(100, 0), (300, 0), (300, 200)], atol=0.1)
    assert np.allclose(PLANE.to_xy(matches.lonlat), [(100, 0), (220, 0), (300, 90), (300, 200)], atol=0.1)
    assert matches.routes.duration_s == pytest.approx([45])


def test_each_failure_has_its_cause_and_its_place():
    frame = [(-200, -200), (1000, -200), (1000, 900)]
    hairpin = [(0, 200), (400, 200), (400, 320), (0, 320)]
    roads = read_roads(ways(frame, [(0, 0), (800, 0)], hairpin, oneway=["no", "yes", "no"]))
    trips = drives(
        [(100, 0), (300, 49), (500, 0)],
        [(100, 0), (300, 51), (500, 0)],
        [(500, 0), (300, 0), (100, 0)],
        [(0, 200), (100, 200), (100, 320), (0, 320)],
        [(100, 0), (5000, 0)],
    )
    matches = match(trips, roads)
    causes = [Outcome.MATCHED, Outcome.OFF_ROAD, Outcome.NO_ROUTE, Outcome.DETOUR, Outcome.OUTSIDE]
    assert matches.outcomes.tolist() == causes
    assert np.allclose(PLANE.to_xy(matches.trouble[1:4]), [(300, 51), (300, 0), (100, 320)], atol=0.1)
    assert matches.rate == 1 / 4


@pytest.mark.parametrize(("depth_m", "matched"), [(88, True), (92, False)])
def test_the_route_is_at_most_1_3_times_the_trip(depth_m, matched):
    dip = [(-50, 0), (200, 0), (200, -depth_m), (400, -depth_m), (400, 0), (650, 0), (650, 50)]
    assert match(drives([(0, 0), (600, 0)]), read_roads(ways(dip))).matched.tolist() == [matched]


def test_a_waiting_car_and_a_lone_fix_match():
    waiting = np.random.default_rng(0).normal((290, 0), 8, (30, 2))
    matches = match(drives([(50, 0), (170, 0), *waiting, (420, 0), (550, 0)], [(100, 3)]), GRID)
    assert matches.matched.all()
    assert matches.routes.distance_m == pytest.approx([500, 0], abs=25)


def test_rare_fixes_are_joined_over_a_longer_way():
    assert match(drives([(-1000, 0), (900, 0)], cadence_s=120), GRID).matched.all()


def test_snapping_moves_what_it_can_and_counts_the_rest():
    trips = drives([(100, 70), (200, 60), (400, 65), (500, 70)], [(100, 0), (9000, 0)])
    snapped, left = snap(trips, GRID)
    assert (left, snapped.snapped, len(snapped)) == (1, True, 2)
    assert GRID.near(snapped[:1].lonlat, 0.1).all()
    assert np.array_equal(snapped[1:].lonlat, trips[1:].lonlat)
    assert np.array_equal(snapped.time_s, trips.time_s)


def test_the_prepared_network_is_kept_and_a_damaged_one_rebuilt(tmp_path):
    trips = grid_city(20)
    first = match(trips, GRID)
    (table,) = tmp_path.rglob("*.bin")
    written = table.stat()
    fmm._prepared.clear()
    assert np.array_equal(match(trips, GRID).lonlat, first.lonlat)
    assert table.stat().st_mtime_ns == written.st_mtime_ns
    table.write_bytes(table.read_bytes()[: written.st_size // 2])
    fmm._prepared.clear()
    assert np.array_equal(match(trips, GRID).lonlat, first.lonlat)


def test_a_network_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(fmm, "MOST_PATHS", 100)
    with pytest.raises(InputError, match="Clip the file"):
        match(grid_city(5), GRID)


@needs_data
def test_most_of_porto_matches_and_next_to_none_of_it_shaken():
    from trajforge.trips.read import read_trips

    roads, trips = read_roads(DATA / "porto" / "roads.geojson"), read_trips(DATA / "porto" / "trips.csv")
    inside = ((trips.lonlat > (-8.69, 41.138)) & (trips.lonlat < (-8.56, 41.187))).all(axis=1)
    in_town = trips[np.logical_and.reduceat(inside, trips.offsets[:-1])].sample(2000)
    assert match(in_town, roads).rate > 0.79
    assert match(shaken(in_town), roads).rate <= 0.05
