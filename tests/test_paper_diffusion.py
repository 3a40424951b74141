"""The paper's schedule and sampler, against its equations and the exact denoiser of a Gaussian."""

import numpy as np
import pytest
import torch

from trajforge.diffusion.paper import ddim, linear_schedule, skipping

SIGMAS = linear_schedule(300)
BETA = np.concatenate([[0], np.linspace(1e-4, 0.05, 300)])
ALPHA_BAR = np.cumprod(1 - BETA)
MEAN, SPREAD = 0.7, 0.5


def exact(x, sigma):
    return MEAN + (x - MEAN) * SPREAD**2 / (SPREAD**2 + sigma**2)


def start():
    torch.manual_seed(0)
    return MEAN + torch.randn(20_000, dtype=torch.float64) * np.hypot(SPREAD, SIGMAS[-1])


def test_the_schedule_is_the_papers():
    assert np.allclose(1 / (1 + SIGMAS**2), ALPHA_BAR)
    assert SIGMAS[1] == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("steps", [2, 7, 50, 299, 300, 500])
def test_skipping_runs_from_the_last_step_to_the_first(steps):
    visited = skipping(300, steps)
    assert (visited[0], visited[-1], len(set(visited))) == (300, 1, min(steps, 300))


def test_every_step_at_eta_1_is_ddpm():
    noises = torch.randn(301, 50, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    x = noises[0]
    for t in range(300, 0, -1):
        scaled = x / np.sqrt(ALPHA_BAR[t])
        epsilon = (scaled - exact(scaled, SIGMAS[t])) / SIGMAS[t]
        mean = (x - BETA[t] / np.sqrt(1 - ALPHA_BAR[t]) * epsilon) / np.sqrt(1 - BETA[t])  # Eq. 12
        x = mean + noises[301 - t] * np.sqrt((1 - ALPHA_BAR[t - 1]) / (1 - ALPHA_BAR[t]) * BETA[t])  # Eq. 10
    first = noises[0] / np.sqrt(ALPHA_BAR[300])
    assert torch.allclose(ddim(exact, first, SIGMAS[:0:-1].tolist(), 1.0, iter(noises[1:]).__next__), x)


@pytest.mark.parametrize("eta", [0.0, 0.4, 1.0])
def test_the_sampler_draws_the_gaussian(eta):
    x = ddim(exact, start(), SIGMAS[:0:-1].tolist(), eta, lambda: torch.randn(20_000, dtype=torch.float64))
    assert x.mean().item() == pytest.approx(MEAN, abs=0.01)
    assert x.std().item() == pytest.approx(SPREAD, rel=0.035)


def test_eta_0_takes_no_noise_and_nears_the_exact_flow_with_more_steps():
    x = start()
    flow = MEAN + (x - MEAN) * SPREAD / np.hypot(SPREAD, SIGMAS[-1])
    ends = [ddim(exact, x, SIGMAS[skipping(300, steps)].tolist(), 0.0, None) for steps in (10, 50, 300)]
    errors = [(end - flow).std().item() for end in ends]
    assert errors[0] > 3 * errors[1] > 9 * errors[2]
