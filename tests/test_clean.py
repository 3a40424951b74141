from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cities import MONDAY_S, grid_city
from hypothesis import given, settings
from hypothesis import strategies as st
from sheets import assert_same, fix_rows

from trajforge import InputError, Trips, read_trips
from trajforge.trips import Projection, blocks, clean
from trajforge.trips.overview import overview
from trajforge.trips.write import FORMATS

PORTO = Projection(-8.61, 41.15)


def driving(east_m, seconds=None, name=1):
    """One vehicle along one street, a fix every 15 s unless told."""
    east_m = np.asarray(east_m, dtype=float)
    seconds = 15 * np.arange(len(east_m)) if seconds is None else np.asarray(seconds)
    lon, lat = PORTO.to_lonlat(np.stack([east_m, 0 * east_m], axis=1)).T
    return pd.DataFrame({"trip_id": name, "time": MONDAY_S + seconds, "lon": lon, "lat": lat})


def east_of(trips):
    return PORTO.to_xy(trips.lonlat)[:, 0].round().tolist()


@pytest.mark.parametrize("wrong", [[5], [5, 6], [5, 6, 7], [5, 7, 9]], ids=str)
def test_spikes_are_mended_and_their_neighbours_stay(wrong):
    east_m = np.arange(20) * 100.0
    east_m[wrong] += 5000
    trips = read_trips(driving(east_m))
    assert east_of(trips) == list(range(0, 2000, 100))
    assert trips.dropped == {"fixes in a spike": len(wrong)}


def test_a_jump_cuts_off_the_shorter_side():
    trips = read_trips(driving([0, 100, 200, *range(5000, 6000, 100)]))
    assert east_of(trips) == list(range(5000, 6000, 100))
    assert trips.dropped == {"fixes cut off by a jump": 3}


def test_no_line_is_drawn_across_a_gap():
    trips = read_trips(driving([*range(0, 1000, 100), *range(2000, 3000, 100)], np.r_[0:150:15, 330:480:15]))
    assert trips.counts.tolist() == [10, 10]
    assert trips.ids.tolist() == ["1", "1#2"]


@pytest.mark.parametrize(("minutes", "counts"), [(3, [32]), (30, [11, 11])])
def test_a_long_stop_ends_a_trip_and_a_red_light_does_not(minutes, counts):
    standing = 1000 + np.random.default_rng(0).normal(0, 3, minutes * 4)
    trips = read_trips(driving([*np.arange(10) * 80 + 200, *standing, *np.arange(10) * 80 + 1080]))
    assert trips.counts.tolist() == counts


def test_an_id_may_be_missing_or_used_again():
    city = grid_city(6)
    city = replace(city, time_s=city.time_s + 86400 * city.trip_of_fix)
    assert_same(read_trips(fix_rows(city).assign(trip_id=1)), city, ids=False)
    assert_same(read_trips(fix_rows(city).drop(columns="trip_id")), city, ids=False)


@pytest.mark.parametrize(
    ("steps_s", "cadence_s"),
    [((1, 1), 10), ((3, 3), 12), ((25, 25), 25), ((300, 300), 300), ((5, 20), 15), ((50, 70), 60)],
)
def test_any_rate_comes_to_one_cadence_on_the_same_path(steps_s, cadence_s):
    seconds = np.cumsum([0, *np.random.default_rng(0).uniform(*steps_s, 80)])
    trips = read_trips(driving(2 * seconds, seconds))
    assert len(trips) == 1
    assert set(np.diff(trips.time_s)) == {cadence_s}
    assert east_of(trips)[:-1] == (2 * (trips.time_s[:-1] - MONDAY_S)).tolist()
    assert east_of(trips)[-1] == round(2 * seconds[-1])


def test_a_slow_logger_among_fast_ones_is_not_cut_to_pieces():
    fast, slow = np.arange(3000), np.arange(0, 1500, 300)
    assert len(read_trips(pd.concat([driving(5 * fast, fast), driving(5 * slow, slow, name=2)]))) == 2


def test_a_logger_that_changes_its_rate_keeps_its_slow_hours():
    seconds = np.r_[0:3000:300, 3000:6000:5]
    assert read_trips(driving(5 * seconds, seconds)).distance_m == pytest.approx([5 * seconds[-1]], rel=1e-3)


def test_ids_that_each_hold_many_trips_count_as_people():
    city = grid_city(12)
    rows = fix_rows(replace(city, time_s=city.time_s + 86400 * city.trip_of_fix))
    assert read_trips(rows).people is None
    assert read_trips(rows.assign(trip_id=rows.trip_id // 4)).people.tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_short_trips_count_and_standing_still_does_not():
    rows = [driving([0, 400], name=1), driving([0], name=2), driving([0, 5, 2, 9], name=3)]
    trips = read_trips(pd.concat(rows))
    assert trips.ids.tolist() == [1]
    assert trips.dropped == {"trips of a single fix": 1, "trips that go nowhere": 1}


@pytest.mark.parametrize("centre", [(179.999, -16.8), (-78.5, 0.0), (0.0, 51.5)], ids=str)
def test_a_city_is_found_despite_outliers_wherever_it_is(centre):
    city, stray = grid_city(40, centre=centre), grid_city(1, centre=(2.35, 48.86))
    trips = read_trips(pd.concat([fix_rows(city), fix_rows(stray).assign(trip_id=99)]))
    assert_same(trips, city)
    assert trips.dropped == {"trips that go far from the city": 1}
    west, _, east, _ = overview(trips).bounds
    assert (east - west) % 360 < 0.1
    halved = read_trips(fix_rows(city), cadence_s=7.5)
    assert halved.distance_m == pytest.approx(city.distance_m, abs=1)


def test_the_way_to_the_airport_stays():
    rows = pd.concat(
        [
            fix_rows(grid_city(40)).rename(columns={"timestamp": "time"}),
            driving(range(0, 30_000, 400), name=99),
        ]
    )
    assert read_trips(rows).distance_m.max() > 29_000


def test_two_cities_get_a_message_whose_box_picks_one():
    porto, lisbon = grid_city(20), grid_city(10, centre=(-9.14, 38.72))
    rows = fix_rows(Trips.concat([porto, replace(lisbon, ids=lisbon.ids + 20)]))
    with pytest.raises(InputError, match=r"several far-apart cities.*\(20 trips\).*\(10 trips\)") as raised:
        read_trips(rows)
    bbox = str(raised.value).split("--bbox=")[2].split()[0]
    assert_same(read_trips(rows, bbox=bbox), lisbon, ids=False)


def messy_tracks(seed):
    """Days of driving, with stops, silences, spikes, jumps, repeats and lost fixes."""
    rng = np.random.default_rng(seed)
    n, rate_s = 400, rng.choice([2, 15, 60, 200])
    steps_s = np.ceil(rate_s * rng.uniform(0.5, 1.5, n)) * rng.choice([0, 1, 100], n, p=[0.03, 0.95, 0.02])
    moving = np.repeat(rng.random(n // 20) < 0.8, 20)
    steps_m = rng.normal(0, 6, (n // 10, 2)).repeat(10, axis=0) * (np.minimum(steps_s, 60) * moving)[:, None]
    xy_m = np.cumsum(steps_m + 4000 * (rng.random((n, 1)) < 0.005), axis=0) + 9000 * (
        rng.random((n, 1)) < 0.02
    )
    lon, lat = (PORTO.to_lonlat(xy_m) * (rng.random((n, 1)) > 0.02)).T
    return pd.DataFrame(
        {"taxi": np.arange(n) // 150, "time": MONDAY_S + np.cumsum(steps_s), "lon": lon, "lat": lat}
    )


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6))
def test_cleaning_any_tracks_keeps_its_promises_in_any_order_of_rows(seed):
    rows = messy_tracks(seed)
    trips = read_trips(rows)
    (cadence_s,) = set(np.delete(np.diff(trips.time_s), trips.offsets[1:-1] - 1))
    assert trips.counts.min() >= 2
    assert trips.step_m.max() <= 50 * 1.5 * cadence_s
    assert len(set(trips.ids)) == len(trips)
    assert_same(read_trips(rows.sample(frac=1, random_state=0)), trips)


@settings(max_examples=18, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from([each.suffix for each in FORMATS.values()]))
def test_writing_and_cleaning_give_the_same_in_either_order(tmp_path_factory, seed, suffix):
    rows, path = messy_tracks(seed).round(6), tmp_path_factory.getbasetemp() / f"messy{suffix}"
    trips = read_trips(rows)
    read_trips(rows, clean=False).write(path)
    assert_same(read_trips(path), trips)
    trips.write(path)
    back = read_trips(path, clean=False)
    assert_same(back[np.argsort(back.departure_s)], trips[np.argsort(trips.departure_s)], degrees=6e-7)


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    whole = read_trips(messy_tracks(1))
    monkeypatch.setattr(clean, "blocks_of", lambda trips: blocks.blocks_of(trips, 10))
    in_blocks = read_trips(messy_tracks(1))
    assert_same(in_blocks, whole)
    assert in_blocks.dropped == whole.dropped
