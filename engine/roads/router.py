"""Routes between any two nodes of a street graph, by table look-up.

Every route runs through one of a few hundred hubs, along the cheapest way to it and the cheapest way on.
Different hubs give the alternatives that drivers really take, from the direct way to a long detour.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from trajforge.roads.learned import StreetGraph
from trajforge.trips.arrays import Bools, Floats, Ints, offsets_of

WRONG_WAY = 12.0
"""What driving an edge backwards costs, against forwards. Allowed only where there is no way back."""
MOODS = 8
"""Hubs see the costs through this many different random distortions, so that side streets get their turn."""
LENGTH_UNIT = 2.0**-22

Table = NDArray[np.float32]


@dataclass(frozen=True)
class Options:
    """Each array is (trips, hubs). Where there is no way, the cost is infinite and the length 0."""

    cost: Table
    length_m: Table
    origin: Ints
    destination: Ints

    def __getitem__(self, which: Bools) -> "Options":
        return Options(self.cost[which], self.length_m[which], self.origin[which], self.destination[which])

    @cached_property
    def direct_m(self) -> Floats:
        """The length of each trip's cheapest route."""
        return self.by_way_of(self.cost.argmin(axis=1))[2]

    def by_way_of(self, hub: Ints) -> tuple[Ints, Ints, Floats]:
        """Origin, destination and length of the chosen routes."""
        at = np.arange(len(hub)), hub
        return self.origin[at], self.destination[at], self.length_m[at].astype(np.float64)


@dataclass(frozen=True)
class Trees:
    """Cheapest ways between every hub and every node, in one direction."""

    cost: Table
    """(nodes, hubs)"""
    length_m: Table
    towards_hub: NDArray[np.int32]
    """(hubs, nodes): the next node; negative at the hub."""

    def from_either(self, node: Ints, twin: Ints) -> tuple[Table, Table, Ints]:
        """Cost, length and the node, of whichever of the two is cheaper for each hub: (nodes, hubs)."""
        cost, twin_cost = self.cost[node], self.cost[twin]
        swap = twin_cost < cost
        length_m = np.where(swap, self.length_m[twin], self.length_m[node])
        return np.minimum(cost, twin_cost), length_m, np.where(swap, twin[:, None], node[:, None])

    def climb(self, hub: Ints, node: Ints) -> tuple[Ints, Ints, Ints]:
        """(route, steps from its start, node) for every node on the way from each node to its hub."""
        table, route = self.towards_hub.ravel(), np.arange(len(node))
        row = hub * self.towards_hub.shape[1]
        routes, nodes = [], []
        while len(route):
            routes.append(route)
            nodes.append(node)
            node = table[row + node].astype(np.int64)
            going = node >= 0
            route, row, node = route[going], row[going], node[going]
        steps = np.repeat(np.arange(len(routes)), [len(each) for each in routes])
        return np.concatenate(routes), steps, np.concatenate(nodes)


def edge_lengths_m(graph: StreetGraph) -> Floats:
    lengths_m: Floats = np.linalg.norm(np.diff(graph.xy_m[graph.edges], axis=1)[:, 0], axis=1)
    return lengths_m


class Router:
    def __init__(self, graph: StreetGraph, costs: Floats, hubs: Ints) -> None:
        links = csr_array((costs, (graph.edges[:, 0], graph.edges[:, 1])), shape=(len(graph.xy_m),) * 2)
        start, end = connected_components(links, connection="strong")[1][graph.edges.T]
        no_return = start != end
        ways = np.concatenate([graph.edges, graph.edges[no_return, ::-1]])
        costs = np.concatenate([costs, costs[no_return] * WRONG_WAY + 100 * graph.radius_m])
        lengths_m = edge_lengths_m(graph)
        # Whole-number costs carry the length in their fraction, so that one search gives both.
        fraction = np.concatenate([lengths_m, lengths_m[no_return]]) * LENGTH_UNIT
        moods = [_distortion(graph.xy_m, mood)[ways[:, 1]] for mood in range(MOODS)]
        weights = [np.ceil(costs * mood + 0.5) + fraction for mood in moods]
        self.inward = _grow(ways[:, ::-1], weights, hubs, len(graph.xy_m))
        self.outward = _grow(ways, weights, hubs, len(graph.xy_m))
        self.twin = _twins(graph)

    def options(self, origin: Ints, destination: Ints) -> Options:
        """Each pair's route by way of each hub. A trip may start or end on either side of its street."""
        cost_in, in_m, origins = self.inward.from_either(origin, self.twin[origin])
        cost_out, out_m, destinations = self.outward.from_either(destination, self.twin[destination])
        cost = cost_in + cost_out
        return Options(cost, np.where(np.isfinite(cost), in_m + out_m, 0), origins, destinations)

    def between(self, zone: Ints, end_share: Floats) -> Floats:
        """(zones, zones): the usual cost from each zone to each, given the nodes' shares of its ends."""
        node, dearest = np.arange(len(zone)), np.float32(1e9)
        inward, outward = (
            csr_array((share.astype(np.float32), (zone, node)))
            @ np.minimum(trees.cost, trees.cost[self.twin]).clip(max=dearest)
            for share, trees in zip(end_share, (self.inward, self.outward), strict=True)
        )
        return np.stack([(row + outward).min(axis=1) for row in inward]).astype(np.float64)

    def routes(self, origin: Ints, hub: Ints, destination: Ints) -> tuple[Ints, Ints]:
        """The routes' nodes, end to end, and their offsets."""
        there, step_there, node_there = self.inward.climb(hub, origin)
        back, step_back, node_back = self.outward.climb(hub, destination)
        offsets = offsets_of(np.bincount(there) + np.bincount(back) - 1)
        nodes = np.empty(offsets[-1], dtype=np.int64)
        nodes[offsets[there] + step_there] = node_there
        nodes[offsets[back + 1] - 1 - step_back] = node_back
        return nodes, offsets


def _grow(ways: Ints, weights: list[Floats], hubs: Ints, nodes: int) -> Trees:
    shape = nodes, len(hubs)
    trees = Trees(np.empty(shape, np.float32), np.empty(shape, np.float32), np.empty(shape[::-1], np.int32))
    rows, columns = ways.T.astype(np.int32)
    for mood, weight in enumerate(weights):
        share = slice(len(hubs) * mood // MOODS, len(hubs) * (mood + 1) // MOODS)
        matrix = csr_array((weight, (rows, columns)), shape=(nodes, nodes))
        total, trees.towards_hub[share] = dijkstra(matrix, indices=hubs[share], return_predecessors=True)
        fraction, cost = np.modf(total)
        trees.cost[:, share] = cost.astype(np.float32).T
        trees.length_m[:, share] = (fraction / LENGTH_UNIT).astype(np.float32).T
    return trees


def _twins(graph: StreetGraph) -> Ints:
    """The node across the street from each node, facing the other way; on a one-way street, itself."""
    scale = 2 * graph.radius_m
    tree = KDTree(np.hstack([graph.xy_m, graph.heading * scale]))
    gap_m, twin = tree.query(
        np.hstack([graph.xy_m, graph.heading * -scale]), distance_upper_bound=scale * 0.8
    )
    return np.where(np.isfinite(gap_m), twin, np.arange(len(graph.xy_m)))


def _distortion(xy_m: Floats, mood: int) -> Floats:
    """A smooth field of factors about 1, from waves a few hundred metres to a few kilometres long."""
    wave = np.arange(12) + 12 * mood
    angle, length_m = wave * 2.39996, 400 * 10 ** (wave * 0.618034 % 1)
    phase = xy_m @ (np.stack([np.cos(angle), np.sin(angle)]) * (2 * np.pi / length_m)) + wave**2
    factors: Floats = np.exp(0.15 * np.sin(phase.astype(np.float32)).sum(axis=1) / np.sqrt(6))
    return factors
