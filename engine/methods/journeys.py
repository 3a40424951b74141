"""Real trips as the planner learns from them: trimmed to the shared streets, zoned, and weighed fairly."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from trajforge.errors import InputError
from trajforge.methods.guides import Guides
from trajforge.methods.protocol import City
from trajforge.roads.learned import StreetGraph, Walks
from trajforge.trips import Trips
from trajforge.trips.arrays import Bools, Floats, Ints, group_means
from trajforge.trips.crowd import CROWD, fair_weights, people_in

BEYOND_M = 200.0
"""A trip that ends further than this from every known street is taken to end at the nearest."""
FORGIVEN_M = 400.0
"""A trip trimmed by less keeps its whole length, or the short stubs to people's doors would add up."""
MOST_ZONES = 256
ENDS_A_ZONE = 50


@dataclass(frozen=True)
class Journeys:
    """Never saved."""

    trips: Trips
    """Those that use the graph at all."""
    ends: Ints
    """(2, trips): the first and the last node."""
    beyond: Bools
    """(2, trips): whether the true end lies far from the graph."""
    hour: Ints
    distance_m: Floats
    duration_s: Floats
    zone: Ints
    """Of each node."""
    apart_m: Floats
    """(zones, zones)"""
    weight: Floats
    """Below 1 for a trip that its owner makes more often than a crowd does. Above 1 for one that was
    trimmed, as it also stands for the driving that was cut off."""

    @classmethod
    def of(cls, city: City, graph: StreetGraph, walks: Walks, trips: Trips, blur: int) -> "Journeys":
        visit = np.arange(len(walks.node))
        first = np.minimum.reduceat(np.where(walks.node >= 0, visit, len(visit)), walks.offsets[:-1])
        last = np.maximum.reduceat(np.where(walks.node >= 0, visit, -1), walks.offsets[:-1])
        on = first < last
        if on.sum() < 20:
            raise InputError("Too few of these trips share a street with others to learn from.")
        guides = Guides.through(graph, walks.node, walks.offsets, walks.xy_m)
        trips, first, last, length_m = trips[on], first[on], last[on], guides.length_m[on]

        exits = walks.node[np.stack([first, last])]
        doors_m = city.projection.to_xy(np.stack([trips.origins, trips.destinations]))
        gap_m, nearest = KDTree(graph.xy_m).query(doors_m)
        beyond = np.asarray(gap_m) > BEYOND_M
        ends = np.where(beyond, nearest, exits)
        regained_m = (np.linalg.norm(graph.xy_m[exits] - doors_m, axis=2) - gap_m) * beyond
        # Streets are about a third longer than the crow flies.
        kept_m = guides.along_m[last] - guides.along_m[first] + 1.3 * regained_m.sum(axis=0)
        share = np.minimum((kept_m + FORGIVEN_M) / length_m, 1)

        zone = _zones(graph, ends, trips.owners, ENDS_A_ZONE * blur)
        centre_m = group_means(graph.xy_m[ends.ravel()], zone[ends.ravel()])
        return cls(
            trips,
            ends,
            beyond,
            hour=trips.departure_hour(city.timezone).astype(np.int64),
            distance_m=trips.distance_m * share + 1,
            # Most of the time is kept, or the outskirts would hold too few fixes.
            duration_s=np.maximum(trips.duration_s * share**0.25, trips.duration_s.min()),
            zone=zone,
            apart_m=np.linalg.norm(centre_m[:, None] - centre_m, axis=2),
            weight=fair_weights(zone[ends[0]] * MOST_ZONES + zone[ends[1]], trips.owners) / share.clip(1 / 3),
        )

    @property
    def kernels(self) -> list[Floats]:
        """A wide and a near blur over zones. Each reaches to the k-th nearest, so far where trips are few."""
        ranked_m = np.sort(self.apart_m, axis=1) + 1
        return [np.exp(-((self.apart_m / ranked_m[:, [min(k, len(ranked_m) - 1)]]) ** 2)) for k in (15, 3)]


def _zones(graph: StreetGraph, ends: Ints, people: Ints, ends_a_zone: int) -> Ints:
    """Nodes grouped by k-means on the trips' ends. A zone without a crowd of ends joins its neighbours."""
    nodes, who = ends.ravel(), np.tile(people, 2)
    weight = np.sqrt(np.bincount(nodes, fair_weights(nodes, who), len(graph.xy_m)))
    used = np.flatnonzero(weight)
    points, weight = graph.xy_m[used], weight[used]
    zones = int(np.clip(len(nodes) / ends_a_zone, 1, min(MOST_ZONES, len(used))))
    chosen = np.random.default_rng(0).choice(len(used), zones, replace=False, p=weight / weight.sum())
    centres = points[chosen]
    for _ in range(20):
        zone = np.unique(KDTree(centres).query(points)[1], return_inverse=True)[1]
        centres = group_means(points, zone, weight)
    zones_used, crowd = people_in(np.asarray(KDTree(centres).query(graph.xy_m[nodes])[1], np.int64), who)
    centres = centres[zones_used[crowd >= min(CROWD, crowd.max())]]
    centres = centres[KDTree(centres, leafsize=1).indices]  # neighbours get neighbouring numbers
    return np.unique(KDTree(centres).query(graph.xy_m)[1], return_inverse=True)[1]
