"""The audit: do forged trips lie nearer to the trips that were trained on than to those held out?"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints

POINTS = 16
NEAR_COPY_M = 50
COPY_LIMIT = 0.005
CLOSEST_SHARE = 0.01
LONE_M = 100
HIT_M = 30
SIGNIFICANCE = 0.01
Z_95 = 1.959964
# Only real trips are sampled, at random and alike on both sides, which widens intervals and biases nothing.
# Every forged trip is always searched, since any one of them may be the copy.
MOST_RANKED = 10_000
MOST_SEARCHED = 100_000


@dataclass(frozen=True)
class LeakTest:
    """One test. `value` is the AUC, or the training trips' share less the holdout's."""

    value: float
    low: float
    high: float
    """With `low`, the 95% interval of the value."""
    limit: float
    p_value: float
    """One-sided: the chance of so high a value if training and holdout trips were alike."""
    training: int
    holdout: int
    """With `training`, how many trips or places were tested."""
    training_hits: int | None = None
    holdout_hits: int | None = None

    @property
    def failed(self) -> bool:
        return self.value > self.limit and self.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Leakage:
    """The four tests. Passing them is evidence, not a guarantee."""

    membership_auc: LeakTest
    near_copies: LeakTest
    closest_copies: LeakTest
    lone_places: LeakTest
    forged_trips: int
    training_trips: int

    @property
    def tests(self) -> dict[str, LeakTest]:
        return {key: test for key, test in vars(self).items() if isinstance(test, LeakTest)}

    @property
    def passed(self) -> bool:
        return not any(test.failed for test in self.tests.values())

    @property
    def thorough(self) -> bool:
        """Whether as many trips were forged as were trained on. Fewer can miss what the model would leak."""
        return self.forged_trips >= self.training_trips


@dataclass(frozen=True, eq=False)
class Pairs:
    """Real trips, each with the forged trip nearest to it, closest first."""

    real: Trips
    forged: Trips
    distance_m: Floats


def audit(forged: Trips, train: Trips, holdout: Trips) -> Leakage:
    projection = holdout.projection
    search = _Search(forged, projection)
    ranked_m = [search.nearest(side.sample(MOST_RANKED))[0] for side in (train, holdout)]
    trained = min(len(train), MOST_SEARCHED)
    real = Trips.concat([train.sample(trained), holdout.sample(MOST_SEARCHED)])
    copy_m = search.nearest(real, NEAR_COPY_M)[0]
    near = copy_m <= NEAR_COPY_M
    # Where many real trips have a twin within 50 m by chance, a few true copies drown among them, but
    # they still head the list. The cut is blind to which side a trip is on, so the test stays exact.
    closest = near & (copy_m <= np.quantile(copy_m, CLOSEST_SHARE, method="inverted_cdf"))
    return Leakage(
        membership_auc=_rank_test(*ranked_m),
        near_copies=_share_test(near[:trained], near[trained:], limit=COPY_LIMIT),
        closest_copies=_share_test(closest[:trained], closest[trained:], limit=COPY_LIMIT),
        lone_places=_share_test(*_lone_places_hit(forged, train, holdout, projection), limit=0),
        forged_trips=len(forged),
        training_trips=len(train),
    )


def closest_pairs(forged: Trips, real: Trips, n: int = 10) -> Pairs:
    """The `n` real trips that forged ones come nearest to, by the audit's distance."""
    search, real = _Search(forged, real.projection), real.sample(MOST_SEARCHED)
    # The n-th distance in a small sample bounds the n-th in all, and a bounded search is far quicker.
    pilot_m = np.sort(search.nearest(real.sample(max(n, 500)))[0])
    distance_m, nearest = search.nearest(real, pilot_m[:n][-1])
    best = np.argsort(distance_m, kind="stable")[:n]
    return Pairs(real[best], forged[nearest[best]], distance_m[best])


class _Search:
    """Exact nearest trips, by root mean square distance over points evenly spaced along each."""

    def __init__(self, among: Trips, projection: Projection) -> None:
        self.projection = projection
        shapes = self._shapes(among)
        # Trips vary along few directions. Turned to those, which changes no distance, a k-d tree prunes well.
        centred = shapes[:5000] - shapes[:5000].mean(axis=0)
        self.axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        self.tree = KDTree(shapes @ self.axes, leafsize=32, balanced_tree=False)

    def _shapes(self, trips: Trips) -> Floats:
        return trips.evenly_spaced(POINTS, self.projection).reshape(len(trips), -1) / sqrt(POINTS)

    def nearest(self, real: Trips, within_m: float = np.inf) -> tuple[Floats, Ints]:
        """For each real trip, the distance (infinite past `within_m`) and the position of the one found."""
        distance_m, index = self.tree.query(
            self._shapes(real) @ self.axes, distance_upper_bound=within_m + 0.01
        )
        # To the centimetre, so that copies tie rather than being ranked by rounding error.
        return np.round(np.asarray(distance_m), 2), np.asarray(index, dtype=np.int64)


def _lone_places_hit(
    forged: Trips, train: Trips, holdout: Trips, projection: Projection
) -> tuple[Bools, Bools]:
    """For the lone ends of the training trips, then of the holdout: whether a forged end is near."""

    def ends_m(*parts: Trips) -> Floats:
        return projection.to_xy(np.concatenate([ends for t in parts for ends in (t.origins, t.destinations)]))

    real_m = ends_m(train, holdout)
    # Two ends in one square of diagonal LONE_M are not lone, which spares the search most of a large city.
    squares = np.floor(real_m / (LONE_M / 2**0.5)).astype(np.int64) @ np.array([2**31, 1])
    _, first, counts = np.unique(squares, return_index=True, return_counts=True)
    apart = first[counts == 1]
    lone = apart[
        KDTree(real_m, balanced_tree=False).query_ball_point(real_m[apart], LONE_M, return_length=True) == 1
    ]
    hit = (
        KDTree(ends_m(forged), balanced_tree=False).query_ball_point(real_m[lone], HIT_M, return_length=True)
        > 0
    )
    trained = lone < 2 * len(train)
    return hit[trained], hit[~trained]


def _rank_test(train_m: Floats, holdout_m: Floats) -> LeakTest:
    """The AUC with DeLong's interval, and the Mann–Whitney test."""

    def share_below(values: Floats, others: Floats) -> Floats:
        others = np.sort(others)
        return (np.searchsorted(others, values) + np.searchsorted(others, values, "right")) / (
            2 * len(others)
        )

    n, m = len(train_m), len(holdout_m)
    wins, losses = 1 - share_below(train_m, holdout_m), share_below(holdout_m, train_m)
    auc = float(wins.mean())
    margin = Z_95 * float(np.sqrt(wins.var() / n + losses.var() / m))
    p_value = float(ndtr((0.5 - auc) / np.sqrt((n + m + 1) / (12 * n * m))))
    return LeakTest(auc, max(auc - margin, 0), min(auc + margin, 1), 0.55, p_value, n, m)


def _share_test(train: Bools, holdout: Bools, limit: float) -> LeakTest:
    """The difference of two shares with Newcombe's interval, and Fisher's exact test."""
    from scipy.stats import hypergeom  # Half a second to import, which only an audit should cost.

    n, m, hits, held_hits = len(train), len(holdout), int(train.sum()), int(holdout.sum())
    if not n or not m:
        return LeakTest(0, -1, 1, limit, 1, n, m, hits, held_hits)
    (below, above), (held_below, held_above) = _wilson_margins(hits, n), _wilson_margins(held_hits, m)
    gap = hits / n - held_hits / m
    low, high = gap - float(np.hypot(below, held_above)), gap + float(np.hypot(above, held_below))
    p_value = float(hypergeom.sf(hits - 1, n + m, hits + held_hits, n))
    return LeakTest(gap, low, high, limit, p_value, n, m, hits, held_hits)


def _wilson_margins(hits: int, n: int) -> tuple[float, float]:
    """How far Wilson's 95% interval reaches below and above the share."""
    centre = (hits + Z_95**2 / 2) / (n + Z_95**2)
    half = Z_95 * (hits * (n - hits) / n + Z_95**2 / 4) ** 0.5 / (n + Z_95**2)
    return hits / n - (centre - half), centre + half - hits / n
