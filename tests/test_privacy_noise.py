"""The noise against the proof in docs/privacy.md. Tests that draw real entropy fail by chance under 1e-6."""

from dataclasses import replace

import numpy as np
import pytest
from cities import grid_city
from pyproj import Geod
from scipy import stats

from trajforge.privacy import mechanism
from trajforge.privacy.budget import AXIS_SENSITIVITY, CUBE_SENSITIVITY, ORDERS, Budget, Guarantee
from trajforge.privacy.mechanism import add_noise
from trajforge.privacy.noise import Entropy, Rehearsal, cube_noise
from trajforge.privacy.planes import Planes, to_xyz
from trajforge.privacy.predict import clamp
from trajforge.privacy.release import protect
from trajforge.trips import Projection, Trips

WGS84 = Geod(ellps="WGS84")


class Silence:
    """Adds no noise, and notes the Laplace scales that it was asked for."""

    def __init__(self):
        self.scales = []

    def laplace(self, scales):
        self.scales.append(scales)
        return np.zeros(len(scales), dtype=np.int64)

    def below(self, bounds):
        return (bounds - 1) // 2


def moved(trips, azimuth, metres):
    n = len(trips.time_s)
    lon, lat, _ = WGS84.fwd(*trips.lonlat.T, np.broadcast_to(azimuth, n), np.full(n, metres))
    return replace(trips, lonlat=np.stack([lon, lat], axis=1))


def parked(n, fixes=4):
    """The same short stop, n times over."""
    return Trips(
        np.tile([-8.61, 41.15], (n * fixes, 1)),
        np.tile(15.0 * np.arange(fixes), n),
        fixes * np.arange(n + 1),
        np.arange(n),
    )


def proven_epsilon(here, there):
    """The most that the samples prove, at 1e-9 a bound, of log P(there > t) / P(here > t), and its mirror."""
    worst = 0.0
    for low, high in ((here, there), (-there, -here)):
        cuts = np.quantile(high, [0.5, 0.7, 0.8, 0.9, 0.95, 0.98])
        rare, common = ((sample[:, None] > cuts).sum(axis=0) for sample in (low, high))
        at_least = stats.beta.ppf(1e-9, common, len(high) - common + 1)
        at_most = stats.beta.isf(1e-9, rare + 1, len(low) - rare)
        worst = max(worst, np.log(at_least / at_most).max())
    return worst


@pytest.mark.parametrize("randomness", [Entropy(), Rehearsal(0)], ids=["entropy", "rehearsal"])
def test_cube_noise_has_exactly_the_law_of_the_proof(randomness):
    n, sensitivity, epsilon = 20_000, 1, 1.5
    drawn = cube_noise(np.arange(n), 2, sensitivity, np.full(n, epsilon), randomness)
    cells = np.stack(np.meshgrid(*[np.arange(-40, 41)] * 2, indexing="ij"), axis=-1)
    # The least side whose box holds the cell: axis i of that box has side + i + 1 integers, about 0.
    side = (np.where(cells > 0, 2 * cells - 1, -2 * cells) - [0, 1]).max(axis=-1).clip(min=0)
    law = np.exp(-epsilon / (2 * sensitivity) * side)
    law /= law.sum()
    assert np.log(law[1:, 1:] / law[:-1, :-1]).max() == pytest.approx(epsilon)

    seen = np.histogram2d(*drawn.T, bins=[np.arange(-40.5, 41)] * 2)[0]
    often = n * law > 20
    counts, expected = np.append(seen[often], n - seen[often].sum()), np.append(law[often], law[~often].sum())
    assert stats.chisquare(counts, n * expected).pvalue > 1e-7


def test_opendp_draws_each_value_at_its_own_scale():
    scales = np.tile([5000.0, 30.0, 700.0], 8000)
    drawn = Entropy().laplace(scales).reshape(-1, 3)
    assert np.abs(drawn).mean(axis=0) == pytest.approx([5000, 30, 700], rel=0.07)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("people", [None, 4])
def test_the_scales_spend_each_owners_epsilon_and_no_more(order, people):
    budget, silence = Budget(grid_city(12, people=people), Guarantee(1.5, 80), order), Silence()
    add_noise(budget, silence)
    for_planes, for_paths = silence.scales
    spent = 2 * CUBE_SENSITIVITY / for_planes[np.cumsum(3 * budget.trips_an_owner + 1) - 1]
    if order == "noise-first":
        draws = 2 * np.bincount(budget.owners, budget.windows.counts).astype(int) + 1
        assert len(for_paths) == draws.sum()
        spent += 2 * CUBE_SENSITIVITY / for_paths[np.cumsum(draws) - 1]
    else:
        spent += np.bincount(
            budget.owners[budget.trips.trip_of_fix], AXIS_SENSITIVITY[order] / for_paths[::2]
        )
    assert spent == pytest.approx(1.5)


def test_plain_noise_is_root_two_radii_a_fix_over_epsilon_on_each_axis():
    trips = parked(3000, fixes=5)
    miss_m = Projection(-8.61, 41.15).to_xy(protect(trips, order="plain").lonlat)
    assert np.abs(miss_m).mean(axis=0) == pytest.approx(np.sqrt(2) * 100 * 5 / 2, rel=0.06)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("centre", [(-8.61, 41.15), (179.999, 0.0), (15.6, 78.2), (-70.0, -89.9)])
def test_no_neighbour_moves_a_value_past_its_sensitivity(order, centre, monkeypatch):
    # Neighbours are compared given the same plane, as the proof does; this one is well off the trips.
    monkeypatch.setattr(mechanism, "to_lonlat", lambda xyz: np.tile(np.multiply(centre, 0.97), (len(xyz), 1)))
    trips, rng = grid_city(30, centre=centre), np.random.default_rng(0)
    trips.lonlat[::17] += 0.05
    guarantee = Guarantee()
    here = add_noise(Budget(trips, guarantee, order), Silence()).xy_m
    worst = 0
    for azimuth in (0, 45, 90, *rng.uniform(0, 360, (3, len(trips.time_s)))):
        there = add_noise(Budget(moved(trips, azimuth, 100), guarantee, order), Silence()).xy_m
        steps = np.round(np.abs(there - here) / guarantee.step_m)
        worst = max(worst, steps.max() if order == "noise-first" else steps.sum(axis=1).max())
    limit = AXIS_SENSITIVITY.get(order, CUBE_SENSITIVITY)
    assert 0.6 * limit < worst <= limit


def test_the_plane_is_chosen_from_noised_values():
    up = add_noise(Budget(parked(2000), Guarantee()), Rehearsal(0)).planes.up
    off_km = np.linalg.norm(up - up.mean(axis=0), axis=1) * 6371
    assert 150 < off_km.mean() < 350


def test_planes_give_back_what_they_were_given_anywhere():
    lonlat = np.array([[179.9999, -16.5], [-179.9999, -16.5], [0.0, 89.99], [104.06, 30.66]])
    planes, trip = Planes.touching(lonlat * [1, 0.9] + [7, 0]), np.arange(4)
    assert planes.lift(planes.flatten(to_xyz(lonlat), trip), trip) == pytest.approx(lonlat, abs=1e-7)


def test_a_wild_prediction_is_clamped():
    fixes_m = np.full((4, 2), 10.0)
    wild_m = np.array([[13.0, 14.0], [3e9 + 10, 4e9 + 10], [np.nan, 10], [np.inf, 10]])
    assert clamp(wild_m, fixes_m, 25) == pytest.approx(np.array([[13, 14], [25, 30], [10, 10], [10, 10]]))


@pytest.mark.parametrize(("order", "azimuth"), [("noise-first", 90), *((order, 45) for order in ORDERS)])
def test_neighbouring_trips_stay_within_epsilon(order, azimuth):
    trips, towards = parked(4000), [np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))]

    def how_far(source):
        xy_m = Projection(-8.61, 41.15).to_xy(protect(source, epsilon=1, order=order).lonlat)
        return (xy_m @ towards).reshape(-1, 4).mean(axis=1)

    here = how_far(trips)
    assert proven_epsilon(here, how_far(moved(trips, azimuth, 100))) <= 1
    # The test has teeth: trips that are not neighbours fail it.
    assert proven_epsilon(here, how_far(moved(trips, azimuth, 800))) > 1


@pytest.mark.parametrize(("order", "azimuth"), [("noise-first", 90), ("plain", 45)])
def test_the_worst_neighbour_uses_up_epsilon(order, azimuth):
    """The likelihood-ratio test on the noised values: noise short by √2 would fail, as would wasted noise."""
    trips, plane = parked(60_000, fixes=2), Projection(-8.61, 41.15)
    shift_m = 100 * np.array([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))])

    def evidence(source, seed):
        noised = add_noise(Budget(source, Guarantee(1), order), Rehearsal(seed))
        xy_m = plane.to_xy(noised.planes.lift(noised.xy_m, noised.trip)).reshape(-1, 2, 2)
        norm = np.max if order == "noise-first" else np.sum
        return norm(np.abs(xy_m), axis=(1, 2)) - norm(np.abs(xy_m - shift_m), axis=(1, 2))

    jitter = np.random.default_rng(0).normal(0, 1e-3, (2, len(trips)))
    here, there = evidence(trips, 1) + jitter[0], evidence(moved(trips, azimuth, 100), 2) + jitter[1]
    assert 0.75 < proven_epsilon(here, there) <= 1
