"""Where and when trips start and end, as a smooth table over zones and hours that no one person shapes."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from trajforge.roads.learned import StreetGraph, P
from trajforge.trips.arrays import Floats, Ints
from trajforge.trips.crowd import CROWD, fair_weights, in_a_crowd, people_in

MOST_ZONES = 256
ENDS_A_ZONE = P("EZ", 50)
BANDS = 16
PRIOR_TRIPS = 6.0
"""Every pattern is weighed against this many trips that show none, so a lone trip barely moves the table."""


@dataclass(frozen=True)
class Demand:
    zone: Ints
    """Of each node."""
    end_share: Floats
    """(2, nodes): each node's share of its zone's origins, and of its destinations."""
    pairs: Floats
    """(zones, zones): trips from each zone to each."""
    band: Ints
    """(zones, zones): how far apart they are, as one of BANDS."""
    end_by_hour: Floats
    """(2, 24, zones): factors on the origin and on the destination."""
    band_by_hour: Floats
    """(24, BANDS)"""

    def table(self) -> Floats:
        """(24, zones, zones): expected trips by hour, origin and destination."""
        origin, destination = self.end_by_hour
        table: Floats = self.pairs * origin[:, :, None] * destination[:, None, :]
        return table * self.band_by_hour[:, self.band]


class Draws:
    """Draws hours and end nodes from a Demand, with a weight on each hour and on each end node."""

    def __init__(self, demand: Demand, hour_weight: Floats, end_weight: Floats) -> None:
        shares = demand.end_share * end_weight
        origin, destination = (np.bincount(demand.zone, share) for share in shares)
        table = demand.table() * hour_weight[:, None, None] * np.outer(origin, destination)
        self.shape, self.cumulative = table.shape, np.cumsum(table)
        self.by_zone = np.argsort(demand.zone, kind="stable")
        self.node_cumulative = np.cumsum(shares[:, self.by_zone], axis=1)
        self.zone_share = np.stack([origin, destination])

    @property
    def expected_trips(self) -> float:
        return float(self.cumulative[-1])

    def __call__(self, rng: np.random.Generator, n: int) -> tuple[Ints, Ints]:
        """Whole hours, and (2, n) nodes."""
        cell = np.searchsorted(self.cumulative, rng.random(n) * self.expected_trips, side="right")
        hour, *zones = np.unravel_index(cell, self.shape)
        ends = [
            np.searchsorted(nodes, np.cumsum(share)[zone] - share[zone] * rng.uniform(1e-6, 1 - 1e-6, n))
            for nodes, share, zone in zip(self.node_cumulative, self.zone_share, zones, strict=True)
        ]
        return hour, self.by_zone[np.stack(ends)]


def fit_demand(graph: StreetGraph, ends: Ints, hour: Ints, people: Ints) -> Demand:
    """From each real trip's (2, trips) first and last node on the graph, whole hour and owner."""
    zone = _zones(graph, ends, people)
    zones = int(zone.max()) + 1
    origin, destination = zone[ends]
    weight = fair_weights(origin * zones + destination, people)
    end_share = np.stack([_end_shares(graph, zone, nodes, people) for nodes in ends])
    centre = np.stack([np.bincount(zone, end_share.mean(axis=0) * axis) for axis in graph.xy_m.T], axis=1)
    apart_m = np.linalg.norm(centre[:, None] - centre, axis=2)
    limits = np.quantile(apart_m[origin, destination], np.linspace(0, 1, BANDS + 1)[1:-1])
    band = np.searchsorted(limits, apart_m).astype(np.int64)
    seen = np.zeros((24, zones, zones))
    np.add.at(seen, (hour, origin, destination), weight)

    # A zone's neighbourhood reaches to its k-th nearest zone, so it is wide where trips are few.
    ranked_m = np.sort(apart_m, axis=1) + 1
    near, wide = (np.exp(-((apart_m / ranked_m[:, [min(k, zones - 1)]]) ** 2)) for k in (3, 15))
    pairs = _fit_pairs(seen.sum(axis=0), band, [wide, near])
    return Demand(zone, end_share, pairs, band, *_fit_hours(seen, pairs, band, [wide, near]))


def _lift(seen: Floats, expected: Floats, prior: float = PRIOR_TRIPS) -> Floats:
    return (seen + prior) / (expected + prior)


def _fit_pairs(seen: Floats, band: Ints, kernels: list[Floats]) -> Floats:
    """A gravity model by iterative proportional fitting, then the flows between neighbourhoods."""
    pairs = np.full(seen.shape, seen.mean())
    for kernel in [None] * 5 + kernels + [None] * 3:
        if kernel is not None:
            pairs *= _lift(kernel @ seen @ kernel.T, kernel @ pairs @ kernel.T)
        by_band = (np.bincount(band.ravel(), each.ravel(), BANDS) for each in (seen, pairs))
        pairs *= _lift(*by_band, prior=0.1)[band]
        pairs *= _lift(seen.sum(axis=1), pairs.sum(axis=1), 0.1)[:, None]
        pairs *= _lift(seen.sum(axis=0), pairs.sum(axis=0), 0.1)
    return pairs


def _fit_hours(seen: Floats, pairs: Floats, band: Ints, kernels: list[Floats]) -> tuple[Floats, Floats]:
    hours = np.arange(24)
    adjacent = 0.4 ** np.abs((hours[:, None] - hours + 12) % 24 - 12) ** 1.5
    in_band = np.eye(BANDS)[band.ravel()]
    factors = Demand(band, pairs, pairs, band, np.ones((2, 24, len(pairs))), np.ones((24, BANDS)))

    def rescale() -> Floats:
        table = factors.table()
        scale = seen.sum(axis=(1, 2)) / np.maximum(table.sum(axis=(1, 2)), 1e-12)
        factors.band_by_hour[:] *= scale[:, None]
        return table * scale[:, None, None]  # type: ignore[no-any-return]

    for kernel in kernels:
        for end, other_axis in enumerate((2, 1)):
            margins = (adjacent @ each.sum(axis=other_axis) @ kernel.T for each in (seen, rescale()))
            factors.end_by_hour[end] *= _lift(*margins, prior=2 * PRIOR_TRIPS)
        margins = (adjacent @ each.reshape(24, -1) @ in_band for each in (seen, rescale()))
        lift = _lift(*margins, prior=5 * PRIOR_TRIPS)
        factors.band_by_hour[:] *= lift
    rescale()
    return factors.end_by_hour, factors.band_by_hour


def _zones(graph: StreetGraph, ends: Ints, people: Ints) -> Ints:
    """Nodes grouped by k-means on the trips' ends. A zone without a crowd of ends joins its neighbours."""
    nodes, who = ends.ravel(), np.tile(people, 2)
    weight = np.sqrt(np.bincount(nodes, fair_weights(nodes, who), len(graph.xy_m)))
    used = np.flatnonzero(weight)
    points, weight = graph.xy_m[used], weight[used]
    zones = int(np.clip(len(nodes) / ENDS_A_ZONE, 1, min(MOST_ZONES, len(used))))
    centres = points[
        np.random.default_rng(0).choice(len(used), zones, replace=False, p=weight / weight.sum())
    ]
    for _ in range(20):
        zone = np.unique(KDTree(centres).query(points)[1], return_inverse=True)[1]
        centres = np.stack(
            [np.bincount(zone, weight * axis) / np.bincount(zone, weight) for axis in points.T], 1
        )
    zones_used, crowd = people_in(KDTree(centres).query(graph.xy_m[nodes])[1].astype(np.int64), who)
    centres = centres[zones_used[crowd >= min(CROWD, crowd.max())]]
    return np.unique(KDTree(centres).query(graph.xy_m)[1], return_inverse=True)[1]


def _end_shares(graph: StreetGraph, zone: Ints, nodes: Ints, people: Ints) -> Floats:
    """A node where a crowd starts or ends keeps its count. The rest of a zone's ends are spread over its
    streets by their kind, so that none stays at the door where it was."""
    weight, popular = fair_weights(nodes, people), in_a_crowd(nodes, people)
    own = np.bincount(nodes[popular], weight[popular], len(zone))
    pace, traffic = (
        np.searchsorted(np.quantile(each, [0.15, 0.3, 0.5, 0.75]), each)
        for each in (graph.pace, graph.traffic)
    )
    kind = pace * 5 + traffic
    rate = (
        (np.bincount(kind[nodes[~popular]], weight[~popular], 25) + 0.5)
        / (np.bincount(kind, minlength=25) + 5)
    )[kind]
    pooled = np.bincount(zone[nodes[~popular]], weight[~popular], zone.max() + 1) + 0.5
    shares = own + rate * (pooled / np.bincount(zone, rate))[zone]
    return shares / np.bincount(zone, shares)[zone]  # type: ignore[no-any-return]
