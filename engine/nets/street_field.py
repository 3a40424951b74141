"""A fixed map of where fixes fall: at any position, how busy it is and where the nearest street runs."""

import numpy as np
import torch
from torch import Tensor, nn

from trajforge.trips.arrays import Floats, Ints
from trajforge.trips.crowd import CROWD, cell_keys, people_in

REACH = 2
"""How many cells away a street is still felt."""


def crowded_cells(xy_m: Floats, people: Ints, cell_m: float) -> tuple[Ints, Floats]:
    """The cells in which a crowd left fixes, and a weight that damps the busiest."""
    keys, crowd = people_in(cell_keys(xy_m, cell_m), people)
    return keys[crowd >= CROWD], np.sqrt(crowd[crowd >= CROWD]).round(1)


class StreetField(nn.Module):
    """Sparse, so its size follows the streets and not the city's extent."""

    keys: Tensor
    table: Tensor

    def __init__(self, keys: Ints, weights: Floats, cell_m: float) -> None:
        super().__init__()
        self.cell_m = cell_m
        east, north = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1, 1)
        felt, cell = np.unique((keys + (east << 31) + north).ravel(), return_inverse=True)
        pull = np.exp(-(east**2 + north**2) / 2.4) * weights
        mass, to_east, to_north = (np.bincount(cell, (pull * by).ravel()) for by in (1, -east, -north))
        table = np.stack([to_east / mass, to_north / mass, np.log1p(3 * mass) / 3], axis=1)
        # A last row of zeros answers for every position that no street is near.
        self.register_buffer("keys", torch.from_numpy(np.append(felt, 2**62)), persistent=False)
        self.register_buffer(
            "table", torch.from_numpy(np.vstack([table, [0, 0, 0]])).float(), persistent=False
        )

    def forward(self, x_m: Tensor, y_m: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean-shift vector, east and north in cells, and the log density."""
        x, y = x_m / self.cell_m, y_m / self.cell_m
        column, row = x.floor(), y.floor()
        wanted = ((column.long() + 2**30) << 31) | (row.long() + 2**30)
        at = torch.searchsorted(self.keys, wanted)
        found = self.keys[at] == wanted
        east, north, density = self.table.index_select(0, at).T
        return (east + column + 0.5 - x) * found, (north + row + 0.5 - y) * found, density * found
