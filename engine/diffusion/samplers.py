"""Samplers: plain functions of a denoiser, a noisy state and falling noise levels.

The state is x = x₀ + σ·ε throughout, as in Karras et al. (2022), so σ is the only variable.
"""

import math
from collections.abc import Callable, Sequence

from torch import Tensor

Denoise = Callable[[Tensor, float], Tensor]
"""(x, σ) to the expected clean data."""
Noise = Callable[[], Tensor]
"""Fresh standard normal noise in the state's shape."""
Watch = Callable[[float, Tensor, Tensor], None]
"""Told (σ, state, guess) at each level, and last of all (0, result, result)."""


def dpm_solver(
    denoise: Denoise, x: Tensor, sigmas: Sequence[float], eta: float, noise: Noise, watch: Watch | None = None
) -> Tensor:
    """Stochastic DPM-Solver++(2M) (Lu et al., 2022): one call of the denoiser a level, second order.

    η = 0 solves the probability-flow ODE and η = 1 the reverse SDE; more renews the noise faster.
    """
    earlier: tuple[Tensor, float] | None = None
    for sigma, lower in zip(sigmas, [*sigmas[1:], 0.0], strict=True):
        guess = denoise(x, sigma)
        if watch:
            watch(sigma, x, guess)
        if lower == 0:
            x = guess
            break
        h = math.log(sigma / lower)
        target = guess if earlier is None else guess + (guess - earlier[0]) * (0.5 * h / earlier[1])
        x = target.lerp(x, math.exp(-(1 + eta) * h))
        if eta:
            x = x + noise() * (lower * math.sqrt(-math.expm1(-2 * eta * h)))
        earlier = guess, h
    if watch:
        watch(0.0, x, x)
    return x
