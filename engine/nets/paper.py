"""The Diff-Traj paper's Traj-UNet and its two ablations. Each maps (xₜ, t, attributes) to the noise in xₜ."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from trajforge.nets.blocks import Conv, ResnetBlock

EMBEDDING = 128
SLOTS = 288


class StepEmbedding(nn.Module):
    """Sines and cosines of the step, through two linear layers (Eq. 21)."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(EMBEDDING, EMBEDDING), nn.SiLU(), nn.Linear(EMBEDDING, EMBEDDING)
        )

    def forward(self, t: Tensor) -> Tensor:
        angles = t[:, None] * torch.logspace(0, -4, EMBEDDING // 2).to(t.device)
        embedded: Tensor = self.layers(torch.cat([angles.sin(), angles.cos()], dim=1))
        return embedded


class Context(nn.Module):
    """The step and the three attributes as one vector for each Resnet block."""

    def __init__(self, blocks: int, channels: int) -> None:
        super().__init__()
        self.blocks = blocks
        self.step = StepEmbedding()
        self.slot = nn.Embedding(SLOTS, EMBEDDING)
        # From zero: a slot holds few trips, and random vectors would let the network tell them apart.
        nn.init.zeros_(self.slot.weight)
        self.attributes = nn.Linear(EMBEDDING + 2, EMBEDDING)
        self.to_blocks = nn.Linear(2 * EMBEDDING, blocks * channels)

    def forward(self, t: Tensor, attributes: Tensor) -> tuple[Tensor, ...]:
        """`attributes` is (batch, 3): the hour of departure, and z-scores of distance and mean step."""
        slot = (attributes[:, 0] * (SLOTS / 24)).long() % SLOTS
        known = self.attributes(torch.cat([self.slot(slot), attributes[:, 1:]], dim=1))
        both = torch.cat([self.step(t), known], dim=1)
        contexts: Tensor = self.to_blocks(functional.silu(both))
        return contexts[:, None].chunk(self.blocks, dim=2)  # each (batch, 1, channels)


class Norm(nn.GroupNorm):
    """Group normalisation and the activation after it, channels last."""

    def __init__(self, channels: int) -> None:
        super().__init__(8, channels)

    def forward(self, x: Tensor) -> Tensor:
        image = super().forward(x.unsqueeze(1).permute(0, 3, 1, 2))  # (batch, channels, 1, length)
        return functional.silu(image).permute(0, 2, 3, 1).squeeze(1)


class NormedBlock(ResnetBlock):
    """The Resnet block with group normalisation before each convolution (Eq. 19)."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.first_norm, self.second_norm = Norm(channels), Norm(channels)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        change: Tensor = self.second(self.second_norm(self.first(self.first_norm(x)) + context))
        return x + change


class Middle(nn.Module):
    """Two Resnet blocks with one head of attention between them (Eq. 20)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.before, self.after = NormedBlock(channels), NormedBlock(channels)
        self.project = Conv(channels, 3 * channels, width=1)

    def forward(self, x: Tensor, first: Tensor, second: Tensor) -> Tensor:
        x = self.before(x, first)
        query, key, value = self.project(x).chunk(3, dim=2)
        weights = (query @ key.mT / query.shape[2] ** 0.5).softmax(dim=2)
        attended: Tensor = self.after(x + weights @ value, second)
        return attended


class PaperUNet(nn.Module):
    """Four sampling blocks of two Resnet blocks down, middle attention, and four up."""

    LEVELS, DEPTH = 4, 2

    def __init__(self, channels: int) -> None:
        super().__init__()
        blocks = self.LEVELS * self.DEPTH
        self.context = Context(2 * blocks + 2, channels)
        self.enter, self.leave = Conv(2, channels), Conv(channels, 2, zero=True)
        self.down = nn.ModuleList(NormedBlock(channels) for _ in range(blocks))
        self.middle = Middle(channels)
        self.join = nn.ModuleList(Conv(2 * channels, channels, width=1) for _ in range(self.LEVELS))
        self.up = nn.ModuleList(NormedBlock(channels) for _ in range(blocks))

    def forward(self, x: Tensor, t: Tensor, attributes: Tensor) -> Tensor:
        contexts, down, up = iter(self.context(t, attributes)), iter(self.down), iter(self.up)
        x, skips = self.enter(x), []
        for _ in range(self.LEVELS):
            for _ in range(self.DEPTH):
                x = next(down)(x, next(contexts))
            skips.append(x)
            x = torch.maximum(x[:, 0::2], x[:, 1::2])  # max-pooling: (batch, length / 2, channels)
        x = self.middle(x, next(contexts), next(contexts))
        for join in self.join:
            x = join(torch.cat([_doubled(x), skips.pop()], dim=2))
            for _ in range(self.DEPTH):
                x = next(up)(x, next(contexts))
        noise: Tensor = self.leave(x)
        return noise


def _doubled(x: Tensor) -> Tensor:
    """Linear interpolation to twice the length."""
    padded = torch.cat([x[:, :1], x, x[:, -1:]], dim=1)
    return torch.stack([x.lerp(padded[:, :-2], 0.25), x.lerp(padded[:, 2:], 0.25)], dim=2).flatten(1, 2)


class FlatNet(nn.Module):
    """Traj-UNet's middle alone, at the trip's full length."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.context = Context(2, channels)
        self.enter, self.leave = Conv(2, channels), Conv(channels, 2, zero=True)
        self.middle = Middle(channels)

    def forward(self, x: Tensor, t: Tensor, attributes: Tensor) -> Tensor:
        noise: Tensor = self.leave(self.middle(self.enter(x), *self.context(t, attributes)))
        return noise


class ScatterNet(nn.Module):
    """An MLP of four layers that sees one point at a time, and nothing of its trip."""

    WIDTHS = (128, 256, 256, 128)

    def __init__(self) -> None:
        super().__init__()
        self.step = nn.Sequential(StepEmbedding(), nn.SiLU(), nn.Linear(EMBEDDING, sum(self.WIDTHS)))
        self.layers = nn.ModuleList(Conv(a, b, width=1) for a, b in pairwise((2, *self.WIDTHS)))
        self.leave = Conv(self.WIDTHS[-1], 2, width=1, zero=True)

    def forward(self, x: Tensor, t: Tensor, attributes: Tensor) -> Tensor:
        for layer, step in zip(self.layers, self.step(t)[:, None].split(self.WIDTHS, dim=2), strict=True):
            x = functional.silu(layer(x) + step)
        noise: Tensor = self.leave(x)
        return noise
