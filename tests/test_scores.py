import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from cities import grid_city, grid_streets
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

from trajforge.errors import InputError, RequestError
from trajforge.roads.network import Roads
from trajforge.scores.bins import DIVERGENCES, GRID_SIZES, SUBJECTS
from trajforge.scores.distributions import distributions
from trajforge.scores.divergence import jensen_shannon
from trajforge.scores.evaluation import evaluate, score
from trajforge.scores.heatmaps import heatmap
from trajforge.scores.reference import Reference
from trajforge.scores.scorecard import Scorecard
from trajforge.scores.summary import Summary
from trajforge.trips import Trips
from trajforge.trips.holdout import split

ZONE = "Europe/Lisbon"


@pytest.fixture(scope="module")
def city():
    trips = grid_city(6000)
    train, holdout = split(trips, 1)
    summary = Summary.of(train, holdout, holdout.projection, ZONE)
    return SimpleNamespace(
        trips=trips, train=train, holdout=holdout, summary=summary, split=lambda trips: split(trips, 1)
    )


@pytest.fixture(scope="module")
def strangers():
    return grid_city(5000, seed=1)


def moved(trips, east_m):
    return replace(
        trips, lonlat=trips.projection.to_lonlat(trips.projection.to_xy(trips.lonlat) + np.array([east_m, 0]))
    )


def by_the_book(forged, real):
    """The nine divergences with nothing but NumPy's histograms and SciPy's distance."""
    box = np.quantile(real.lonlat, [0.005, 0.995], axis=0).T

    def grid(lonlat, size):
        inside = np.histogram2d(*lonlat.T, size, box)[0].ravel()
        return np.append(inside, len(lonlat) - inside.sum())

    def flow(trips):
        return sum(
            np.outer(grid(a[None], 4), grid(b[None], 4))
            for a, b in zip(trips.origins, trips.destinations, strict=True)
        )

    def speeds(trips):
        return np.concatenate([steps[1:] / 15 for steps in np.split(trips.step_m, trips.offsets[1:-1])])

    def histogram(values_of):
        top = np.quantile(values_of(real), 0.99)
        return lambda trips: np.append(
            np.histogram(values_of(trips), 32, (0, top))[0], (values_of(trips) > top).sum()
        )

    counters = {
        "js_traj": lambda trips: grid(trips.lonlat, 16),
        "js_origin": lambda trips: grid(trips.origins, 16),
        "js_destination": lambda trips: grid(trips.destinations, 16),
        "js_distance": histogram(lambda trips: trips.distance_m),
        "js_fine": lambda trips: grid(trips.lonlat, 128),
        "js_flow": lambda trips: flow(trips).ravel(),
        "js_duration": histogram(lambda trips: trips.duration_s),
        "js_speed": histogram(speeds),
        "js_departure": lambda trips: np.bincount(
            (trips.departure_s // 3600 + 1).astype(int) % 24, minlength=24
        ),
    }
    return {key: jensenshannon(count(forged), count(real), base=2) ** 2 for key, count in counters.items()}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12))
def test_divergence_is_the_square_of_scipys_distance(pairs):
    counts, real = np.array([*pairs, (1, 0), (0, 1)], dtype=float).T
    assert jensen_shannon(counts, real) == pytest.approx(jensenshannon(counts, real, base=2) ** 2)


def test_the_nine_scores_are_as_defined(city, strangers):
    forged, real = moved(strangers[:300], 140), city.holdout[:400]
    card = evaluate(forged, real)
    assert card.scores == pytest.approx(by_the_book(forged, real), rel=2e-3)
    assert (card.floor, card.ratios, card.realism_ratio, card.verdict, card.leakage) == (None,) * 5


def test_scores_run_from_zero_for_the_same_trips_to_one_for_another_city(city):
    assert max(evaluate(city.holdout, city.holdout).scores.values()) < 1e-12
    assert evaluate(grid_city(50, centre=(104.06, 30.67)), city.holdout).scores["js_fine"] > 0.9


@pytest.mark.parametrize("n", [37, 850, 3300])
def test_the_floor_is_the_score_of_as_many_training_trips(city, n):
    drawn = [score(city.train.sample(n, seed), city.summary).scores for seed in range(30)]
    floor = score(city.train[:n], city.summary).floor
    assert floor == pytest.approx({key: np.mean([each[key] for each in drawn]) for key in floor}, rel=0.15)


def test_floors_of_a_training_set_too_large_to_draw_from_whole(city, strangers, monkeypatch):
    monkeypatch.setattr("trajforge.scores.reference.FLOOR_POOL", 4200)
    pooled = Reference.counted(city.train, city.holdout, frame=city.summary.frame)
    assert score(city.train, pooled).floor == pytest.approx(score(city.train, pooled).scores)
    assert score(strangers[:500], pooled).floor["js_flow"] == pytest.approx(
        score(strangers[:500], city.summary).floor["js_flow"], rel=0.05
    )


def test_the_summary_agrees_with_the_real_trips_but_for_pooled_cells(city, strangers):
    saved, live = (
        evaluate(strangers[:900], model=city),
        evaluate(strangers[:900], city.holdout, train=city.train),
    )
    for key in DIVERGENCES.keys() - {"js_fine"}:
        assert (saved.scores[key], saved.floor[key]) == pytest.approx((live.scores[key], live.floor[key]))
    assert 0.7 * live.scores["js_fine"] < saved.scores["js_fine"] <= live.scores["js_fine"]
    assert saved.leakage is None
    assert evaluate(strangers[:900], city.trips, model=city) == live


def test_real_strangers_are_as_good_as_real_and_moved_ones_are_not(city, strangers):
    assert evaluate(strangers, model=city).verdict == "As good as real"
    card = evaluate(moved(strangers, 150), model=city)
    assert card.worst_score in {"js_fine", "js_traj"}
    assert card.worst_ratio > 6
    assert card.verdict == "Far from real"
    assert card.ratios["js_speed"] == 1
    assert card.realism_ratio == pytest.approx(np.prod(list(card.ratios.values())) ** (1 / 9))


def test_a_verdict_is_always_on_4000_trips_or_as_many_as_were_trained_on(city, strangers):
    assert evaluate(strangers[:3999], model=city).verdict is None
    card = evaluate(strangers, model=city)
    assert (card.forged_trips, card.judged.forged_trips) == (5000, 4000)
    first = strangers[: card.verdict_trips]
    assert evaluate(strangers, model=city, at_verdict_size=True) == evaluate(first, model=city)
    assert evaluate(strangers[:300], city.holdout, train=city.train[:300]).verdict is not None


def test_a_scorecard_survives_json_and_its_scores_are_bare_numbers(city, strangers):
    card = evaluate(strangers[:400], city.holdout, train=city.train[:300], usefulness=True)
    data = json.loads(json.dumps(card.to_json(), allow_nan=False))
    assert Scorecard.from_json(data) == card
    assert list(data["scores"]) == [*DIVERGENCES, "membership_auc"]
    assert all(type(value) is float for value in data["scores"].values())
    assert data["realism_ratio"] == card.realism_ratio


def test_points_get_no_trip_scores(city, strangers):
    fixes = len(strangers[:200].time_s)
    points = Trips(strangers.lonlat[:fixes], strangers.time_s[:fixes], np.arange(fixes + 1), np.arange(fixes))
    for card in evaluate(points, city.trips, model=city), evaluate(strangers, model=city, points_only=True):
        assert set(card.scores) == set(card.ratios) == {"js_traj", "js_origin", "js_destination", "js_fine"}
        assert (card.realism_ratio, card.verdict, card.leakage) == (None, None, None)


def test_road_scores_stand_beside_the_real_trips_own(city, strangers):
    streets = grid_streets()
    roads = Roads(np.stack([streets[:, :-1], streets[:, 1:]], axis=2).reshape(-1, 2, 2))
    card = evaluate(moved(strangers[:100], 100), city.holdout[:100], roads=roads, points_only=True)
    assert card.real_road_scores["on_road_points"] > 0.99
    assert 0.4 < card.scores["on_road_points"] < 0.7


def test_another_file_than_the_models_gets_no_audit(city, strangers):
    card = evaluate(strangers[:500], city.trips[:3000], model=city)
    assert card.leakage is None
    assert "not the file that the model was trained on" in card.notes[0]


def test_what_is_missing_is_named(city):
    with pytest.raises(RequestError, match="--real"):
        evaluate(city.holdout)
    with pytest.raises(InputError, match="no forged trips"):
        evaluate(city.holdout[:0], model=city)
    with pytest.raises(InputError, match="no finite position"):
        evaluate(replace(city.holdout, lonlat=city.holdout.lonlat * np.nan), model=city)
    with pytest.raises(InputError, match="no real trips"):
        evaluate(city.holdout, city.holdout[:0])


def test_a_city_across_the_date_line_scores_as_any_other():
    def scores(centre):
        return evaluate(grid_city(200, 1, centre), grid_city(200, 2, centre)).scores

    assert scores((180, -16.8)) == pytest.approx(scores((178.4, -16.8)), rel=0.02)


@pytest.mark.parametrize("size", GRID_SIZES)
@pytest.mark.parametrize("subject", SUBJECTS)
def test_heatmaps_are_shares_that_add_up(city, strangers, subject, size):
    found = heatmap(strangers[:1500], city.summary, subject, size)
    assert found.real.sum() + found.real_outside + found.real_pooled == pytest.approx(1)
    assert found.forged.sum() + found.forged_outside + found.forged_pooled == pytest.approx(1)
    assert found.pooled.any() == (size > 32)
    assert found.ratio < 1.3


def test_samples_of_one_city_seldom_have_a_cell_that_differs(city):
    alarms = []
    for seed in range(20):
        train, holdout = split(city.trips[:3000], seed)
        reference = Reference.counted(None, holdout)
        forged = train.sample(1000, seed)
        alarms += [bool(heatmap(forged, reference, s, size).worst()) for s in SUBJECTS for size in (8, 32)]
    assert np.mean(alarms) <= 0.05


def test_a_cell_with_too_many_trips_is_found_where_it_is(city, strangers):
    place = np.array([-8.6025, 41.1554])
    near = np.flatnonzero(np.abs(strangers.origins - place).max(axis=1) < 0.0006)
    found = heatmap(
        Trips.concat([strangers[:1000], strangers[np.resize(near, 80)]]), city.summary, "origins", 8
    )
    worst = found.worst()[0]
    assert worst.forged > worst.real
    assert (found.corners[worst.row, worst.column] < place).all()
    assert (place < found.corners[worst.row + 1, worst.column + 1]).all()


def test_one_waiting_taxi_is_one_piece_of_evidence_however_many_its_fixes(city, strangers):
    taxi = Trips(
        np.tile([-8.6025, 41.1554], (400, 1)), 15.0 * np.arange(400), np.array([0, 400]), np.arange(1)
    )
    found = heatmap(Trips.concat([strangers[:500], taxi]), city.summary)
    assert found.difference.max() > 0.03
    assert not found.differs.any()


def test_distributions_are_in_everyday_units_and_agree_with_the_scores(city, strangers):
    card, found = score(strangers, city.summary), distributions(strangers, city.summary)
    means = [strangers.distance_m.mean() / 1000, strangers.duration_s.mean() / 60, 25, 12.5]
    for each, mean in zip(found, means, strict=True):
        assert each.forged.sum() + each.forged_beyond == pytest.approx(1)
        assert each.centres @ each.forged == pytest.approx(mean, rel=0.1)
        assert (each.divergence, each.floor) == (card.scores[each.key], card.floor[each.key])


def test_scoring_imports_nothing_that_a_bare_gpu_box_lacks():
    code = "import sys, trajforge.scores.evaluation; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"sklearn", "matplotlib", "shapely", "geopandas", "jinja2", "streamlit"} & set(loaded.split())
