"""A street graph learned from trips alone. A node is a spot that a crowd passed in one direction."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from trajforge.errors import InputError
from trajforge.roads.tracing import Marks, mark
from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints, group_means, group_totals, offsets_of
from trajforge.trips.crowd import cell_keys, fair_weights, in_a_crowd

LEAST_RADIUS_M = 35.0
MOST_NODES = 30_000
DOOR_M = 70.0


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


def node_radius_m(trips: Trips, projection: Projection, crowd: int) -> float:
    """Nodes widen until a crowd passes most of them and they are few enough to route on quickly."""
    radius_m = max(LEAST_RADIUS_M, float(trips.step_m.mean()) / 6)
    marks = mark(trips, projection, 2 * radius_m)
    people = trips.owners[marks.trip]
    while True:
        cells = _pose_cells(marks, 2.2 * radius_m, headings=6)
        crowded = in_a_crowd(cells, people, crowd)
        nodes = len(np.unique(cells[crowded & marks.is_fix]))
        if radius_m > 300 or (crowded.mean() >= 0.5 + 0.9 / crowd and nodes <= MOST_NODES):
            return radius_m
        radius_m *= 1.25


def learn_streets(trips: Trips, projection: Projection, crowd: int) -> tuple[StreetGraph, Walks]:
    radius_m = node_radius_m(trips, projection, crowd)
    marks = mark(trips, projection, radius_m)
    people = trips.owners[marks.trip]
    poses = marks.poses(radius_m)
    heard = ~_near_own_door(marks, trips, projection)
    fixes = marks.is_fix & heard
    centres = _cluster(poses[fixes], _pose_cells(marks, radius_m / 2, 16)[fixes], radius_m)
    node = np.asarray(KDTree(centres).query(poses, eps=0.2)[1], np.int64)
    public = np.zeros(len(centres), dtype=np.bool_)
    public[node[heard][in_a_crowd(node[heard], people[heard], crowd)]] = True
    if public.sum() < 20:
        raise InputError(
            f"These trips share too few streets: trajforge learns only from places that at least {crowd} "
            "different people or vehicles passed."
        )
    # Lines cut corners and fixes do not, so fixes have most of the say in where a node lies.
    xy_m = group_means(marks.xy_m, node, np.where(fixes, 1, 0.05 * heard + 1e-6), len(centres)).round()
    stray = np.flatnonzero(~public[node])
    gap_m, nearest = KDTree(centres[public]).query(poses[stray], distance_upper_bound=1.3 * radius_m)
    node[stray[np.isfinite(gap_m)]] = np.flatnonzero(public)[np.asarray(nearest)[np.isfinite(gap_m)]]

    arrives = _arrivals(node, marks.trip)
    visit_of_mark = np.cumsum(arrives) - 1
    visited, visitor, trip = node[arrives], people[arrives], marks.trip[arrives]
    edges, flow = _edges(visited, trip, visitor, marks.along_m[arrives], public, 6 * radius_m)
    traffic = group_totals(visited, fair_weights(visited, visitor), len(centres))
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
        group_means(marks.heading, node, groups=len(centres))[kept].round(1),
        traffic[kept],
        pace[kept],
        stopping[kept],
        number[edges[inside]],
        flow[inside],
    )
    offsets = offsets_of(np.bincount(trip))
    return graph, Walks(number[visited], xy_m[visited], offsets, visit_of_mark[marks.is_fix])


def _near_own_door(marks: Marks, trips: Trips, projection: Projection) -> Bools:
    """The marks close to an end of their own trip at which no crowd starts or ends. They make no street."""
    doors_m = projection.to_xy(np.stack([trips.origins, trips.destinations]))
    shared = in_a_crowd(cell_keys(doors_m, DOOR_M).ravel(), np.tile(trips.owners, 2)).reshape(2, -1)
    near = np.linalg.norm(marks.xy_m - doors_m[:, marks.trip], axis=2) < DOOR_M
    own: Bools = (near & ~shared[:, marks.trip]).any(axis=0)
    return own


def _pose_cells(marks: Marks, cell_m: float, headings: int) -> Ints:
    angle = np.arctan2(marks.heading[:, 1], marks.heading[:, 0])
    sector = np.round(angle * (headings / (2 * np.pi))).astype(np.int64) % headings
    return np.unique(cell_keys(marks.xy_m, cell_m), return_inverse=True)[1] * headings + sector


def _cluster(poses: Floats, cells: Ints, radius_m: float) -> Floats:
    """Centres that cover the poses: the busiest claim their surroundings first, then settle by k-means."""
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    points = group_means(poses, cell)
    tree = KDTree(points)
    claimed = np.zeros(len(points), dtype=np.bool_)
    seeds = []
    for point in np.argsort(-counts, kind="stable").tolist():
        if not claimed[point]:
            seeds.append(point)
            claimed[tree.query_ball_point(points[point], radius_m)] = True
    nearest = np.asarray(KDTree(points[seeds]).query(points)[1], np.int64)
    centres = group_means(points, nearest, np.sqrt(counts))
    return centres[KDTree(centres[:, :2], leafsize=1).indices]  # neighbours get neighbouring numbers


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
    flow = group_totals(edge, fair_weights(keys, who) * in_a_crowd(keys, who))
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
    return rate(seconds, metres, 60.0), rate(standing.astype(float), marks.is_fix.astype(float), 3.0)
