"""How a route's length or a trip's duration is spread, given its usual size and the zones at its ends."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from trajforge.trips.arrays import Floats, Ints, group_totals

SCORES = np.linspace(-2.8, 2.8, 57)
"""The normal scores at which quantiles are kept."""
PRIOR_TRIPS = 15.0
"""The lean of a pair of zones is weighed against this many trips that show none."""


@dataclass(frozen=True)
class Spread:
    """In logarithms: a trend through the classes of size, and each class's quantiles about that trend."""

    limits: Floats
    """Between the classes."""
    trend: Floats
    """(2, knots): size and value."""
    quantiles: Floats
    """(classes, scores)"""
    least: float
    """Data is often cut off below, at a shortest trip; no draw falls under that."""
    lean: Floats
    """(zones, zones): towards the higher quantiles, as a normal score. A ring road's users go further."""
    scatter: float
    """Of the normal score about its lean."""

    @classmethod
    def fit(cls, size: Floats, value: Floats, zones: Ints, kernels: list[Floats]) -> "Spread":
        """`zones` is (2, trips), and each kernel blurs a zone into its neighbours."""
        x, y = np.log(size), np.log(value)
        even = np.linspace(0, 1, int(np.clip(len(x) // 300, 2, 20)) + 1)[1:-1]
        # Classes are narrower towards both ends, where sizes spread most.
        limits = np.unique(np.quantile(x, even / 2 + (1 - np.cos(np.pi * even)) / 4, method="lower"))
        limits = limits[limits < x.max()]
        group = np.searchsorted(limits, x)
        members = [group == each for each in range(len(limits) + 1)]
        knots = np.array([[np.median(x[each]), np.median(y[each])] for each in members])
        # Past the last class, a value grows in proportion to its size.
        trend = np.vstack([knots, knots[-1] + 10]).T
        rest = y - np.interp(x, *trend)
        quantiles = np.stack([np.quantile(rest[each], ndtr(SCORES)) for each in members])
        score = SCORES[(rest[:, None] > quantiles[group]).sum(axis=1).clip(max=len(SCORES) - 1)]
        lean = _lean(score, zones, kernels)
        # About half of the leans' variance is noise that new trips do not share.
        scatter = np.sqrt(max(0.2, 1 - lean[*zones].var() / 2))
        return cls(limits, trend, quantiles, float(np.quantile(value, 0.002)), lean, float(scatter))

    def draw(self, size: Floats, zones: Ints, level: Floats) -> Floats:
        """`level` is uniform from 0 to 1."""
        x, score = np.log(np.maximum(size, 1e-3)), self.lean[*zones] + self.scatter * ndtri(level)
        at = np.searchsorted(self.limits, x) * len(SCORES) + np.interp(score, SCORES, np.arange(len(SCORES)))
        rest = np.interp(at, np.arange(self.quantiles.size), self.quantiles.ravel())
        values: Floats = np.maximum(np.exp(np.interp(x, *self.trend) + rest), self.least)
        return values


def _lean(score: Floats, zones: Ints, kernels: list[Floats]) -> Floats:
    """By backfitting: each origin's part, each destination's, then each pair of neighbourhoods'."""
    shape = kernels[0].shape
    pair, everywhere = np.ravel_multi_index(tuple(zones), shape), np.ones(shape)

    def totals(values: Floats) -> Floats:
        return group_totals(pair, values, everywhere.size).reshape(shape)

    lean, trips = np.zeros(shape), totals(np.ones(len(score)))
    for kernel in [*kernels, np.eye(len(lean))]:
        for origin, destination in ((kernel, everywhere), (everywhere, kernel), (kernel, kernel)):
            rest = totals(score - lean.ravel()[pair])
            lean += origin @ rest @ destination.T / (origin @ trips @ destination.T + PRIOR_TRIPS)
    lean -= lean.ravel()[pair].mean()
    return lean
