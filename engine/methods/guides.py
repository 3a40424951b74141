"""Guides: the line that each trip is to follow, and where along it each fix is expected."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trajforge.roads.learned import StreetGraph, Walks
from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in, spans


@dataclass(frozen=True)
class Guides:
    """Polylines laid end to end on one axis, `along_m`."""

    xy_m: Floats
    street: Floats
    """(vertices, 3): pace in seconds a metre, share of standing fixes, and passages."""
    offsets: Ints

    @classmethod
    def through(cls, graph: StreetGraph, node: Ints, offsets: Ints, xy_m: Floats | None = None) -> "Guides":
        """Along nodes of the graph. Node -1 is a street off the graph, and needs `xy_m`."""
        street = np.stack([graph.pace[node], graph.stopping[node], graph.traffic[node]], axis=1)
        if xy_m is None:
            return cls(graph.xy_m[node], street, offsets)
        street[node < 0] = np.median(graph.pace), np.median(graph.stopping), 1
        return cls(xy_m, street, offsets)

    def __getitem__(self, which: Ints) -> "Guides":
        counts = np.diff(self.offsets)[which]
        vertex = spans(self.offsets[which], counts)
        return Guides(self.xy_m[vertex], self.street[vertex], offsets_of(counts))

    @cached_property
    def along_m(self) -> Floats:
        step_m = np.hypot(*np.diff(self.xy_m, axis=0, prepend=self.xy_m[:1]).T) + 0.01
        step_m[self.offsets[:-1]] = 1
        return np.cumsum(step_m)

    @cached_property
    def clock_s(self) -> Floats:
        """The same axis in seconds at the streets' usual pace."""
        pace = self.street[:, 0]
        return np.cumsum(np.diff(self.along_m, prepend=0) * (pace + np.roll(pace, 1)) / 2)

    @property
    def start_m(self) -> Floats:
        return self.along_m[self.offsets[:-1]]

    @property
    def length_m(self) -> Floats:
        return self.along_m[self.offsets[1:] - 1] - self.start_m

    @property
    def usual_s(self) -> Floats:
        return self.clock_s[self.offsets[1:] - 1] - self.clock_s[self.offsets[:-1]]

    def expected_m(self, counts: Ints) -> Floats:
        """Where evenly timed fixes fall at the usual pace, in metres from each trip's start."""
        share = places_in(counts) / np.repeat(counts - 1, counts)
        clock_s = np.repeat(self.clock_s[self.offsets[:-1]], counts) + share * np.repeat(self.usual_s, counts)
        return np.interp(clock_s, self.clock_s, self.along_m) - np.repeat(self.start_m, counts)

    def position(self, trip: Ints, progress_m: Floats) -> Floats:
        at_m = self.start_m[trip] + np.clip(progress_m, 0, self.length_m[trip])
        return np.stack([np.interp(at_m, self.along_m, axis) for axis in self.xy_m.T], axis=1)


def progress_of_fixes(guides: Guides, walks: Walks, xy_m: Floats, counts: Ints, radius_m: float) -> Floats:
    """How far along its own guide each real fix lies: from its node, slid to the guide's nearest point."""
    trip = np.repeat(np.arange(len(counts)), counts)
    progress_m = guides.along_m[walks.visit_of_fix] - guides.start_m[trip]
    for _ in range(3):
        ahead, behind = (guides.position(trip, progress_m + side * radius_m / 2) for side in (1, -1))
        tangent = (ahead - behind) / np.maximum(np.linalg.norm(ahead - behind, axis=1, keepdims=True), 1)
        slide_m = ((xy_m - guides.position(trip, progress_m)) * tangent).sum(axis=1)
        progress_m = np.clip(progress_m + slide_m.clip(-radius_m, radius_m), 0, guides.length_m[trip])
    offsets = offsets_of(counts)
    progress_m[offsets[:-1]], progress_m[offsets[1:] - 1] = 0, guides.length_m
    return progress_m
