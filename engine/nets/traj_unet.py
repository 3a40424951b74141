"""Traj-UNet for the default method, and the shallow network that finishes its work at street level.

A batch is one long sequence, its trips end to end with no padding. Each fix is told how far it is from
its trip's ends, which is all that the layers need to keep neighbouring trips apart.
"""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from trajforge.nets.blocks import Conv, ResnetBlock


class TrajUNet(nn.Module):
    """Each level halves the length. The context enters every block, at the block's own resolution."""

    def __init__(self, inputs: int, context: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        self.enter = Conv(inputs, widths[0])
        self.contexts = nn.ModuleList(Conv(context, width, 1) for width in widths)
        self.falling = nn.ModuleList(ResnetBlock(width) for width in widths)
        self.downs = nn.ModuleList(Conv(2 * fine, coarse, 1) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(Conv(coarse, 2 * fine, 1) for fine, coarse in pairwise(widths))
        self.rising = nn.ModuleList(ResnetBlock(width) for width in widths[:-1])

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        """(1, fixes, inputs) and (1, fixes, context) to (1, fixes, widths[0]); fixes divide by `stride`."""
        h: Tensor = self.enter(x)
        skips = []
        for level, block in enumerate(self.falling):
            told = self.contexts[level](context[:, :: 2**level])
            h = block(h, told)
            if level < len(self.downs):
                skips.append((h, told))
                h = self.downs[level](h.reshape(1, h.shape[1] // 2, -1))  # (1, length / 2, 2 channels)
        for level in reversed(range(len(skips))):
            skip, told = skips[level]
            h = self.rising[level](skip + self.ups[level](h).reshape(skip.shape), told)
        return h


class DriverNet(nn.Module):
    """Two passes: how far along its route each fix is, then where exactly it lies in the street."""

    def __init__(self, timing: int, street: int, context: int, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.embed = Conv(context, 32, 1)
        self.unet = TrajUNet(timing, 32, widths)
        self.progress = Conv(widths[0], 1, 1, zero=True)
        self.street_enter = Conv(street, widths[0])
        self.street_context = Conv(32, widths[0], 1)
        self.street_block = ResnetBlock(widths[0])
        self.street_leave = Conv(widths[0], outputs, 1, zero=True)

    def time(self, features: Tensor, context: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """(fixes,) and what `place` needs of this pass."""
        told = functional.silu(self.embed(self._sequence(context)))
        h = self.unet(self._sequence(features), told)
        return self.progress(h)[0, : len(features), 0].float(), (h, told)

    def place(self, features: Tensor, carried: tuple[Tensor, Tensor]) -> Tensor:
        """(fixes, outputs)"""
        h, told = carried
        h = self.street_block(h + self.street_enter(self._sequence(features)), self.street_context(told))
        outputs: Tensor = self.street_leave(h)[0, : len(features)].float()
        return outputs

    def _sequence(self, x: Tensor) -> Tensor:
        # Few distinct lengths, because the CPU's convolution library builds a kernel for each.
        return functional.pad(x, (0, 0, 0, -len(x) % 256))[None]
