"""A street graph learned from trips alone. A node is a spot that a crowd passed in one direction."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from trajforge.errors import InputError
from trajforge.roads.tracing import Marks, mark
from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints, offsets_of
from trajforge.trips.crowd import CROWD, cell_keys, fair_weights, in_a_crowd

import os

P = lambda k, d: float(os.environ.get(k, d))
LEAST_RADIUS_M = P("RAD", 35.0)
MOST_NODES = 30_000


@dataclass(frozen=True)
class StreetGraph:
    radius_m: float
    """How far a node reaches."""
    xy_m: Floats
    heading: Floats
    """About unit vectors."""
    traffic: Floats
    """Passages of each node."""
    pace: Floats
    """Seconds a metre at each node."""
    stopping: Floats
    """The share of each node's fixes at which the vehicle stood."""
    edges: Ints
    """(edges, 2): from node, to node."""
    flow: Floats
    """Passages of each edge; 0 for one that fewer than a crowd took."""


@dataclass(frozen=True)
class Walks:
    """The real trips as visits to nodes. Never saved."""

    node: Ints
    """-1 where a trip is off the graph, on a street of its own."""
    xy_m: Floats
    offsets: Ints
    visit_of_fix: Ints


def node_radius_m(trips: Trips, projection: Projection) -> float:
    """Nodes widen until a crowd passes most of them and they are few enough to route on quickly."""
    radius_m = max(LEAST_RADIUS_M, float(trips.step_m.mean()) / 6)
    marks = mark(trips, projection, 2 * radius_m)
    people = trips.owners[marks.trip]
    while True:
        cells = _pose_cells(marks, 2.2 * radius_m, headings=6)
        crowded = in_a_crowd(cells, people)
        if os.environ.get("V"):
            print(radius_m, crowded.mean(), len(np.unique(cells[crowded & marks.is_fix])))
        if radius_m > 300 or (
            crowded.mean() >= 0.8 and len(np.unique(cells[crowded & marks.is_fix])) <= MOST_NODES
        ):
            return radius_m
        radius_m *= 1.25


def learn_streets(trips: Trips, projection: Projection) -> tuple[StreetGraph, Walks]:
    radius_m = node_radius_m(trips, projection)
    marks = mark(trips, projection, radius_m)
    people = trips.owners[marks.trip]
    poses = marks.poses(radius_m)
    centres = _cluster(poses[marks.is_fix], _pose_cells(marks, radius_m / 2, 16)[marks.is_fix], radius_m)
    node = KDTree(centres).query(poses, eps=0.2)[1].astype(np.int64)
    public = np.zeros(len(centres), dtype=np.bool_)
    public[node[in_a_crowd(node, people)]] = True
    if public.sum() < 20:
        raise InputError(
            f"These trips share too few streets: trajforge learns only from places that at least {CROWD} "
            "different people or vehicles passed."
        )
    # Lines cut corners and fixes do not, so fixes have most of the say in where a node lies.
    xy_m = _means(marks.xy_m, node, len(centres), np.where(marks.is_fix, 1, 0.05)).round()
    stray = np.flatnonzero(~public[node])
    gap_m, nearest = KDTree(centres[public]).query(
        poses[stray], distance_upper_bound=P("ADOPT", 1.3) * radius_m
    )
    node[stray[np.isfinite(gap_m)]] = np.flatnonzero(public)[nearest[np.isfinite(gap_m)]]

    arrives = _arrivals(node, marks.trip)
    visit_of_mark = np.cumsum(arrives) - 1
    visited, visitor, trip = node[arrives], people[arrives], marks.trip[arrives]
    edges, flow = _edges(visited, trip, visitor, marks.along_m[arrives], public, 6 * radius_m)
    traffic = np.bincount(visited, fair_weights(visited, visitor), len(centres))
    links = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(len(centres),) * 2)
    part = connected_components(links, directed=False)[1]
    kept = public & (np.bincount(part, traffic * public)[part] >= 0.02 * traffic[public].sum())
    if not kept.any():
        raise InputError("The streets that these trips share do not join up. More trips are needed.")

    number = np.where(kept, np.cumsum(kept) - 1, -1)
    pace, stopping = _speeds(marks, node, len(centres), trips)
    inside = kept[edges[:, 0]]
    graph = StreetGraph(
        radius_m,
        xy_m[kept],
        _means(marks.heading, node, len(centres), np.ones(len(node)))[kept].round(1),
        traffic[kept],
        pace[kept],
        stopping[kept],
        number[edges[inside]],
        flow[inside],
    )
    offsets = offsets_of(np.bincount(trip))
    return graph, Walks(number[visited], xy_m[visited], offsets, visit_of_mark[marks.is_fix])


def _pose_cells(marks: Marks, cell_m: float, headings: int) -> Ints:
    angle = np.arctan2(marks.heading[:, 1], marks.heading[:, 0])
    sector = np.round(angle * (headings / (2 * np.pi))).astype(np.int64) % headings
    return np.unique(cell_keys(marks.xy_m, cell_m), return_inverse=True)[1] * headings + sector


def _means(values: Floats, group: Ints, groups: int, weights: Floats) -> Floats:
    totals = np.stack([np.bincount(group, column * weights, groups) for column in values.T], axis=1)
    means: Floats = totals / np.maximum(np.bincount(group, weights, groups), 1e-9)[:, None]
    return means


def _cluster(poses: Floats, cells: Ints, radius_m: float) -> Floats:
    """Centres that cover the poses: the busiest claim their surroundings first, then settle by k-means."""
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    points = _means(poses, cell, len(counts), np.ones(len(poses)))
    tree = KDTree(points)
    claimed = np.zeros(len(points), dtype=np.bool_)
    seeds = []
    for point in np.argsort(-counts, kind="stable").tolist():
        if not claimed[point]:
            seeds.append(point)
            claimed[tree.query_ball_point(points[point], radius_m)] = True
    nearest = KDTree(points[seeds]).query(points)[1].astype(np.int64)
    return _means(points, nearest, len(seeds), np.sqrt(counts))


def _arrivals(node: Ints, trip: Ints) -> Bools:
    """The marks at which a trip reaches a new node; flickering back to one just left is no arrival."""
    arrives = np.ones(len(node), dtype=np.bool_)
    for back in (1, 2, 3):
        at = np.flatnonzero(arrives)
        arrives[at[back:]] = (node[at[back:]] != node[at[:-back]]) | (trip[at[back:]] != trip[at[:-back]])
    return arrives


def _edges(
    node: Ints, trip: Ints, people: Ints, along_m: Floats, public: Bools, longest_m: float
) -> tuple[Ints, Floats]:
    """Short hops between public nodes, and how many took each."""
    at = np.flatnonzero(public[node])
    before, after = at[:-1], at[1:]
    hop = (trip[before] == trip[after]) & (node[before] != node[after])
    hop &= along_m[after] - along_m[before] <= longest_m
    keys, who = node[before[hop]] * len(public) + node[after[hop]], people[after[hop]]
    distinct, edge = np.unique(keys, return_inverse=True)
    flow = np.bincount(edge, fair_weights(keys, who) * in_a_crowd(keys, who))
    return np.stack(np.divmod(distinct, len(public)), axis=1), flow


def _speeds(marks: Marks, node: Ints, nodes: int, trips: Trips) -> tuple[Floats, Floats]:
    """Each node's pace and share of standing fixes, drawn towards the city's where few passed."""
    metres, seconds = np.diff(marks.along_m, prepend=0), np.diff(marks.time_s, prepend=0)
    # Waits at the ends of a trip belong to the trip, not to the street.
    start_m, end_m = (
        marks.along_m[marks.is_fix][ends] for ends in (trips.offsets[:-1], trips.offsets[1:] - 1)
    )
    under_way = (marks.along_m > start_m[marks.trip] + 30) & (marks.along_m < end_m[marks.trip] - 30)

    def rate(top: Floats, bottom: Floats, prior: float) -> Floats:
        top, bottom = top * under_way, bottom * under_way
        usual = top.sum() / max(bottom.sum(), 1e-9)
        rates: Floats = (np.bincount(node, top, nodes) + prior * usual) / (
            np.bincount(node, bottom, nodes) + prior
        )
        return rates

    standing = marks.is_fix & (metres < 0.01)
    return rate(seconds, metres, 60.0), rate(standing * 1.0, marks.is_fix * 1.0, 3.0)
