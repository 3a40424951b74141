"""Fast map matching (Yang and Gidófalvi, 2018) by fastmm: a prepared network, and one trip's route on it."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from trajforge.errors import InputError, RequestError
from trajforge.files import staged
from trajforge.roads.graph import Graph
from trajforge.roads.network import Roads
from trajforge.trips.arrays import Floats
from trajforge.trips.cache import cache_folder

CANDIDATES = 24
REVERSE_M = 50.0
"""How far a fix may fall back along its street, as those of a waiting car do, without a turn being made."""
MOST_PATHS = 12_000_000
"""fastmm keeps every short path between two junctions in memory, at about 70 bytes each."""
LEAST_REACH_M = 400
TABLES_KEPT = 6


@dataclass(frozen=True)
class Route:
    xy_m: Floats
    """(n, 2) whole edges, so it begins before the first fix and ends after the last."""
    along_m: Floats
    """(n,) metres driven up to each point."""
    fixes_m: Floats
    """Metres driven up to each fix."""

    def at(self, along_m: Floats) -> Floats:
        return np.stack([np.interp(along_m, self.along_m, axis) for axis in self.xy_m.T], axis=-1)

    @cached_property
    def driven(self) -> tuple[Floats, Floats]:
        """The points from the first fix to the last, and the metres driven up to each."""
        first, last = self.fixes_m[0], self.fixes_m[-1]
        between = np.unique(self.along_m[(self.along_m > first) & (self.along_m < last)])
        along_m = np.concatenate([[first], between, [last]])
        return self.at(along_m), along_m


class Matcher:
    """A network with its table of shortest paths up to `reach_m`, which is built once and kept on disk."""

    def __init__(self, roads: Roads, reach_m: int) -> None:
        try:
            import fastmm
        except ImportError:
            raise RequestError("Map matching needs fastmm: `pip install fastmm`.") from None
        self._trajectory = fastmm.Trajectory.from_xy_tuples
        self.graph = graph = Graph.of(roads)
        self.reach_m = _affordable(graph, reach_m)
        points, offsets = list(map(tuple, graph.xy_m.tolist())), graph.offsets.tolist()

        def prepare(folder: Path) -> Any:
            return fastmm.FastMapMatch(self._network, fastmm.SHORTEST, float(self.reach_m), cache_dir=folder)

        # fastmm names its table by a sample of the edges, so each network gets a folder of its own.
        folder = cache_folder() / "roads" / f"paths-{roads.fingerprint}-{self.reach_m}"
        with _without_stdout():
            self._network = fastmm.Network()
            for edge, (source, target) in enumerate(graph.junctions.tolist()):
                self._network.add_edge(edge, source, target, points[offsets[edge] : offsets[edge + 1]])
            self._network.finalize()
            if _is_whole(folder):
                os.utime(folder)
                self._fmm = prepare(folder)
                return
            with staged(folder) as draft:
                self._fmm = prepare(draft)
                (draft / "size").write_text(str(_size(draft)))
        _forget_old_tables()

    def route(self, xy_m: Floats, radius_m: float, gps_error_m: float) -> Route | int:
        """The likeliest connected route by two or more fixes, or the first fix that none reaches."""
        trajectory = self._trajectory(list(map(tuple, xy_m.tolist())))
        parts = self._fmm.match(trajectory, CANDIDATES, radius_m, gps_error_m, REVERSE_M).subtrajectories
        legs = parts[0].segments if parts and parts[0].start_index == 0 else []
        if len(legs) < len(xy_m) - 1:
            return len(legs) + 1
        edges = [legs[0].edges[0].edge_id]
        places, offsets_m = [0], [legs[0].p0.offset_from_start_of_edge]
        for leg in legs:
            # A leg begins on the edge where the one before it ended.
            edges += [edge.edge_id for edge in leg.edges[1:]]
            places.append(len(edges) - 1)
            offsets_m.append(leg.p1.offset_from_start_of_edge)
        before_m = np.concatenate([[0], np.cumsum(self.graph.length_m[edges])])
        return Route(*self.graph.path(np.array(edges)), np.maximum.accumulate(before_m[places] + offsets_m))


_preparing = Lock()
_prepared: dict[tuple[str, int], Matcher] = {}


def matcher_for(roads: Roads, reach_m: int) -> Matcher:
    """The one matcher that is held in memory, prepared anew when the roads or the reach change."""
    key = roads.fingerprint, reach_m
    with _preparing:
        if key not in _prepared:
            _prepared.clear()
            _prepared[key] = Matcher(roads, reach_m)
        return _prepared[key]


def _size(folder: Path) -> int:
    return sum(table.stat().st_size for table in folder.glob("*.bin"))


def _is_whole(folder: Path) -> bool:
    """fastmm loads a table that was cut short without complaint, and then finds fewer routes."""
    note = folder / "size"
    return note.is_file() and note.read_text() == str(_size(folder))


def _forget_old_tables() -> None:
    by_last_use = sorted(cache_folder().glob("roads/paths-*"), key=lambda folder: folder.stat().st_mtime)
    for folder in by_last_use[:-TABLES_KEPT]:
        shutil.rmtree(folder, ignore_errors=True)


def _affordable(graph: Graph, reach_m: int) -> int:
    """The longest reach, up to the one wanted, whose table fits in memory."""
    _, first = np.unique(graph.junctions[:, 0], return_index=True)
    xy_m = graph.xy_m[graph.offsets[first]]
    sample = xy_m[:: max(1, len(xy_m) // 500)]
    reaches_m = np.arange(LEAST_REACH_M, reach_m + 1, 100)
    # About half of the junctions within some distance as the crow flies are within it by road.
    paths = np.asarray(KDTree(sample).count_neighbors(KDTree(xy_m), reaches_m)) * len(xy_m) / len(sample) / 2
    if paths[0] > MOST_PATHS:
        raise InputError(
            f"These roads have {len(xy_m):,} junctions, too many to match trips on in memory. "
            "Clip the file to the city, or keep only the streets that cars use."
        )
    return int(reaches_m[paths <= MOST_PATHS][-1])


@contextmanager
def _without_stdout() -> Iterator[None]:
    """fastmm logs from C++ to standard output, which is for results, and has no switch for it."""
    sys.stdout.flush()
    saved, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
        os.close(nowhere)
