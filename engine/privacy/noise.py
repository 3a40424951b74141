"""Noise in whole grid steps, so that no floating-point artefact can tell one input from another.

docs/privacy.md proves what each function here claims.
"""

import secrets
from typing import Protocol

import numpy as np

from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in


class Randomness(Protocol):
    def laplace(self, scales: Floats) -> Ints:
        """For each scale, an integer z with probability proportional to exp(-|z| / scale)."""

    def below(self, bounds: Ints) -> Ints:
        """For each bound, one of the integers 0 … bound - 1, all equally likely."""


class Entropy:
    """The system's entropy, through exact samplers. Every release draws from this; it has no seed."""

    def laplace(self, scales: Floats) -> Ints:
        from opendp.domains import atom_domain, vector_domain
        from opendp.measurements import make_laplace
        from opendp.metrics import l1_distance
        from opendp.mod import enable_features

        enable_features("contrib")
        integers = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
        distinct, counts = np.unique(scales, return_counts=True)
        draws = np.empty(len(scales), dtype=np.int64)
        places = np.split(np.argsort(scales), offsets_of(counts)[1:-1])
        for scale, where in zip(distinct, places, strict=True):
            draws[where] = make_laplace(*integers, scale=float(scale))(np.zeros(len(where), dtype=np.int64))
        return draws

    def below(self, bounds: Ints) -> Ints:
        return np.fromiter(map(secrets.randbelow, bounds.tolist()), dtype=np.int64, count=len(bounds))


class Rehearsal:
    """The same distributions from a seed, far faster. For training and previews, never for a release."""

    def __init__(self, seed: int | np.random.Generator) -> None:
        self._rng = np.random.default_rng(seed)

    def laplace(self, scales: Floats) -> Ints:
        stop = -np.expm1(-1 / scales)
        return self._rng.geometric(stop) - self._rng.geometric(stop)

    def below(self, bounds: Ints) -> Ints:
        return self._rng.integers(bounds)


def axis_noise(owners: Ints, sensitivity: int, epsilon: Floats, randomness: Randomness) -> Ints:
    """(points, 2) independent Laplace noise, each owner's ε shared evenly over their points.

    It hides a move of every point by `sensitivity` steps, its two axes added together.
    """
    scales = sensitivity * np.bincount(owners, minlength=len(epsilon)) / epsilon
    return randomness.laplace(np.repeat(scales[owners], 2)).reshape(-1, 2)


def cube_noise(owners: Ints, axes: int, sensitivity: int, epsilon: Floats, randomness: Randomness) -> Ints:
    """(points, axes) Laplace noise in the maximum norm, one joint draw for each owner's points.

    It hides a move of every coordinate by `sensitivity` steps at once, with less error than `axis_noise`:
    Laplace draws add up to the side of a cube, and the noise is uniform inside it.
    """
    sizes = axes * np.bincount(owners, minlength=len(epsilon))
    draws = randomness.laplace(np.repeat(2 * sensitivity / epsilon, sizes + 1))
    geometric = np.where(draws >= 0, draws, -draws - 1)
    side = np.add.reduceat(geometric, offsets_of(sizes + 1)[:-1])
    # Widths of side + 1, side + 2, … cancel the negative binomial's coefficient exactly.
    widths = np.repeat(side, sizes) + places_in(sizes) + 1
    noise = np.empty((len(owners), axes), dtype=np.int64)
    noise[np.argsort(owners, kind="stable")] = (randomness.below(widths) - (widths - 1) // 2).reshape(
        -1, axes
    )
    return noise
