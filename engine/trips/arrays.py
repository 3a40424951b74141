"""Array types, and index arithmetic on ragged data kept as flat arrays with offsets."""

from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


T = TypeVar("T", bound=np.generic)


class Pile(Generic[T]):
    """A flat array that grows in place. Joining a list of parts would take twice the memory, and keep it."""

    def __init__(self, dtype: type[T]) -> None:
        self._dtype, self._bytes = dtype, bytearray()

    def append(self, part: NDArray[T]) -> None:
        self._bytes += part.astype(self._dtype, copy=False).tobytes()

    def take(self) -> NDArray[T]:
        """All that was appended, of which the pile lets go."""
        whole, self._bytes = self._bytes, bytearray()
        return np.frombuffer(whole, self._dtype)


def offsets_of(counts: Ints) -> Ints:
    """Where each run starts, and one more entry for where the last ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def places_in(counts: Ints) -> Ints:
    """Each element's position within its run: [2, 3] gives [0, 1, 0, 1, 2]."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1], dtype=np.int64) - np.repeat(offsets[:-1], counts)


def spans(starts: Ints, counts: Ints) -> Ints:
    """The positions in runs that begin at `starts`: [7, 0] and [2, 3] give [7, 8, 0, 1, 2]."""
    positions = np.repeat(starts - np.cumsum(counts) + counts, counts)
    positions += np.arange(len(positions))
    return positions


def some_of(total: int, n: int, seed: int) -> Ints:
    """At most `n` of the positions below `total`, at random and in order."""
    if n >= total:
        return np.arange(total)
    return np.sort(np.random.default_rng(seed).choice(total, n, replace=False))


def group_totals(group: Ints, weights: NDArray[np.generic], groups: int = 0) -> Floats:
    return np.bincount(group, np.asarray(weights, np.float64), groups).astype(np.float64, copy=False)


def group_means(values: Floats, group: Ints, weights: Floats | None = None, groups: int = 0) -> Floats:
    """(groups, columns) from (rows, columns); 0 for an empty group."""
    weights = np.ones(len(group)) if weights is None else weights
    totals = np.stack([group_totals(group, column * weights, groups) for column in values.T], axis=1)
    return totals / np.maximum(group_totals(group, weights, groups), 1e-9)[:, None]
