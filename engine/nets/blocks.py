"""Layers over sequences, channels last: (batch, length, channels)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Module):
    """A convolution along the sequence that keeps its length.

    It runs as a channels-last 2-D convolution, which on a CPU is twice as fast as Conv1d or Linear.
    """

    def __init__(self, inputs: int, outputs: int, width: int = 3, *, zero: bool = False) -> None:
        super().__init__()
        weight = torch.randn(outputs, 1, width, inputs) / math.sqrt(inputs * width)
        self.weight = nn.Parameter(weight * (0 if zero else 1))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        image = x.unsqueeze(1).permute(0, 3, 1, 2)  # (batch, channels, 1, length), with no copy
        padding = (0, self.weight.shape[2] // 2)
        image = functional.conv2d(image, self.weight.permute(0, 3, 1, 2), self.bias, padding=padding)
        return image.permute(0, 2, 3, 1).squeeze(1)


class ResnetBlock(nn.Module):
    """Two convolutions and a skip, with what is known of the step and the trip added between them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = Conv(channels, channels)
        self.second = Conv(channels, channels, zero=True)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        """`context` has x's channels, and broadcasts over its batch and length."""
        change: Tensor = self.second(functional.silu(self.first(x) + context))
        return x + change
