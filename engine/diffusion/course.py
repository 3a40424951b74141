"""A batch of routes as tensors: what the denoiser knows of each fix before it sees any noise."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class Street(NamedTuple):
    """A point on a route."""

    x_m: Tensor
    y_m: Tensor
    east: Tensor
    """With `north`, the unit vector along the route."""
    north: Tensor
    traits: list[Tensor]

    def frame(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """A vector's parts along the route and to its left."""
        return x * self.east + y * self.north, y * self.east - x * self.north


STREET_TRAITS = 5
TRIP_TRAITS = 7


@dataclass(frozen=True)
class Course:
    """Trips end to end. Every tensor but `table` has an entry a fix."""

    table: Tensor
    """(rows, 4 + STREET_TRAITS): the routes, a row every `spacing_m`, with the fields of a Street."""
    spacing_m: float
    first_row: Tensor
    length_m: Tensor
    expected_m: Tensor
    """Progress along the route at the streets' usual pace."""
    before: Tensor
    """Fixes before this one in its trip."""
    after: Tensor
    traits: Tensor
    """(fixes, TRIP_TRAITS)"""

    def street(self, progress_m: Tensor) -> Street:
        at = torch.minimum(progress_m.clamp(min=0), self.length_m) / self.spacing_m
        row = self.first_row + at.long()
        rows = self.table.index_select(0, row).lerp(self.table.index_select(0, row + 1), at.frac()[:, None])
        x_m, y_m, east, north, *traits = rows.T.contiguous()
        norm = torch.rsqrt(east * east + north * north + 1e-6)
        return Street(x_m, y_m, east * norm, north * norm, traits)

    def ahead(self, values: Tensor) -> Tensor:
        """The change from each fix to the next; 0 at a trip's last."""
        return (values.roll(-1) - values) * (self.after > 0)

    def blur(self, values: Tensor, reach: Tensor) -> Tensor:
        """The mean over `reach` fixes on either side, a fraction included, with 0 past the trip's ends."""
        total = torch.cat([values.new_zeros(1), values.cumsum(0), values.new_zeros(1)])
        here = torch.arange(len(values), device=values.device)

        def total_at(shift: Tensor) -> Tensor:
            whole = shift.floor()
            at = here + whole.long()
            return total.index_select(0, at).lerp(total.index_select(0, at + 1), shift - whole)

        inside = total_at(1 + torch.minimum(reach, self.after)) - total_at(-torch.minimum(reach, self.before))
        return inside / (2 * reach + 1)
