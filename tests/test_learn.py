"""Training from end to end, on a simulated city in which two people have something to hide."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from cities import MONDAY_S, grid_city

import trajforge
from trajforge import InputError, RequestError, Trips, learn
from trajforge.methods.diff_traj import DiffTraj
from trajforge.methods.protocol import City, Lesson, Request
from trajforge.roads.learned import learn_streets
from trajforge.scores.leakage import audit
from trajforge.trips import Projection

GRID = Projection(-8.61, 41.15)
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available(), *["mps"] * torch.backends.mps.is_available()]
LONE_HOUSE_M, COMMUTERS_HOUSE_M = (3300, 600), (-3300, -600)
WORK_M = (900, -600)


def drive(start_m, end_m, day, person):
    path_m = np.linspace(start_m, end_m, 40) + np.random.default_rng(day).normal(0, 3, (40, 2))
    time_s = MONDAY_S + 86_400.0 * day + 8 * 3600 + 15 * np.arange(40)
    return Trips(
        GRID.to_lonlat(path_m), time_s, np.array([0, 40]), np.array([10_000 + day]), np.array([person])
    )


@pytest.fixture(scope="module")
def trips():
    commutes = [drive(COMMUTERS_HOUSE_M, WORK_M, day, 1001) for day in range(1, 81)]
    return Trips.concat([grid_city(2000, people=300), drive((0, 600), LONE_HOUSE_M, 0, 1000), *commutes])


@pytest.fixture(scope="module", params=DEVICES)
def city(request, trips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("city") / "grid"
    trajforge.train(trips, minutes=0.4, device=request.param).save(folder)
    return trajforge.load(folder, request.param)


def test_a_short_training_gives_trips_on_the_streets_and_is_audited(city):
    off_m = np.abs((GRID.to_xy(city.generate(500).lonlat) + 150) % 300 - 150).min(axis=1)
    assert (off_m < 15).mean() > 0.85
    card = city.scorecards["diff-traj"]
    # This city's AUC lies at about the audit's limit, so a pass would hang on how long training ran.
    assert card.leakage.membership_auc.value < 0.58
    assert card.leakage.thorough
    assert card.ratios["js_departure"] < 2


@pytest.mark.parametrize("house_m", [LONE_HOUSE_M, COMMUTERS_HOUSE_M])
def test_a_remote_house_is_not_saved_and_draws_no_trip(city, trips, house_m):
    house, to_xy = GRID.to_lonlat(np.array(house_m, dtype=float)), city.city.projection.to_xy
    assert np.linalg.norm(GRID.to_xy(city.split(trips)[0].lonlat) - house_m, axis=1).min() < 20
    assert np.linalg.norm(GRID.to_xy(city.generate(5000, steps=4).lonlat) - house_m, axis=1).min() > 1000
    nodes_m = city.records["diff-traj"].tensors["graph.xy_m"].numpy()
    assert np.linalg.norm(nodes_m - to_xy(house), axis=1).min() > 1000
    for end in ("origin", "destination"):
        with pytest.raises(RequestError, match="knows no street"):
            city.generate(10, **{end: (*house, 150)})


def test_asking_near_the_commuters_door_does_not_show_where_they_work(city):
    edge = GRID.to_lonlat(np.array([-1800.0, -600]))
    ends_m = GRID.to_xy(city.generate(500, origin=(*edge, 700), steps=4).destinations)
    assert (np.linalg.norm(ends_m - WORK_M, axis=1) < 300).mean() < 0.1


def test_a_failed_audit_makes_the_model_give_up_detail(trips, monkeypatch):
    cards, nodes = [], []

    def counting(*lesson):
        graph, walks = learn_streets(*lesson)
        nodes.append(len(graph.xy_m))
        return graph, walks

    def failing_once(*sides, **options):
        cards.append(card := trajforge.evaluate(*sides, **{**options, "usefulness": False}))
        failed = replace(card.leakage.membership_auc, value=0.9, p_value=0)
        return card if len(cards) > 1 else replace(card, leakage=replace(card.leakage, membership_auc=failed))

    monkeypatch.setattr(learn, "evaluate", failing_once)
    monkeypatch.setattr("trajforge.methods.diff_traj.learn_streets", counting)
    wary = trajforge.train(trips, minutes=0.05, device="cpu")
    assert len(wary.records["diff-traj"].tensors["graph.xy_m"]) == nodes[-1] < nodes[0]
    assert "gave up detail" in wary.scorecards["diff-traj"].notes[-1]
    assert np.array_equal(wary.records["diff-traj"].sample.time_s, wary.generate(500).time_s)


def test_giving_up_detail_makes_training_trips_harder_to_tell():
    """Fresh trips of the same simulated city are a holdout large enough to show a small leak."""
    taught, fresh = grid_city(1600, people=300), grid_city(6000, seed=99)
    lesson = Lesson(City(GRID, "UTC", "2013-07-01", 15, 0, "", len(taught)), taught, torch.device("cpu"), 0)
    method = DiffTraj.prepare(lesson)[0]

    def auc():
        routes = method.planner.plan(Request(), range(1), 4000).guides
        forged = Trips(GRID.to_lonlat(routes.xy_m), routes.clock_s, routes.offsets, np.arange(4000))
        return audit(forged, taught, fresh).membership_auc.value

    before = auc()
    assert method.warier(replace(lesson, wariness=1))
    assert auc() < min(before - 0.01, 0.54)


@pytest.mark.parametrize(
    ("trips", "words"),
    [
        (grid_city(150), "too few"),
        (grid_city(300, people=2), "fewer than 3 people"),
        (replace(grid_city(300), kind="raw"), "cleaned"),
    ],
)
def test_trips_that_cannot_be_learned_are_refused(trips, words):
    with pytest.raises(InputError, match=words):
        trajforge.train(trips)


def test_a_full_gpu_is_named(monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(learn, "fit", full)
    with pytest.raises(trajforge.ModelError, match="--device cpu"):
        trajforge.train(grid_city(400), minutes=0.1)


def test_training_and_sampling_import_without_the_geo_stack():
    absent = (
        "duckdb fastmm geopandas matplotlib osmnx pyogrio pyproj rich shapely sklearn streamlit typer tzfpy"
    )
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
import trajforge.learn
print(len(trajforge.load("porto").generate(10)))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "10\n"
    )
