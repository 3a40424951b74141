"""The Diff-Traj paper's noise schedule and its sampler.

The paper's state is xₜ = √ᾱₜ·x₀ + √(1 − ᾱₜ)·ε (its Eq. 7). Divided by √ᾱₜ that is x₀ + σₜ·ε, the state of
every sampler here, so the schedule comes down to a table of σₜ = √((1 − ᾱₜ) / ᾱₜ).
"""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from trajforge.diffusion.samplers import Denoise, Noise, Watch
from trajforge.trips.arrays import Floats, Ints

FIRST_BETA, LAST_BETA = 1e-4, 0.05


def linear_schedule(levels: int) -> Floats:
    """σₜ for t = 0…T, where β rises evenly over the T steps. σ₀ is 0."""
    alpha_bar = np.cumprod(1 - np.linspace(FIRST_BETA, LAST_BETA, levels))
    return np.concatenate([[0.0], np.sqrt(1 / alpha_bar - 1)])


def skipping(levels: int, steps: int) -> Ints:
    """The steps t that a sampler visits: evenly from T down to 1, and all of them if there are T or more."""
    return np.linspace(levels, 1, min(steps, levels)).round().astype(np.int64)


def ddim(
    denoise: Denoise, x: Tensor, sigmas: Sequence[float], eta: float, noise: Noise, watch: Watch | None = None
) -> Tensor:
    """Skip-step DDIM (Eq. 17), adding noise of variance η·β̃ₜ. With η = 1 and no skips it is DDPM (Eq. 13)."""
    for sigma, lower in zip(sigmas, [*sigmas[1:], 0.0], strict=True):
        guess = denoise(x, sigma)
        if watch:
            watch(sigma, x, guess)
        fresh_variance = eta * lower**2 * (1 - (lower / sigma) ** 2)
        x = guess.lerp(x, math.sqrt(lower**2 - fresh_variance) / sigma)
        if fresh_variance:
            x = x + noise() * math.sqrt(fresh_variance)
    if watch:
        watch(0.0, x, x)
    return x
