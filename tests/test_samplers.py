"""The sampler against Gaussian data, whose denoiser and whose answer are known in closed form."""

import numpy as np
import pytest
import torch

from trajforge.diffusion.samplers import dpm_solver

MEAN, STD = 3.0, 0.5


def denoise(x, sigma):
    return MEAN + (x - MEAN) * STD**2 / (STD**2 + sigma**2)


def sample(steps, eta, watch=None):
    sigmas = np.geomspace(40, 0.005, steps).tolist()
    generator = torch.Generator().manual_seed(0)

    def noise():
        return torch.randn(40_000, generator=generator, dtype=torch.float64)

    start = MEAN + np.hypot(STD, sigmas[0]) * noise()
    return start, dpm_solver(denoise, start, sigmas, eta, noise, watch)


@pytest.mark.parametrize("eta", [0, 0.5, 1, 2])
def test_samples_have_the_datas_mean_and_spread(eta):
    _, x = sample(64, eta)
    assert x.mean().item() == pytest.approx(MEAN, abs=0.01)
    assert x.std().item() == pytest.approx(STD, rel=0.02)


def test_without_randomness_it_follows_the_exact_flow_to_second_order():
    def error(steps):
        start, x = sample(steps, 0)
        return (x - MEAN - (start - MEAN) * STD / np.hypot(STD, 40)).abs().mean().item()

    assert error(80) < 0.002
    assert 3 < error(20) / error(40) < 6


def test_the_watcher_sees_every_level_and_then_the_result():
    seen = []
    _, x = sample(6, 1, lambda *frame: seen.append(frame))
    assert [sigma for sigma, _, _ in seen] == pytest.approx([*np.geomspace(40, 0.005, 6), 0])
    assert all(torch.equal(guess, denoise(state, sigma)) for sigma, state, guess in seen[:-1])
    assert torch.equal(seen[-1][1], x)
