"""Array types, and index arithmetic on ragged data kept as flat arrays with offsets."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def offsets_of(counts: Ints) -> Ints:
    """Where each run starts, and one more entry for where the last ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def places_in(counts: Ints) -> Ints:
    """Each element's position within its run: [2, 3] gives [0, 1, 0, 1, 2]."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1], dtype=np.int64) - np.repeat(offsets[:-1], counts)
