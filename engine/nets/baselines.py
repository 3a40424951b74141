"""The VAE and the GAN of the Diff-Traj paper's appendix. Trips are (batch, points, 2)."""

import torch
from torch import Tensor, nn

LATENT = 32
KNOWN = 4
"""Numbers that describe a trip's attributes."""


def _known(attributes: Tensor) -> Tensor:
    """The hour of departure as a point on a circle, with the z-scores of distance and mean step."""
    angle = attributes[:, :1] * (torch.pi / 12)
    return torch.cat([angle.sin(), angle.cos(), attributes[:, 1:]], dim=1)


def _with_known(x: Tensor, attributes: Tensor) -> Tensor:
    """(batch, 2 + KNOWN, points): a trip with its attributes beside every point."""
    return torch.cat([x.mT, _known(attributes)[:, :, None].expand(-1, -1, x.shape[1])], dim=1)


class Decoder(nn.Module):
    """Linear layers, then two deconvolutions of width 4 that each double the length."""

    def __init__(self, points: int, channels: int, hidden: int | None = None) -> None:
        super().__init__()
        first = [nn.Linear(LATENT + KNOWN, hidden), nn.SiLU()] if hidden else []
        self.layers = nn.Sequential(
            *first,
            nn.Linear(hidden or LATENT + KNOWN, channels * points // 4),
            nn.SiLU(),
            nn.Unflatten(1, (channels, points // 4)),
            nn.ConvTranspose1d(channels, channels, 4, stride=2, padding=1),
            nn.SiLU(),
            nn.ConvTranspose1d(channels, 2, 4, stride=2, padding=1),
        )

    def forward(self, z: Tensor, attributes: Tensor) -> Tensor:
        x: Tensor = self.layers(torch.cat([z, _known(attributes)], dim=1))
        return x.mT.float()


class VaeNet(nn.Module):
    def __init__(self, points: int, channels: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv1d(2 + KNOWN, channels, 4, stride=2, padding=1),
            nn.SiLU(),
            nn.Conv1d(channels, channels, 4, stride=2, padding=1),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(channels * points // 4, 2 * LATENT),
        )
        self.decoder = Decoder(points, channels)

    def encode(self, x: Tensor, attributes: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log variance of each trip's code."""
        mean, log_variance = self.encoder(_with_known(x, attributes)).float().chunk(2, dim=1)
        return mean, log_variance.clamp(-20, 5)


class GanNet(nn.Module):
    turn: Tensor
    """Updates made so far, kept with the weights so that a resumed run goes on alternating."""

    def __init__(self, points: int, channels: int) -> None:
        super().__init__()
        self.generator = Decoder(points, channels, hidden=256)
        self.discriminator = nn.Sequential(
            nn.Conv1d(4 + KNOWN, 2 * channels, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.Flatten(),
            nn.Linear(channels * points, 1),
        )
        self.register_buffer("turn", torch.zeros((), dtype=torch.int64))

    def judge(self, x: Tensor, attributes: Tensor) -> Tensor:
        """The log odds that each trip is real."""
        # A step is about a thirtieth of the city's spread: unless it is magnified, a jagged trip passes.
        steps = 10 * x.diff(dim=1, prepend=x[:, :1]).mT
        odds: Tensor = self.discriminator(torch.cat([_with_known(x, attributes), steps], dim=1))
        return odds.float()
