from dataclasses import replace

import numpy as np
import pytest
import torch
from cities import DATA, grid_city, needs_data
from scipy.spatial.distance import cdist
from scipy.stats import fisher_exact, mannwhitneyu

from trajforge.forging import Forge
from trajforge.methods.protocol import City, Lesson, Request
from trajforge.methods.vae import Vae
from trajforge.scores.evaluation import evaluate
from trajforge.scores.leakage import audit, closest_pairs
from trajforge.training import fit
from trajforge.trips import Trips


def scattered(n, seed):
    """Trips of several towns side by side, so that chance gives few near copies and many lone places."""
    trips = grid_city(n, seed)
    shift = np.random.default_rng(seed).normal(0, 0.02, (n, 2))
    return replace(trips, lonlat=trips.lonlat + np.repeat(shift, trips.counts, axis=0))


def shaken(trips, by_m):
    return replace(
        trips, lonlat=trips.lonlat + np.random.default_rng(0).normal(0, by_m / 1e5, trips.lonlat.shape)
    )


def failures(leakage):
    return {key for key, test in leakage.tests.items() if test.failed}


TRAIN, HOLDOUT, STRANGERS = scattered(4000, 1), scattered(1000, 2), scattered(4000, 3)


def test_strangers_pass():
    leakage = audit(STRANGERS, TRAIN, HOLDOUT)
    assert leakage.passed
    assert leakage.thorough
    assert leakage.membership_auc.low < 0.5 < leakage.membership_auc.high
    assert leakage.lone_places.low < 0 < leakage.lone_places.high
    assert not audit(STRANGERS[:100], TRAIN, HOLDOUT).thorough


def test_strangers_are_seldom_accused_however_the_trips_fall():
    everyone, rng = STRANGERS[:900], np.random.default_rng(0)
    deals = (np.split(rng.permutation(900), [400, 800]) for _ in range(100))
    assert sum(not audit(*(everyone[hand] for hand in deal)).passed for deal in deals) <= 3


def test_a_copier_scores_perfectly_and_fails_every_test():
    card = evaluate(shaken(TRAIN, 1), HOLDOUT, train=TRAIN)
    assert card.realism_ratio < 1.02
    assert card.scores["membership_auc"] > 0.999
    assert failures(card.leakage) == set(card.leakage.tests)
    assert card.verdict == "Leaks training trips"


def test_a_copier_of_one_trip_in_a_hundred_is_caught_though_the_auc_misses_it():
    leakage = audit(Trips.concat([shaken(TRAIN[:40], 10), STRANGERS[40:]]), TRAIN, HOLDOUT)
    assert failures(leakage) == {"near_copies", "closest_copies"}
    assert leakage.near_copies.low < 0.01 < leakage.near_copies.high


def test_it_is_caught_too_where_many_trips_have_a_twin_by_chance():
    everyone, rng = grid_city(9000), np.random.default_rng(0)
    for _ in range(3):
        train, strangers, holdout = (everyone[hand] for hand in np.split(rng.permutation(9000), [4000, 8000]))
        innocent = audit(strangers, train, holdout)
        assert innocent.passed
        assert innocent.near_copies.holdout_hits > 100
        assert "closest_copies" in failures(audit(Trips.concat([train[:40], strangers[40:]]), train, holdout))


def test_sampling_a_large_city_still_catches_it(monkeypatch):
    monkeypatch.setattr("trajforge.scores.leakage.MOST_RANKED", 300)
    monkeypatch.setattr("trajforge.scores.leakage.MOST_SEARCHED", 3500)
    leakage = audit(Trips.concat([shaken(TRAIN[:40], 10), STRANGERS[40:]]), TRAIN, HOLDOUT)
    assert (leakage.membership_auc.training, leakage.near_copies.training) == (300, 3500)
    assert failures(leakage) == {"near_copies", "closest_copies"}


def test_new_routes_to_real_doors_are_caught_by_lone_places_alone():
    lonlat = STRANGERS.lonlat.copy()
    lonlat[STRANGERS.offsets[1:401] - 1] = TRAIN.destinations[:400]
    assert failures(audit(replace(STRANGERS, lonlat=lonlat), TRAIN, HOLDOUT)) == {"lone_places"}


def test_an_overtrained_model_is_caught(monkeypatch):
    monkeypatch.setattr(Vae, "stops_early", False)
    monkeypatch.setattr(Vae, "batch", 32)
    trips, cpu = grid_city(700), torch.device("cpu")
    train, holdout = trips[:30], trips[30:]
    city = City(trips.projection, "UTC", "2013-07-01", 15.0, 0, "", len(train))

    def audited_after(updates):
        method, (stage,) = Vae.prepare(Lesson(city, train, cpu, seconds=0))
        fit([replace(stage, most_steps=updates)], seconds=1e6)
        forged = Trips.concat(list(Forge(method, city, cpu, Request(), city.date).stream(4000)))
        return audit(forged, train, holdout)

    assert audited_after(60).passed
    assert "membership_auc" in failures(audited_after(1200))


def test_the_figures_are_those_of_brute_force_and_scipy():
    train, holdout = TRAIN[:500], HOLDOUT[:200]
    forged = Trips.concat([shaken(train[:30], 25), shaken(holdout[:5], 25), STRANGERS[:500]])
    leakage, plane = audit(forged, train, holdout), holdout.projection

    def shapes(trips):
        return trips.evenly_spaced(16, plane).reshape(len(trips), -1)

    def ends(trips):
        return plane.to_xy(np.concatenate([trips.origins, trips.destinations]))

    near, far = (cdist(shapes(side), shapes(forged)).min(axis=1) / 4 for side in (train, holdout))
    ranks = mannwhitneyu(far, near, alternative="greater")
    assert leakage.membership_auc.value == pytest.approx(ranks.statistic / (500 * 200), abs=1e-4)
    assert leakage.membership_auc.p_value == pytest.approx(ranks.pvalue, rel=0.01)

    real = np.concatenate([ends(train), ends(holdout)])
    lone, hit = (cdist(real, real) <= 100).sum(axis=1) == 1, cdist(real, ends(forged)).min(axis=1) <= 30
    for test, sides in (
        (leakage.near_copies, (near <= 50, far <= 50)),
        (leakage.lone_places, (hit[:1000][lone[:1000]], hit[1000:][lone[1000:]])),
    ):
        assert [(test.training_hits, test.training), (test.holdout_hits, test.holdout)] == [
            (side.sum(), len(side)) for side in sides
        ]
        table = [[side.sum(), (~side).sum()] for side in sides]
        assert test.p_value == pytest.approx(fisher_exact(table, alternative="greater").pvalue)


def test_the_closest_pairs_are_the_copies():
    pairs = closest_pairs(Trips.concat([STRANGERS[:500], shaken(TRAIN[700:703], 3)]), TRAIN, n=4)
    assert set(pairs.real.ids[:3]) == {700, 701, 702}
    assert list(pairs.real.ids[:3]) == list(pairs.forged.ids[:3])
    assert pairs.distance_m[2] < 10 < 30 < pairs.distance_m[3]


@needs_data
def test_on_porto_real_strangers_pass_and_a_copier_of_one_in_a_hundred_fails():
    from trajforge.trips.read import read_trips

    trips = read_trips(DATA / "porto" / "trips.csv")
    deal = np.random.default_rng(0).permutation(len(trips))
    train, strangers, holdout = (trips[hand] for hand in np.split(deal, [4000, 8000]))
    assert audit(strangers, train, holdout).passed
    assert not audit(Trips.concat([train[:40], strangers[40:]]), train, holdout).passed
