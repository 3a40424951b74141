import json
from dataclasses import replace

import numpy as np
import pytest
from cities import BLOCK_M, MONDAY_S, grid_city
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from trajforge.errors import ModelError
from trajforge.scores.bins import Binned, Measure
from trajforge.scores.density import Density
from trajforge.scores.evaluation import score
from trajforge.scores.summary import Summary
from trajforge.trips import Projection, Trips

PLANE = Projection(-8.61, 41.15)
TOWN = grid_city(1000, people=200)


def drives(path_m, times, person=999, fixes=60):
    """One person's drive along a line, day after day, ending with a wait at the door."""
    xy_m = np.concatenate([np.linspace(*path_m, fixes), np.tile(path_m[1], (10, 1))])
    return Trips(
        lonlat=np.tile(PLANE.to_lonlat(xy_m), (times, 1)),
        time_s=(MONDAY_S + 86_400 * np.arange(times)[:, None] + 15.0 * np.arange(len(xy_m))).ravel(),
        offsets=np.arange(times + 1) * len(xy_m),
        ids=np.arange(times),
        people=np.full(times, person),
    )


def summary_with(planted, town=TOWN):
    train, holdout = Trips.concat([town[200:], planted[1::2]]), Trips.concat([town[:200], planted[::2]])
    return Summary.of(train, holdout, PLANE, "Europe/Lisbon")


def saved(summary, path):
    summary.save(path)
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["summary"]), load_file(path)


@pytest.mark.parametrize("times", [1, 60], ids=["lone trip", "daily commute"])
def test_a_remote_house_is_in_neither_the_box_nor_the_histograms_ends_nor_the_streets(tmp_path, times):
    """Two drives of one length leave town together, and then part for houses kilometres apart."""

    def file_for(house_m):
        out, on = drives([(0, 0), (4000, 0)], times), drives([(4000, 0), house_m], times)
        lonlat = np.concatenate([out.lonlat.reshape(times, -1, 2), on.lonlat.reshape(times, -1, 2)], axis=1)
        whole = replace(drives([(0, 0), (1, 1)], times, fixes=130), lonlat=lonlat.reshape(-1, 2))
        return saved(summary_with(whole), tmp_path / "summary.safetensors")

    (header, arrays), (other_header, other_arrays) = file_for((7000, 4000)), file_for((7000, -4000))
    assert header["frame"]["east_m"] <= 2000
    assert max(header["frame"]["north_m"], -header["frame"]["south_m"]) <= 2000
    assert header["frame"]["top_distance_m"] < 8000
    assert header["frame"]["top_duration_s"] < 1500
    assert np.abs(arrays["density.cells"] * header["density"]["cell_m"]).max() < 2000
    # The box may be drawn in from a quantile that the drive moved, but only ever to where a crowd is.
    assert header["frame"]["east_m"] == other_header["frame"]["east_m"]
    for name in ("density.cells", "density.trips", "distance.counts", "duration.counts", "hourly.trips"):
        np.testing.assert_array_equal(arrays[name], other_arrays[name], name)


@pytest.mark.parametrize("times", [1, 60], ids=["lone trip", "daily commute"])
def test_a_house_in_the_middle_of_a_block_is_in_no_fine_grid(times):
    house_m = np.array([1.5, 2.5]) * BLOCK_M
    planted = drives([(house_m[0], 2 * BLOCK_M), house_m], times)
    summary = summary_with(planted)
    assert np.hypot(*(PLANE.to_xy(summary.density.lonlat) - house_m).T).min() > 100
    for size in (64, 128):
        cell = Binned(planted, summary.frame).visits(Measure("destinations", size))[0][0]
        for subject in ("points", "origins", "destinations"):
            assert cell not in summary.tallies[Measure(subject, size)].kept


def test_a_door_on_a_busy_street_shows_neither_as_a_destination_nor_as_a_glow():
    town = TOWN[np.abs(PLANE.to_xy(TOWN.destinations) - (450, 0)).max(axis=1) > 100]
    planted = drives([(300, 0), (450, 0)], 300)
    summary, without = summary_with(planted, town), summary_with(planted[:0], town)
    cell = Binned(planted, summary.frame).visits(Measure("destinations", 128))[0][0]
    assert cell not in summary.tallies[Measure("destinations", 128)].kept

    def brightest(density):
        return density.trips[np.abs(PLANE.to_xy(density.lonlat) - (400, 0)).max(axis=1) < 50].max()

    assert brightest(summary.density) <= brightest(without.density) + 4


@pytest.mark.parametrize(("people", "shown"), [([0, 0, 1, 1], False), ([0, 1, 2], True), (None, True)])
def test_a_street_needs_three_people_or_three_trips_where_none_is_named(people, shown):
    trips = drives([(4, 4), (1004, 4)], len(people or "abc"), fixes=5)
    density = Density.of_crowds(replace(trips, people=people and np.array(people)), PLANE)
    # Five fixes draw every cell of the kilometre between them.
    assert len(density.cells) == (126 if shown else 0)


def test_the_density_draws_streets_and_not_blocks():
    density = Density.of_crowds(TOWN, PLANE)
    off_street_m = np.abs((PLANE.to_xy(density.lonlat) + BLOCK_M / 2) % BLOCK_M - BLOCK_M / 2).min(axis=1)
    assert density.cell_m == 8
    assert np.average(off_street_m < 10, weights=density.trips) > 0.95


def test_one_persons_trips_leave_no_street_and_only_round_limits(tmp_path):
    trips = replace(TOWN[:100], people=np.zeros(100, dtype=np.int64))
    summary = Summary.of(trips[20:], trips[:20], PLANE, "Europe/Lisbon")
    header, arrays = saved(summary, tmp_path / "summary.safetensors")
    assert len(arrays["density.cells"]) == 0
    assert np.isnan(arrays["hourly.speed_km_h"]).all()
    assert all(header["frame"][f"{side}_m"] % 2000 == 0 for side in ("west", "south", "east", "north"))
    assert score(TOWN[100:200], summary).realism_ratio < 1.3


def test_a_saved_summary_scores_as_before(tmp_path):
    summary = summary_with(TOWN[:0])
    summary.save(tmp_path / "summary.safetensors")
    opened = Summary.load(tmp_path / "summary.safetensors")
    forged = grid_city(150, seed=3)
    assert score(forged, opened) == score(forged, summary)
    np.testing.assert_array_equal(opened.density.lonlat, summary.density.lonlat)
    np.testing.assert_array_equal(opened.hourly.speed_km_h, summary.hourly.speed_km_h)


def test_a_missing_cut_or_newer_file_gets_a_message(tmp_path):
    path = tmp_path / "summary.safetensors"
    with pytest.raises(ModelError, match="missing or damaged"):
        Summary.load(path)
    header, arrays = saved(summary_with(TOWN[:0]), path)
    cut = tmp_path / "cut.safetensors"
    cut.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(ModelError, match="missing or damaged"):
        Summary.load(cut)
    save_file(arrays, tmp_path / "newer.safetensors", {"summary": json.dumps(header | {"format": 2})})
    with pytest.raises(ModelError, match="newer trajforge"):
        Summary.load(tmp_path / "newer.safetensors")
