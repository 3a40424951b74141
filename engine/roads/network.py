"""Roads: a street network as directed straight segments, and how to read one from a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints, places_in

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

PIECE_M = 10.0
"""Segments are indexed by the midpoints of pieces no longer than this."""
OSM_CREDIT = "Roads © OpenStreetMap contributors, ODbL"
OSM_COLUMNS = {"osmid", "osm_id", "@id"}
"""The ids of OSMnx, of GDAL and Geofabrik, and of Overpass. Roads that have one are credited."""


@dataclass(frozen=True, eq=False, repr=False)
class Roads:
    """A street network. Segments join where one ends at exactly the position at which another starts."""

    segments: Floats
    """(m, 2, 2) WGS84 degrees: each segment's start and end. A two-way street is here in both directions."""
    credit: str = ""

    def __repr__(self) -> str:
        return f"<{self.length_km:,.0f} km of roads, {len(self.segments):,} directed segments>"

    @cached_property
    def projection(self) -> Projection:
        return Projection.around(self.segments[:, 0])

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same network, whatever file it came from."""
        return sha256(self.segments.tobytes()).hexdigest()[:20]

    @cached_property
    def streets(self) -> Floats:
        """(k, 2, 2) degrees: the segments without their direction, so that each is here once."""
        start, end = self.segments[:, 0], self.segments[:, 1]
        backwards = np.where(start[:, 0] == end[:, 0], start[:, 1] > end[:, 1], start[:, 0] > end[:, 0])
        return np.unique(np.where(backwards[:, None, None], self.segments[:, ::-1], self.segments), axis=0)

    @property
    def length_km(self) -> float:
        xy_m = self.projection.to_xy(self.streets)
        return float(np.linalg.norm(xy_m[:, 1] - xy_m[:, 0], axis=1).sum() / 1000)

    @cached_property
    def _corners_m(self) -> Floats:
        xy_m = self.projection.to_xy(self.segments).reshape(-1, 2)
        return np.stack([xy_m.min(axis=0), xy_m.max(axis=0)])

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east, north."""
        west, south, east, north = self.projection.to_lonlat(self._corners_m).ravel().tolist()
        return west, south, east, north

    def covers(self, trips: Trips) -> Bools:
        """Which trips have every fix within the roads' extent."""
        xy_m = self.projection.to_xy(trips.lonlat)
        inside = ((xy_m >= self._corners_m[0]) & (xy_m <= self._corners_m[1])).all(axis=1)
        return np.logical_and.reduceat(inside, trips.offsets[:-1])

    def near(self, lonlat: Floats, radius_m: float) -> Bools:
        """Which of (n, 2) positions are within `radius_m` of a road, exactly."""
        xy_m = self.projection.to_xy(lonlat)
        reach_m = radius_m + PIECE_M / 2
        to_midpoint_m, _ = self._midpoints.query(xy_m, distance_upper_bound=reach_m)
        near: Bools = np.asarray(to_midpoint_m) <= radius_m
        # The nearest midpoint settles all but a thin band, where the pieces themselves are measured.
        for band in _batches(np.flatnonzero(~near & np.isfinite(to_midpoint_m))):
            pairs = KDTree(xy_m[band]).sparse_distance_matrix(self._midpoints, reach_m, output_type="ndarray")
            points, pieces = band[pairs["i"]], self._pieces_m[pairs["j"]]
            gaps_m = np.linalg.norm(xy_m[points] - nearest_on(pieces, xy_m[points]), axis=1)
            near[points[gaps_m <= radius_m]] = True
        return near

    @cached_property
    def _pieces_m(self) -> Floats:
        start, end = self.projection.to_xy(self.streets).transpose(1, 0, 2)
        counts = np.maximum(np.ceil(np.linalg.norm(end - start, axis=1) / PIECE_M), 1).astype(np.int64)
        step = np.repeat((end - start) / counts[:, None], counts, axis=0)
        first = np.repeat(start, counts, axis=0) + step * places_in(counts)[:, None]
        return np.stack([first, first + step], axis=1)

    @cached_property
    def _midpoints(self) -> KDTree:
        return KDTree(self._pieces_m.mean(axis=1), balanced_tree=False)


def nearest_on(segments_m: Floats, xy_m: Floats) -> Floats:
    """The point of each (n, 2, 2) segment that is nearest to its (n, 2) position."""
    start, along = segments_m[:, 0], segments_m[:, 1] - segments_m[:, 0]
    share = ((xy_m - start) * along).sum(axis=1) / np.maximum((along * along).sum(axis=1), 1e-12)
    nearest: Floats = start + np.clip(share, 0, 1)[:, None] * along
    return nearest


def _batches(index: Ints, size: int = 100_000) -> Iterator[Ints]:
    return (index[start : start + size] for start in range(0, len(index), size))


def read_roads(source: "str | PathLike[str] | GeoDataFrame") -> Roads:
    """Roads from a GeoDataFrame of lines, any file that GeoPandas reads, or OSMnx's GraphML."""
    from trajforge.roads.ways import read_ways, segments_of

    ways = read_ways(source) if isinstance(source, str | PathLike) else source
    segments = segments_of(ways)
    return Roads(segments, OSM_CREDIT if OSM_COLUMNS & {str(name).lower() for name in ways} else "")
