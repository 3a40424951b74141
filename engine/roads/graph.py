"""Segments joined into edges that run from one junction to the next."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from trajforge.roads.network import Roads
from trajforge.trips.arrays import Floats, Ints, offsets_of, spans


@dataclass(frozen=True)
class Graph:
    xy_m: Floats
    """(points, 2) in the roads' projection: the points of every directed edge, in driving order."""
    offsets: Ints
    """(edges + 1,)"""
    junctions: Ints
    """(edges, 2) a number for the junction at which each edge starts, and for the one at which it ends."""

    @classmethod
    def of(cls, roads: Roads) -> "Graph":
        corners, index = np.unique(roads.segments.reshape(-1, 2) @ np.array([1, 1j]), return_inverse=True)
        start, end = index.reshape(-1, 2).T
        following = _following(start, end, len(corners))
        starts, ends, follows = start.tolist(), end.tolist(), following.tolist()
        heads = np.setdiff1d(np.arange(len(start)), following).tolist()
        edges, taken = [], [False] * len(starts)
        # What the heads do not reach are rings without a junction, which may start anywhere.
        for head in [*heads, *range(len(starts))]:
            edge, segment = [starts[head]], head
            while segment >= 0 and not taken[segment]:
                taken[segment] = True
                edge.append(ends[segment])
                segment = follows[segment]
            if len(edge) > 2 and edge[0] == edge[-1]:
                # A loop is cut in two, as the way from a junction to itself is never a shortest path.
                edges += [edge[: len(edge) // 2 + 1], edge[len(edge) // 2 :]]
            elif len(edge) > 1:
                edges.append(edge)
        # Neighbours side by side in memory make fastmm's table quicker to build and to read.
        places = _along_a_curve(corners).tolist()
        edges.sort(key=lambda edge: places[edge[0]])
        points = corners[list(chain.from_iterable(edges))]
        return cls(
            roads.projection.to_xy(np.stack([points.real, points.imag], axis=1)),
            offsets_of(np.array([len(edge) for edge in edges])),
            np.array([(edge[0], edge[-1]) for edge in edges]),
        )

    @cached_property
    def along_m(self) -> Floats:
        """Metres from the start of its edge to each point."""
        along_m: Floats = np.cumsum(np.linalg.norm(np.diff(self.xy_m, axis=0, prepend=self.xy_m[:1]), axis=1))
        return along_m - np.repeat(along_m[self.offsets[:-1]], np.diff(self.offsets))

    @cached_property
    def length_m(self) -> Floats:
        return self.along_m[self.offsets[1:] - 1]

    def path(self, edges: Ints) -> tuple[Floats, Floats]:
        """The (n, 2) points of edges that follow one another, and the metres driven up to each point."""
        counts = self.offsets[edges + 1] - self.offsets[edges]
        points = spans(self.offsets[edges], counts)
        before_m = np.cumsum(self.length_m[edges]) - self.length_m[edges]
        return self.xy_m[points], self.along_m[points] + np.repeat(before_m, counts)


def _along_a_curve(corners: NDArray[np.complex128]) -> Ints:
    """Each corner's place on a Z-order curve through cells of about 30 m."""
    column, row = (((axis - axis.min()) * 3000).astype(np.int64) for axis in (corners.real, corners.imag))
    bits = np.arange(21)[:, None]
    places: Ints = ((column >> bits & 1) << 2 * bits | (row >> bits & 1) << 2 * bits + 1).sum(axis=0)
    return places


def _following(start: Ints, end: Ints, vertices: int) -> Ints:
    """For each segment, the one that carries on from it where the road merely bends; -1 at a junction."""
    streets = np.unique(np.minimum(start, end) * vertices + np.maximum(start, end))
    neighbours = np.bincount(np.concatenate(np.divmod(streets, vertices)), minlength=vertices)
    leaving = np.bincount(start, minlength=vertices)
    bend = (neighbours == 2) & (leaving == np.bincount(end, minlength=vertices))
    by_start = np.argsort(start, kind="stable")
    first = np.searchsorted(start[by_start], end)
    one, other = by_start[np.minimum([first, first + 1], len(start) - 1)]
    return np.where(bend[end], np.where(end[one] == start, other, one), -1)
