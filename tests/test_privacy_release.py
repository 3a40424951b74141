"""`protect` as a user meets it."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cities import DATA, MONDAY_S, grid_city, needs_data

import trajforge
from trajforge.errors import InputError, RequestError
from trajforge.privacy.budget import ORDERS, Budget, Guarantee
from trajforge.privacy.raw import split_by_time
from trajforge.privacy.release import prepare, protect, statement_path
from trajforge.privacy.study import mean_error_m, predicted, preview, straight_lines_error_m
from trajforge.privacy.weights import shipped_networks
from trajforge.trips import Trips
from trajforge.trips.projection import ground_m


def raw_city(n, **options):
    return replace(grid_city(n, **options), kind="raw")


def as_table(trips):
    lon, lat = trips.lonlat.T
    ids = [f"fare-{number}" for number in trips.trip_of_fix]
    return pd.DataFrame({"trip_id": ids, "timestamp": trips.time_s.astype(int), "lon": lon, "lat": lat})


def error_m(trips, epsilon=2, order="noise-first"):
    return mean_error_m(trips, preview(Budget(trips, Guarantee(epsilon), order)))


def test_a_file_is_released_with_its_statement_and_nothing_else_of_it(tmp_path):
    trips = raw_city(200)
    as_table(trips).assign(note="confidential").to_csv(tmp_path / "fleet.csv", index=False)
    release = trajforge.protect(tmp_path / "fleet.csv")
    release.write(tmp_path / "out.csv")

    text = (tmp_path / "out.csv").read_text()
    assert text.startswith("trip_id,timestamp,lon,lat\n")
    assert "fare" not in text
    assert "confidential" not in text
    back = trajforge.read_trips(tmp_path / "out.csv", clean=False)
    assert sorted(back.counts) == sorted(trips.counts)
    assert (back.departure_s % 900 == 0).all()
    assert np.sort(back.departure_s) == pytest.approx(np.sort(trips.departure_s), abs=450)
    said = statement_path(tmp_path / "out.csv").read_text(encoding="utf-8")
    assert said == release.statement
    assert "geo-indistinguishability with ε = 2 at 100 m" in said
    assert "Repeated trips add up" in said


def test_order_is_shuffled_and_people_are_dropped():
    trips = raw_city(300, people=150)
    release = protect(trips)
    assert abs(np.corrcoef(trips.counts, release.counts)[0, 1]) < 0.35
    assert release.people is None
    assert release.ids.tolist() == list(range(300))


def test_noise_is_drawn_once_a_release_and_takes_no_seed(tmp_path):
    pending = prepare(raw_city(20))
    pending.release().write(tmp_path / "a.csv")
    pending.release().write(tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert not np.isin(protect(raw_city(20)).lonlat[:, 0], pending.release().lonlat[:, 0]).all()
    assert "seed" not in inspect.signature(protect).parameters


def test_a_failed_write_leaves_no_statement(tmp_path):
    with pytest.raises(trajforge.TrajforgeError):
        protect(raw_city(5)).write(tmp_path / "out.unknown")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("order", ORDERS)
def test_nothing_but_positions_depends_on_positions(order):
    trips = raw_city(40)
    standing = replace(trips, lonlat=np.tile([104.06, 30.66], (len(trips.time_s), 1)))
    here, there = (prepare(as_table(each), order=order) for each in (trips, standing))
    assert here.forecast == there.forecast
    here, there = here.release(), there.release()
    assert (here.statement, here.dropped, here.notes) == (there.statement, there.dropped, there.notes)
    assert sorted(here.time_s) == sorted(there.time_s)


def test_identical_trips_are_kept_and_get_their_own_noise():
    release = protect(as_table(raw_city(1)[np.zeros(30, dtype=int)]))
    assert len(np.unique(release.origins, axis=0)) == 30


def test_a_track_is_cut_at_gaps_in_time_and_its_pieces_share_one_budget():
    time_s = MONDAY_S + np.array([0.0, 15, 15, 30, 5000, 9000, 9015, 0, 15])
    raw = Trips(np.tile([-8.61, 41.15], (9, 1)), time_s, np.array([0, 7, 9]), np.arange(2))
    trips = split_by_time(raw)
    assert trips.counts.tolist() == [3, 2, 2]
    assert trips.people.tolist() == [0, 0, 1]
    assert trips.dropped == {"fixes at a repeated time": 1, "trips of one fix": 1}


def test_a_persons_budget_is_shared_and_the_forecast_says_so():
    trips = raw_city(400, people=20)
    shared, alone = prepare(trips), prepare(replace(trips, people=None))
    assert "20.0 trips on average" in shared.forecast
    assert "a person's" in shared.release().statement
    assert shared.expected_error_m > 5 * alone.expected_error_m
    for pending in (shared, alone):
        measured_m = mean_error_m(pending.budget.trips, preview(pending.budget))
        assert pending.expected_error_m == pytest.approx(measured_m, rel=0.3)


@pytest.mark.parametrize("bad", [(0, 0), (-8.2, 41.6)])
@pytest.mark.parametrize("place", [0, 2, -1])
def test_one_bad_fix_does_not_spoil_a_trip(bad, place):
    trips = raw_city(200)
    lonlat = trips.lonlat.copy()
    lonlat[(trips.offsets[1:] if place < 0 else trips.offsets[:-1]) + place] = bad
    spoiled = replace(trips, lonlat=lonlat)
    assert mean_error_m(trips, preview(Budget(spoiled, Guarantee()))) < 1.15 * error_m(trips)
    assert len(protect(spoiled)) == 200


def test_trips_that_bad_fixes_do_spoil_are_dropped_after_the_noise():
    trips = raw_city(50)
    trips.lonlat[: trips.offsets[1]] = 0
    trips.lonlat[trips.offsets[1] : trips.offsets[1] + trips.counts[1] // 2] = (2.35, 48.85)
    release = protect(trips)
    assert release.dropped == {"trips still implausible after the noise": 2}
    assert ground_m(release.lonlat, np.array([-8.61, 41.15])).max() < 10_000


@pytest.mark.parametrize("centre", [(179.999, -16.5), (15.6, 78.2), (-78.5, 0.0)])
def test_any_city_is_served_alike(centre):
    assert error_m(raw_city(300, centre=centre)) == pytest.approx(error_m(raw_city(300)), rel=0.1)


@pytest.mark.parametrize("order", ORDERS)
def test_the_shortest_trips_and_uneven_times_are_released(order):
    rng, counts = np.random.default_rng(0), np.array([2, 3, 4, 5, 900])
    time_s = MONDAY_S + np.cumsum(rng.choice([0.5, 1, 20, 200], counts.sum()))
    lonlat = rng.normal([-8.61, 41.15], 1e-4, (counts.sum(), 2))
    release = protect(Trips(lonlat, time_s, np.cumsum([0, *counts]), np.arange(5)), epsilon=1e4, order=order)
    assert sorted(release.counts) == counts.tolist()
    assert ground_m(release.lonlat, np.array([-8.61, 41.15])).max() < 1000


def test_what_would_void_the_guarantee_is_refused():
    with pytest.raises(InputError, match="exact positions"):
        protect(grid_city(5))
    with pytest.raises(InputError, match="exact positions"):
        protect(replace(raw_city(5), snapped=True))
    for settings in (
        {"epsilon": 0},
        {"epsilon": np.inf},
        {"epsilon": np.nan},
        {"radius_m": -1},
        {"order": "x"},
    ):
        with pytest.raises(RequestError):
            protect(raw_city(5), **settings)


@pytest.fixture(scope="module")
def chengdu():
    return split_by_time(trajforge.read_trips(DATA / "chengdu" / "trips.csv", clean=False).sample(1500))


@needs_data
@pytest.mark.parametrize("epsilon", [1, 2, 5])
def test_on_a_city_never_seen_the_error_beats_both_baselines(chengdu, epsilon):
    ours_m = error_m(chengdu, epsilon)
    assert ours_m < error_m(chengdu, epsilon, "plain") / 5
    assert ours_m < straight_lines_error_m(chengdu, Guarantee(epsilon))


def test_both_sides_predict_better_than_one():
    trips, networks = grid_city(100), shipped_networks()
    two_way_m, one_way_m = (
        mean_error_m(trips, predicted(n, trips)) for n in (networks.two_way, networks.one_way)
    )
    assert two_way_m < 0.8 * one_way_m


def test_a_prediction_never_sees_its_own_fix_and_one_way_never_the_future():
    trips, networks = grid_city(1), shipped_networks()
    for net, fix, unchanged in (
        (networks.two_way, 0, [0]),
        (networks.two_way, 3, [3]),
        (networks.one_way, 3, [1, 2, 3]),
    ):
        lonlat = trips.lonlat.copy()
        lonlat[fix] += 1e-3
        before, after = (predicted(net, each).lonlat for each in (trips, replace(trips, lonlat=lonlat)))
        assert after[unchanged] == pytest.approx(before[unchanged], abs=1e-6)
        assert after[fix + 1] != pytest.approx(before[fix + 1], abs=1e-6)
