"""The paper's TrajGAN."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from trajforge.diffusion.samplers import Watch
from trajforge.methods.fixed_length import FixedLength, Normal
from trajforge.methods.protocol import Request
from trajforge.nets.baselines import LATENT, GanNet

PENALTY = 1.0
"""The weight of the R1 penalty (Mescheder et al., 2018), which keeps the two players from circling."""


class TrajGan(FixedLength[GanNet]):
    name = "trajgan"
    learning_rate = 5e-4
    betas = (0.5, 0.99)
    # A GAN's loss says how the two players stand, and nothing of how good the trips are.
    stops_early = False

    def build(self) -> GanNet:
        return GanNet(self.points, channels=64)

    def loss(self, x: Tensor, attributes: Tensor, rng: np.random.Generator) -> Tensor:
        """The discriminator's loss and the generator's in turn. The other gets no gradient, so it stays."""
        self.net.turn += 1
        judging = bool(self.net.turn % 2)
        with torch.set_grad_enabled(not judging):
            forged = self.net.generator(self.tensor(rng.standard_normal((len(x), LATENT))), attributes)
        self.net.discriminator.requires_grad_(judging)
        odds = self.net.judge(forged, attributes)
        self.net.discriminator.requires_grad_(True)
        if not judging:
            return softplus(-odds).mean()
        real = x.detach().requires_grad_()
        real_odds = self.net.judge(real, attributes)
        (slope,) = torch.autograd.grad(real_odds.sum(), real, create_graph=True)
        return (softplus(odds) + softplus(-real_odds)).mean() + PENALTY * slope.square().sum() / len(x)

    def draw(self, attributes: Tensor, request: Request, normal: Normal, watch: Watch | None) -> Tensor:
        x: Tensor = self.net.generator(normal(LATENT), attributes)
        return x
