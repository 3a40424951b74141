"""The engine's side of the Diffusion and Sampling steps pages, on a simulated city."""

import io
from dataclasses import replace

import numpy as np
import pytest
from cities import grid_city
from PIL import Image

from trajforge.scores.animation import SHADES, evenly, line_share, pictures, shrunk, to_gif
from trajforge.scores.reference import Reference
from trajforge.scores.steps import ladder, recommend, study
from trajforge.trips import Projection

PLANE = Projection(-8.61, 41.15)
BOUNDS = tuple(PLANE.to_lonlat(np.array([[-2000.0, -2000], [2000, 2000]])).ravel())


def shaken(trips, sigma_m):
    noise_m = np.random.default_rng(0).normal(0, sigma_m, trips.lonlat.shape)
    return PLANE.to_lonlat(PLANE.to_xy(trips.lonlat) + noise_m)


def test_a_picture_has_north_up_and_ink_only_where_the_trip_is():
    trip = grid_city(1)
    along_m = np.linspace(500, 1500, len(trip.lonlat))
    trip = replace(trip, lonlat=PLANE.to_lonlat(np.stack([along_m, np.full_like(along_m, 1010)], axis=1)))
    rows, columns = np.nonzero(
        np.asarray(pictures(trip.lonlat[None], trip, BOUNDS, (200, 200))[0]) > SHADES / 4
    )
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == pytest.approx((49, 49, 125, 175), abs=2)


def test_a_gif_has_every_frame_and_its_lines_fade_in_as_the_noise_falls():
    trips = grid_city(50)
    states = np.stack([shaken(trips, sigma_m) for sigma_m in (2000, 100, 0)])
    noisy, middling, clean = line_share(states, trips)
    assert noisy < 0.02 < middling < clean == pytest.approx(1)
    assert not line_share(states, trips, points_only=True).any()
    gif = Image.open(io.BytesIO(to_gif(pictures(states, trips, BOUNDS, (160, 120)), ["a", "b", "c"])))
    assert (gif.n_frames, gif.size) == (3, (160, 120))


def test_shrinking_keeps_the_widest_noise_in_view_and_leaves_clean_trips_alone():
    trips, sigma_m = grid_city(50), np.array([50_000.0, 0])
    noisy, clean = shrunk(np.stack([shaken(trips, each) for each in sigma_m]), sigma_m, BOUNDS)
    assert PLANE.to_xy(noisy).std(axis=0) == pytest.approx([1000, 1000], rel=0.1)
    np.testing.assert_allclose(clean, trips.lonlat)


def test_thinning_keeps_both_ends():
    assert evenly(301, 4).tolist() == [0, 100, 200, 300]
    assert evenly(3, 6).tolist() == [0, 1, 2]


def test_the_ladder_spans_the_range_and_holds_the_default():
    assert ladder(2, 12, 64) == [2, 4, 8, 12, 16, 32, 64]


def test_the_fewest_steps_that_lose_nothing_are_recommended():
    reference = Reference.counted(grid_city(1000, seed=1), grid_city(500, seed=2))
    trips = grid_city(500, seed=3)

    def forge(steps):
        return trips if steps >= 8 else replace(trips, lonlat=shaken(trips, 200 / steps))

    trials = list(study(forge, [2, 4, 8, 16], reference))
    assert trials[0].ratio > trials[1].ratio > trials[2].ratio
    assert recommend(trials).steps == 8
