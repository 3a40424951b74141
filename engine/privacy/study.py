"""Previews, and errors measured against the true trips. It is all seeded, so none may be released."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trajforge.nets.bilstm import Predictor
from trajforge.privacy.budget import ORDERS, Budget, Guarantee, Order
from trajforge.privacy.mechanism import add_noise, released_fixes
from trajforge.privacy.noise import Rehearsal
from trajforge.privacy.predict import predict
from trajforge.privacy.rebuild import as_points, as_xy
from trajforge.trips import Trips
from trajforge.trips.projection import ground_m


def preview(budget: Budget, seed: int = 0) -> Trips:
    """What a release would look like, trip for trip and at the true times."""
    return replace(budget.trips, lonlat=released_fixes(budget, add_noise(budget, Rehearsal(seed))))


def predicted(net: Predictor, trips: Trips) -> Trips:
    """Every fix as the network predicts it from its neighbours, with no clamp and no noise."""
    plane = trips.projection
    return replace(trips, lonlat=plane.to_lonlat(predict(net, trips, plane.to_xy(trips.lonlat))))


def mean_error_m(original: Trips, changed: Trips) -> float:
    """Metres from each fix to its changed self: the mean within each trip, then over the trips."""
    total_m = np.add.reduceat(ground_m(original.lonlat, changed.lonlat), original.offsets[:-1])
    return float(np.mean(total_m / original.counts))


def straight_lines_error_m(trips: Trips, guarantee: Guarantee, seed: int = 0) -> float:
    """The baseline with no network: lines between noised fixes, as many a trip as suits these trips best."""
    rng, numbers = np.random.default_rng(seed), np.arange(len(trips.time_s))
    points = as_points(trips.projection.to_xy(trips.lonlat))
    errors_m = []
    for k in range(2, 13):
        at = np.linspace(trips.offsets[:-1], trips.offsets[1:] - 1, k, axis=1).ravel()
        noise_m = rng.laplace(0, np.sqrt(2) * guarantee.radius_m * k / guarantee.epsilon, (len(at), 2))
        lines = np.interp(numbers, at, np.interp(at, numbers, points) + as_points(noise_m))
        errors_m.append(mean_error_m(trips, replace(trips, lonlat=trips.projection.to_lonlat(as_xy(lines)))))
    return min(errors_m)


def errors_by_order(trips: Trips, guarantees: Sequence[Guarantee]) -> dict[Order, list[float]]:
    """The mean error in metres of each order, at each guarantee."""
    return {
        order: [mean_error_m(trips, preview(Budget(trips, guarantee, order))) for guarantee in guarantees]
        for order in ORDERS
    }


def excerpt(trips: Trips, n: int) -> Trips:
    """About `n` trips at random. Owners are taken whole, so each trip keeps its share of the budget."""
    owners, counts = np.unique(trips.owners, return_counts=True)
    order = np.random.default_rng(0).permutation(len(owners))
    enough = np.searchsorted(np.cumsum(counts[order]), n) + 1
    return trips[np.isin(trips.owners, owners[order[:enough]])]
