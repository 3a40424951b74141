"""Forging with the shipped city, and keeping a city on disk."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import trajforge
from trajforge import Area, Conditions, ModelError, RequestError, Trips
from trajforge.methods import NAMES, method_named

FORMAT_1 = Path(__file__).parent / "models" / "format-1"
STATION, BOAVISTA = (-8.5855, 41.1487, 400), (-8.6291, 41.1579, 500)


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "city")


def test_a_seed_repeats_its_trips_whatever_the_count(model):
    few, many = model.generate(150, seed=4), model.generate(400, seed=4)
    assert np.array_equal(few.lonlat, many[:150].lonlat)
    assert np.array_equal(few.time_s, many[:150].time_s)
    assert many.ids.tolist() == list(range(400))
    assert not np.array_equal(few.counts, model.generate(150, seed=5).counts)


def test_two_cores_forge_what_one_does(model):
    alone, threads = model.generate(600, steps=3), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert np.array_equal(model.generate(600, steps=3).lonlat, alone.lonlat)
    finally:
        torch.set_num_threads(threads)


def test_other_steps_draw_the_same_trips(model):
    rough, fine = model.generate(200, steps=4), model.generate(200, steps=24)
    assert np.array_equal(rough.time_s, fine.time_s)
    assert np.abs(rough.destinations - fine.destinations).max() < 0.003
    assert not np.array_equal(rough.lonlat, fine.lonlat)


def test_shards_add_up_to_the_whole(model):
    parts = Trips.concat([batch for k in range(3) for batch in model.stream(500, shard=(k, 3), steps=2)])
    assert np.array_equal(parts[np.argsort(parts.ids)].lonlat, model.generate(500, steps=2).lonlat)


@pytest.mark.parametrize("date", ["2024-03-31", "2024-10-27"])
def test_trips_leave_on_the_day_asked_for_even_as_the_clocks_change(model, date):
    trips = model.generate(500, date=date, steps=2)
    departures = pd.to_datetime(trips.departure_s, unit="s", utc=True).tz_convert("Europe/Lisbon")
    assert set(departures.strftime("%Y-%m-%d")) == {date}
    assert np.array_equal(trips.duration_s, 15 * (trips.counts - 1))


def test_the_shipped_city_is_realistic_and_passed_its_audit(model):
    card = trajforge.evaluate(model.generate(4000), model=model)
    assert card.realism_ratio <= 1.15
    assert card.worst_ratio <= 1.6
    assert model.scorecards["diff-traj"].leakage.passed


def test_the_film_ends_on_the_trips_that_are_generated(model):
    film = model.denoising(50, steps=8, seed=2)
    assert len(film.sigma_m) == 9
    assert film.states[-1] == pytest.approx(model.generate(50, steps=8, seed=2).lonlat, abs=1e-6)
    stray = np.abs(film.states - film.states[-1]).mean(axis=(1, 2))
    assert (np.diff(stray) < 0).all()


@pytest.mark.parametrize(
    "asked",
    [
        {"origin": STATION, "destination": BOAVISTA, "depart": "07:00-09:00"},
        {"destination": "-8.6107,41.1456,150"},
        {"depart": "23:40-00:20", "distance_km": "2-2.5"},
        {"origin": BOAVISTA, "distance_km": (12, 20)},
    ],
)
def test_every_trip_meets_every_condition_and_they_vary(model, asked):
    trips = model.generate(200, **asked)
    assert len(trips) == 200
    assert Conditions.parse(**asked).met_by(trips, "Europe/Lisbon").all()
    assert len(np.unique(trips.counts)) > 10
    assert len(np.unique(trips.distance_m.round(-1))) > 30


def test_ends_are_not_piled_on_the_circles_edge(model):
    area = Area(*BOAVISTA)
    assert (area.distance_m(model.generate(300, origin=area).origins) > 0.9 * area.radius_m).mean() < 0.35


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ({"origin": (41.15, -8.61, 500)}, "longitude first"),
        ({"origin": (-8.61, 41.15, 149)}, "at least 150 m"),
        ({"distance_km": "400-500"}, "Next to no trip"),
        ({"origin": STATION, "destination": BOAVISTA, "distance_km": "0-1"}, "between those places"),
        ({"depart": "7-9"}, "07:00-09:00"),
        ({"steps": 1000}, "steps"),
        ({"eta": -1}, "eta"),
        ({"seed": -1}, "seed"),
        ({"date": "1 July"}, "2013-07-01"),
        ({"method": "gan"}, "Choose from"),
        ({"method": "rp"}, "--trips"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(model, order, words):
    with pytest.raises(RequestError, match=words):
        model.generate(100, **order)


def test_format_1_opens_whole():
    """The folder is never remade: it is a model as the first release saved it, of a simulated grid."""
    city = trajforge.load(FORMAT_1, "cpu")
    then = city.scorecards["diff-traj"]
    now = trajforge.evaluate(city.generate(then.forged_trips), model=city)
    assert now.floor["js_traj"] == pytest.approx(then.floor["js_traj"])
    assert now.realism_ratio == pytest.approx(then.realism_ratio, rel=0.15)
    assert then.leakage.passed


def test_a_saved_model_forges_the_same_trips_and_is_not_overwritten_unasked(saved, tmp_path):
    city = trajforge.load(saved)
    city.save(tmp_path / "copy")
    assert np.array_equal(trajforge.load(tmp_path / "copy").generate(50).lonlat, city.generate(50).lonlat)
    with pytest.raises(ModelError, match="already holds a model"):
        city.save(saved)
    (saved / "notes.txt").write_text("mine")
    city.save(saved, overwrite=True)
    assert (saved / "notes.txt").read_text() == "mine"
    with pytest.raises(ModelError, match="other files"):
        city.save(tmp_path, overwrite=True)


def test_a_full_disk_leaves_the_old_model_whole(saved, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    city, before = trajforge.load(saved), {path: path.read_bytes() for path in saved.iterdir()}
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(ModelError, match="No space left"):
        city.save(saved, overwrite=True)
    assert {path: path.read_bytes() for path in saved.parent.glob("*/*")} == before


@pytest.mark.parametrize("name", ["manifest.json", "summary.safetensors", "diff-traj.safetensors"])
def test_a_truncated_model_is_called_damaged(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:-200])
    with pytest.raises(ModelError, match="damaged"):
        trajforge.load(saved)


def test_a_saved_sample_is_the_methods_first_trips_and_may_be_absent(model, tmp_path):
    sample, again = model.records["diff-traj"].sample, model.generate(500)
    assert np.array_equal(sample.time_s, again.time_s)
    assert np.median(np.abs(sample.lonlat - again.lonlat)) < 1e-4
    assert trajforge.load(FORMAT_1).records["diff-traj"].sample is None

    model.save(tmp_path / "copy")
    assert np.array_equal(trajforge.load(tmp_path / "copy").records["diff-traj"].sample.lonlat, sample.lonlat)
    (tmp_path / "copy" / "samples.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="damaged"):
        trajforge.load(tmp_path / "copy")


def test_porto_comes_with_every_learned_method(model):
    assert model.methods == [name for name in NAMES if method_named(name).learned]
    ours, *others = (card.realism_ratio - 1 for card in model.scorecards.values() if card.realism_ratio)
    assert ours <= min(others) / 2
    for name in model.methods:
        trips = model.generate(20, method=name, steps=5 if model.sampling(name) else None)
        assert np.median(trips.lonlat, axis=0) == pytest.approx((-8.62, 41.16), abs=0.05)


def test_a_newer_format_asks_for_an_upgrade(saved):
    manifest = json.loads((saved / "manifest.json").read_text())
    (saved / "manifest.json").write_text(json.dumps({**manifest, "format": 2}))
    with pytest.raises(ModelError, match="newer trajforge"):
        trajforge.load(saved)
