"""The paper's methods behind the protocol, on the CPU and on a GPU where there is one."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from cities import grid_city
from scipy.stats import ks_2samp

from trajforge.devices import choose_device
from trajforge.errors import RequestError
from trajforge.methods import method_named
from trajforge.methods.attributes import AttributeMixture, Attributes
from trajforge.methods.protocol import City, Lesson, Request
from trajforge.nets.paper import _doubled
from trajforge.training import fit
from trajforge.trips import Projection

TRIPS = grid_city(600)
CITY = City(Projection(-8.61, 41.15), "Europe/Lisbon", "2013-07-01", 15.0, 1, "", len(TRIPS))
UPDATES = {"diff-traj-paper": 90, "diff-no-unet": 100, "diff-scatter": 100, "vae": 450, "trajgan": 400}
DEVICES = sorted({"cpu", choose_device().type})
REQUEST = Request(seed=3, steps=4, eta=1.0)


def prepared(name, device="cpu"):
    return method_named(name).prepare(Lesson(CITY, TRIPS, torch.device(device), seconds=60))


@cache
def trained(name, device):
    method, (stage,) = prepared(name, device)
    fit([replace(stage, most_steps=UPDATES[name], check=None)], seconds=1e6)
    return method


@torch.no_grad()
def forged(method, request=REQUEST, blocks=range(1), observer=None):
    return method.forge(request, blocks, observer)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", UPDATES)
class TestLearned:
    def test_it_learns_how_wide_the_city_is(self, name, device):
        def error(method):
            xy_m = forged(method, replace(REQUEST, steps=20)).xy_m
            return abs(np.log(xy_m.std() / CITY.projection.to_xy(TRIPS.lonlat).std()))

        assert error(trained(name, device)) < min(0.9, error(prepared(name, device)[0]) / 2)

    def test_it_forges_the_same_after_saving(self, name, device):
        method = trained(name, device)
        settings, tensors = method.state()
        on_cpu = {key: tensor.cpu() for key, tensor in tensors.items()}
        restored = type(method).restore(CITY, json.loads(json.dumps(settings)), on_cpu, torch.device(device))
        assert np.allclose(forged(restored).xy_m, forged(method).xy_m, atol=1)

    def test_a_trip_depends_on_its_seed_and_number_alone(self, name, device):
        method = trained(name, device)
        both, second = forged(method, blocks=range(2)), forged(method, blocks=range(1, 2))
        assert np.array_equal(both.hour[method.block :], second.hour)
        assert np.median(np.abs(both.xy_m[-len(second.xy_m) :] - second.xy_m)) < 30
        assert not np.array_equal(forged(method, replace(REQUEST, seed=4), range(1, 2)).hour, second.hour)
        assert second.counts.sum() == len(second.xy_m)
        assert np.array_equal(second.duration_s, (second.counts - 1) * CITY.cadence_s)


def test_the_observer_sees_each_level_and_then_the_result():
    method, seen = trained("diff-no-unet", "cpu"), []
    draft = forged(method, observer=lambda *frame: seen.append(frame))
    assert [sigma_m for sigma_m, _, _ in seen] == pytest.approx([*method.noise_levels_m(4), 0])
    assert np.array_equal(seen[-1][1], draft.xy_m)


def test_the_gan_updates_one_player_at_a_time():
    method, (stage,) = prepared("trajgan")
    for expected in ("discriminator", "generator", "discriminator"):
        method.net.zero_grad()
        stage.loss(np.random.default_rng(0)).backward()
        moved = {name.split(".")[0] for name, each in method.net.named_parameters() if each.grad is not None}
        assert moved == {expected}


def test_up_sampling_is_linear_interpolation():
    x = torch.randn(2, 8, 3)
    expected = torch.nn.functional.interpolate(x.mT, scale_factor=2, mode="linear").mT
    assert torch.allclose(_doubled(x), expected, atol=1e-6)


def test_attributes_are_like_the_real_ones_but_none_of_them():
    real = Attributes.of(TRIPS, CITY)
    drawn = AttributeMixture.fit(real).draw(4000, np.random.default_rng(0))
    for values in (lambda a: a.hour, lambda a: a.steps, lambda a: a.distance_m):
        assert ks_2samp(values(real), values(drawn)).statistic < 0.06
    assert np.corrcoef(drawn.steps, drawn.distance_m)[0, 1] > 0.8
    assert not np.isin(drawn.distance_m, real.distance_m).any()


@pytest.mark.parametrize(("name", "spread"), [("rp", 0.01 / np.sqrt(3)), ("gp", 0.01)])
def test_shaking_moves_each_fix_by_the_papers_amount(name, spread):
    method, one = prepared(name)[0], TRIPS[:1]
    draft = forged(method, Request(real=one), range(4))
    moved = CITY.projection.to_lonlat(draft.xy_m).reshape(-1, *one.lonlat.shape) - one.lonlat
    assert moved.std(axis=(0, 1)) == pytest.approx([spread, spread], rel=0.04)
    assert (np.abs(moved).max() <= 0.01) == (name == "rp")
    with pytest.raises(RequestError, match="--trips"):
        forged(method)


def test_shaking_takes_each_real_trip_before_any_twice():
    real = TRIPS[:256]
    draft = forged(prepared("rp")[0], Request(real=real), range(2))
    assert np.array_equal(np.sort(draft.hour), np.sort(real.departure_hour(CITY.timezone)))


def test_a_network_that_pushes_points_outward_still_forges_finite_ones(monkeypatch):
    method = prepared("diff-scatter")[0]
    monkeypatch.setattr(method.net, "forward", lambda x, *_: -100 * x)
    xy_m = forged(method, replace(REQUEST, steps=50)).xy_m
    assert np.abs(xy_m).max() < 31 * method.scaling.spread_m
