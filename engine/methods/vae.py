"""The paper's variational autoencoder."""

import numpy as np
from torch import Tensor

from trajforge.diffusion.samplers import Watch
from trajforge.methods.fixed_length import FixedLength, Normal
from trajforge.methods.protocol import Request
from trajforge.nets.baselines import LATENT, VaeNet

DECODER_SPREAD = 0.6
"""Of a point about its reconstruction, in units of the city's spread. It weighs the loss's two terms."""


class Vae(FixedLength[VaeNet]):
    name = "vae"
    learning_rate = 6e-3

    def build(self) -> VaeNet:
        return VaeNet(self.points, channels=64)

    def loss(self, x: Tensor, attributes: Tensor, rng: np.random.Generator) -> Tensor:
        """The negative evidence lower bound, for each coordinate."""
        mean, log_variance = self.net.encode(x, attributes)
        z = mean + (log_variance / 2).exp() * self.tensor(rng.standard_normal(mean.shape))
        error: Tensor = (self.net.decoder(z, attributes) - x).square().sum() / DECODER_SPREAD**2
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum()
        return (error + divergence) / (2 * x.numel())

    def draw(self, attributes: Tensor, request: Request, normal: Normal, watch: Watch | None) -> Tensor:
        x: Tensor = self.net.decoder(normal(LATENT), attributes)
        return x
