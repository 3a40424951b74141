"""Where and when trips start and end, as a smooth table over zones and hours that no one person shapes."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from trajforge.methods.journeys import Journeys
from trajforge.roads.learned import StreetGraph
from trajforge.roads.router import Router
from trajforge.trips.arrays import Bools, Floats, Ints, group_totals
from trajforge.trips.crowd import CROWD, fair_weights, in_a_crowd

BAND_LEVELS = np.array([0.005, 0.015, 0.03, *np.arange(1, 16) / 16, 0.97, 0.985, 0.995, 0.999])
"""Quantiles of how far real trips go. They are close at both ends, so that no band reaches far past them."""
BANDS = len(BAND_LEVELS) + 1
NEAR_HOURS = 0.4 ** np.abs((np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12) ** 1.5
"""Blurs each hour into those beside it."""
HOURLY_PRIOR = 12.0
"""A neighbourhood's pattern over the day is weighed against this many trips that show none."""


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
    reach_by_hour: Floats
    """(2, 24, zones, 4): factors on each quarter of the distances, for an origin and for a destination."""

    @property
    def quarter(self) -> Ints:
        return np.searchsorted([0.25, 0.5, 0.75], np.append(BAND_LEVELS, 1))[self.band]

    def table(self) -> Floats:
        """(24, zones, zones): expected trips by hour, origin and destination."""
        origin, destination = self.end_by_hour
        table: Floats = self.pairs * origin[:, :, None] * destination[:, None, :]
        zone, (outward, inward) = np.arange(len(self.pairs)), self.reach_by_hour
        table *= outward[:, zone[:, None], self.quarter] * inward[:, zone, self.quarter]
        return table * self.band_by_hour[:, self.band]


class Draws:
    """Turns levels from 0 to 1 into hours and end nodes, with a weight on each hour and on each end node.

    Zones and nodes are numbered along the map, so levels that are evenly spread give ends that are too.
    """

    def __init__(self, demand: Demand, hour_weight: Floats, end_weight: Floats) -> None:
        shares = demand.end_share * end_weight
        self.zone_share = np.stack([np.bincount(demand.zone, share) for share in shares])
        table = demand.table() * hour_weight[:, None, None] * np.outer(*self.zone_share)
        self.table = table.T.copy()  # (destination, origin, hour)
        self.pairs = self.table.sum(axis=2)
        self.by_zone = np.argsort(demand.zone, kind="stable")
        self.node_cumulative = np.cumsum(shares[:, self.by_zone], axis=1)

    def __call__(self, levels: Floats) -> tuple[Ints, Ints]:
        """From (3, n) levels: whole hours, and (2, n) nodes."""
        destination, in_destination = _pick(self.pairs.sum(axis=1)[None], levels[0])
        origin, in_origin = _pick(self.pairs[destination], levels[1])
        hour, _ = _pick(self.table[destination, origin], levels[2])
        ends = [
            np.searchsorted(nodes, np.cumsum(share)[zone] - share[zone] * (1 - within.clip(1e-6, 1 - 1e-6)))
            for nodes, share, zone, within in zip(
                self.node_cumulative,
                self.zone_share,
                (origin, destination),
                (in_origin, in_destination),
                strict=True,
            )
        ]
        return hour, self.by_zone[np.stack(ends)]


def _pick(weights: Floats, level: Floats) -> tuple[Ints, Floats]:
    """The column of each row in which that share of its weight falls, and how far into the column."""
    ends = np.cumsum(weights, axis=1)
    wanted = ends[:, -1] * level
    row, column = np.arange(len(ends)), (ends <= wanted[:, None]).sum(axis=1)
    return column, 1 - (ends[row, column] - wanted) / weights[row, column]


def fit_demand(graph: StreetGraph, router: Router, real: Journeys, crowd: int) -> Demand:
    zone, zones = real.zone, int(real.zone.max()) + 1
    origin, destination = zone[real.ends]
    ends = zip(real.ends, real.beyond, strict=True)
    end_share = np.stack([_end_shares(graph, zone, *end, real.trips.owners, crowd) for end in ends])
    bands = [
        np.searchsorted(np.quantile(apart[origin, destination], BAND_LEVELS), apart).astype(np.int64)
        for apart in (router.between(zone, end_share), real.apart_m)
    ]
    seen = np.zeros((24, zones, zones))
    np.add.at(seen, (real.hour, origin, destination), real.weight)
    # A flow is weighed against this many trips that show none, so that a lone trip barely moves the table.
    prior = 1.5 * crowd**2
    pairs = _fit_pairs(seen.sum(axis=0), bands, real.kernels, prior)
    factors = np.ones((2, 24, zones)), np.ones((24, BANDS)), np.ones((2, 24, zones, 4))
    demand = Demand(zone, end_share, pairs, bands[1], *factors)
    _fit_hours(demand, seen, real.kernels)
    _fit_reach(demand, seen, [*real.kernels, np.eye(zones)], prior)
    return demand


def _lift(seen: Floats, expected: Floats, prior: float) -> Floats:
    return (seen + prior) / (expected + prior)


def _fit_pairs(seen: Floats, bands: list[Ints], kernels: list[Floats], prior: float) -> Floats:
    """A gravity model by iterative proportional fitting, then the flows between neighbourhoods."""
    pairs = np.full(seen.shape, seen.mean())
    for kernel in [*[None] * 8, *kernels, *[None] * 5]:
        if kernel is not None:
            pairs *= _lift(kernel @ seen @ kernel.T, kernel @ pairs @ kernel.T, prior)
        for band in bands:
            seen_in, fitted_in = (group_totals(band.ravel(), each.ravel(), BANDS) for each in (seen, pairs))
            pairs *= _lift(seen_in, fitted_in, 0.1)[band]
        pairs *= _lift(seen.sum(axis=1), pairs.sum(axis=1), 0.1)[:, None]
        pairs *= _lift(seen.sum(axis=0), pairs.sum(axis=0), 0.1)
    return pairs


def _rescaled(demand: Demand, seen: Floats) -> Floats:
    """The table, once each hour has been given its real number of trips."""
    table = demand.table()
    scale = seen.sum(axis=(1, 2)) / np.maximum(table.sum(axis=(1, 2)), 1e-12)
    demand.band_by_hour[:] *= scale[:, None]
    table *= scale[:, None, None]
    return table


def _fit_hours(demand: Demand, seen: Floats, kernels: list[Floats]) -> None:
    in_band = np.eye(BANDS)[demand.band.ravel()]
    for kernel in kernels:
        for end, other_axis in enumerate((2, 1)):
            sides = seen, _rescaled(demand, seen)
            real, fitted = (NEAR_HOURS @ each.sum(axis=other_axis) @ kernel.T for each in sides)
            demand.end_by_hour[end] *= _lift(real, fitted, HOURLY_PRIOR)
        sides = seen, _rescaled(demand, seen)
        real, fitted = (NEAR_HOURS @ each.reshape(24, -1) @ in_band for each in sides)
        demand.band_by_hour[:] *= _lift(real, fitted, 2.5 * HOURLY_PRIOR)


def _fit_reach(demand: Demand, seen: Floats, kernels: list[Floats], prior: float) -> None:
    """How far each neighbourhood's trips go, all day and then by the hour: a station's go far at dawn."""
    in_quarter = np.eye(4)[demand.quarter]
    for hours in (np.ones((24, 24)), NEAR_HOURS):
        for kernel, (end, by_zone) in product(kernels, enumerate(("hod,odq->hoq", "hod,odq->hdq"))):
            real, fitted = (
                np.tensordot(hours, kernel @ np.einsum(by_zone, each, in_quarter, optimize=True), 1)
                for each in (seen, _rescaled(demand, seen))
            )
            # Only the mix changes, not how many trips the neighbourhood has.
            fitted *= real.sum(axis=2, keepdims=True) / fitted.sum(axis=2, keepdims=True).clip(1e-12)
            demand.reach_by_hour[end] *= _lift(real, fitted, prior)
    _rescaled(demand, seen)


def _end_shares(
    graph: StreetGraph, zone: Ints, nodes: Ints, beyond: Bools, people: Ints, crowd: int
) -> Floats:
    """A node where a crowd starts or ends keeps its count. The rest of a zone's ends are spread over its
    streets by their kind, so that none stays at the door where it was."""
    weight = fair_weights(nodes, people)
    popular = in_a_crowd(nodes * 2 + beyond, people, crowd + 1) & ~beyond
    own = group_totals(nodes[popular], weight[popular], len(zone))
    # The edge of the graph is nobody's door, so a set large enough to hide them keeps such ends near it.
    outskirts = beyond & (crowd == CROWD)
    around = np.asarray(KDTree(graph.xy_m).query(graph.xy_m[nodes[outskirts]], 12)[1])
    own += np.bincount(around.ravel(), np.repeat(weight[outskirts] / 12, 12), len(zone))

    lone, weight = nodes[~popular & ~outskirts], weight[~popular & ~outskirts]
    levels = [0.15, 0.3, 0.5, 0.75]
    pace, traffic = (np.searchsorted(np.quantile(each, levels), each) for each in (graph.pace, graph.traffic))
    kind = pace * 5 + traffic
    rate = ((np.bincount(kind[lone], weight, 25) + 0.5) / (np.bincount(kind, minlength=25) + 5))[kind]
    pooled = np.bincount(zone[lone], weight, zone.max() + 1) + 0.5
    counts = own + rate * (pooled / np.bincount(zone, rate))[zone]
    shares: Floats = counts / np.bincount(zone, counts)[zone]
    return shares
