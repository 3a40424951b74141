"""The Jensen–Shannon divergence, and the value that real trips themselves get: the floor."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from trajforge.trips.arrays import Floats, Ints

FLOOR_SIZES = np.array(
    [
        *(1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700),
        *(1000, 1500, 2000, 3000, 4000, 5000, 7000, 10_000, 15_000, 20_000, 30_000),
    ]
)
FLOOR_DRAWS = 16


def jensen_shannon(counts: Floats, real: Floats) -> Floats:
    """In base 2, so 0…1, between (..., bins) counts and (bins,) counts. Nothing against something is 1."""
    total, real_total = counts.sum(axis=-1), real.sum()
    if not real_total:
        return np.asarray(total > 0, dtype=np.float64)
    # A bin that no real count is in adds half of its share, so only the others need a logarithm.
    p, q = counts[..., real > 0] / np.maximum(total, 1)[..., None], real[real > 0] / real_total
    nats = entr((p + q) / 2).sum(axis=-1) - (entr(p).sum(axis=-1) + entr(q).sum()) / 2
    bits = nats / np.log(2) + (1 - p.sum(axis=-1)) / 2
    return np.where(total > 0, np.clip(bits, 0, 1), 1.0)


def floor_sizes(training_trips: int) -> Ints:
    """The sample sizes at which floors are measured; the last is the whole training set."""
    return np.append(FLOOR_SIZES[training_trips > FLOOR_SIZES], training_trips)


def nested_samples(trips: int, sizes: Ints) -> list[csr_array]:
    """Random draws, each a (sizes, trips) matrix that marks the trips that each size adds to the last."""
    rng = np.random.default_rng(0)
    offsets = np.append(0, sizes)
    picks = (rng.permutation(trips)[: offsets[-1]] for _ in range(FLOOR_DRAWS))
    return [csr_array((np.ones(len(pick)), pick, offsets), shape=(len(sizes), trips)) for pick in picks]


def mean_floors(by_trip: csr_array, real: Floats, draws: list[csr_array]) -> Floats:
    """(sizes,) the divergence of samples of training trips from the holdout, averaged over the draws."""
    floors: Floats = np.mean(
        [jensen_shannon((draw @ by_trip).toarray().cumsum(axis=0), real) for draw in draws], axis=0
    )
    return floors
