"""Diff-Traj as its paper describes it, and the paper's two ablations."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajforge.devices import mixed_precision
from trajforge.diffusion.paper import ddim, linear_schedule, skipping
from trajforge.diffusion.samplers import Watch
from trajforge.methods.attributes import AttributeMixture, Attributes
from trajforge.methods.fixed_length import FixedLength, Normal, Scaling
from trajforge.methods.protocol import City, Request, Sampling
from trajforge.nets.paper import FlatNet, PaperUNet, ScatterNet
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints

CHANNELS = 64
FURTHEST = 30.0
"""Of a guess from the city's centre, in its spreads. Far from all data, a point can run away to infinity."""


class DiffTrajPaper(FixedLength[nn.Module]):
    """Traj-UNet predicts the noise. 300 steps at η = 1 are the paper's full DDPM sampling."""

    name = "diff-traj-paper"
    default_levels: ClassVar[int] = 300
    sampling = Sampling(steps=50, least_steps=2, most_steps=300, eta=1.0, most_eta=1.0)
    learning_rate = 2e-3

    def __init__(self, city: City, scaling: Scaling, mixture: AttributeMixture, device: torch.device) -> None:
        super().__init__(city, scaling, mixture, device)
        self.levels = self.default_levels
        """The paper's T."""

    def build(self) -> nn.Module:
        return PaperUNet(CHANNELS)

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        settings, tensors = super().state()
        return settings | {"levels": self.levels}, tensors

    @classmethod
    def restore(
        cls, city: City, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device
    ) -> Self:
        method = super().restore(city, settings, tensors, device)
        method.levels = settings["levels"]
        return method

    @cached_property
    def sigmas(self) -> Floats:
        return linear_schedule(self.levels)

    def predict(self, x: Tensor, t: Ints, attributes: Tensor) -> Tensor:
        """ε from x₀ + σₜ·ε, which the network sees as the paper's xₜ. `t` is one step, or one a trip."""
        root_alpha_bar = self.tensor(1 / np.sqrt(1 + self.sigmas[t] ** 2))[:, None, None]
        noise: Tensor = self.net(x * root_alpha_bar, self.tensor(t).expand(len(x)), attributes)
        return noise.float()

    def loss(self, x: Tensor, attributes: Tensor, rng: np.random.Generator) -> Tensor:
        """Eq. 16."""
        t = rng.integers(1, self.levels + 1, len(x))
        noise = self.tensor(rng.standard_normal(x.shape))
        noisy = x + self.tensor(self.sigmas[t])[:, None, None] * noise
        return functional.mse_loss(self.predict(noisy, t, attributes), noise)

    def draw(self, attributes: Tensor, request: Request, normal: Normal, watch: Watch | None) -> Tensor:
        def denoise(x: Tensor, sigma: float) -> Tensor:
            with mixed_precision(self.device):
                guess = x - sigma * self.predict(x, np.searchsorted(self.sigmas, [sigma]), attributes)
            return guess.clamp(-FURTHEST, FURTHEST)

        sigmas = self.sigmas[skipping(self.levels, request.steps)].tolist()
        # The paper starts from xT ~ N(0, I) whatever T is, which is why a small T fails in its Figure 7.
        start = normal(self.points, 2) * math.hypot(1, sigmas[0])
        return ddim(denoise, start, sigmas, request.eta, lambda: normal(self.points, 2), watch)

    def noise_levels_m(self, steps: int) -> list[float]:
        return [float(sigma) * self.scaling.spread_m for sigma in self.sigmas[skipping(self.levels, steps)]]


class DiffNoUnet(DiffTrajPaper):
    """The same diffusion with two Resnet blocks and attention in place of Traj-UNet."""

    name = "diff-no-unet"
    learning_rate = 6e-3

    def build(self) -> nn.Module:
        return FlatNet(CHANNELS)


class DiffScatter(DiffTrajPaper):
    """The same diffusion on single points. What it calls a trip is a handful of unrelated ones."""

    name = "diff-scatter"
    points_only = True
    points = 48
    batch = 32
    learning_rate = 6e-3

    def build(self) -> nn.Module:
        return ScatterNet()

    def examples_m(self, trips: Trips, rng: np.random.Generator) -> Floats:
        fixes = rng.integers(len(trips.lonlat), size=(len(trips), self.points))
        return self.city.projection.to_xy(trips.lonlat[fixes])

    def fixes(self, attributes: Attributes) -> Ints:
        return np.full_like(attributes.steps, self.points)
