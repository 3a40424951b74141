"""The rule that keeps one person's places out of anything saved: a cell needs a crowd."""

import numpy as np

from trajforge.trips.arrays import Bools, Floats, Ints, places_in

CROWD = 3
"""How many different people or vehicles must touch a fine cell before it may be kept."""


def cell_keys(xy_m: Floats, cell_m: float) -> Ints:
    """One integer for the square cell that holds each (..., 2) position."""
    cells = np.floor(xy_m / cell_m).astype(np.int64) + 2**30
    return (cells[..., 0] << 31) | cells[..., 1]


def people_in(cells: Ints, people: Ints) -> tuple[Ints, Ints]:
    """The distinct cells, sorted, and how many different people touch each; one entry a visit goes in."""
    distinct, index = np.unique(cells, return_inverse=True)
    span = int(people.max(initial=0)) + 1
    visits = np.sort(index * span + people)
    visits = visits[np.diff(visits, prepend=-1) > 0]
    return distinct, np.bincount(visits // span, minlength=len(distinct))


def in_a_crowd(cells: Ints, people: Ints, crowd: int = CROWD) -> Bools:
    """For each visit, whether at least `crowd` different people touch its cell."""
    distinct, counts = people_in(cells, people)
    return counts[np.searchsorted(distinct, cells)] >= crowd


def fair_weights(cells: Ints, people: Ints) -> Floats:
    """A weight for each visit, such that nobody counts for more in a cell than its CROWD-th busiest visitor.

    One person's daily habit then adds to a count what a single visit would.
    """
    span = int(people.max(initial=0)) + 1
    cell_of_visit = np.unique(cells, return_inverse=True)[1]
    pairs, pair_of_visit, visits = np.unique(
        cell_of_visit * span + people, return_inverse=True, return_counts=True
    )
    cell = pairs // span
    order = np.lexsort((-visits, cell))
    last_of_crowd = order[places_in(np.bincount(cell)) == CROWD - 1]
    cap = np.ones(len(pairs))
    cap[cell[last_of_crowd]] = visits[last_of_crowd]
    weights: Floats = np.minimum(1, cap[cell] / visits)[pair_of_visit]
    return weights
