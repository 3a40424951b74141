"""Junctions that a file draws without giving both streets a vertex there."""

import numpy as np
import shapely

from trajforge.trips.arrays import Floats, Ints

DECIMALS = 7
"""Of a degree, about a centimetre: vertices that agree so far are one."""
TOUCH_DEGREES = 5e-6
"""About half a metre."""


def joined(segments: Floats, line: Ints) -> tuple[Floats, Ints]:
    """The (m, 2, 2) segments of numbered lines, cut where streets meet, and the segment each piece is from.

    A loose end joins the street that it touches. Lines that cross without a shared vertex are a bridge,
    unless most of the file's lines share none: then it was drawn without junctions, and each crossing is one.
    """
    ends = segments.reshape(-1, 2)
    _, vertex, degree = np.unique(ends @ np.array([1, 1j]), return_inverse=True, return_counts=True)
    shapes = shapely.linestrings(segments)
    tree = shapely.STRtree(shapes)
    loose = np.flatnonzero(degree[vertex] == 1)
    end, touched = tree.query(shapely.points(ends[loose]), "dwithin", TOUCH_DEGREES)
    other_line = line[loose[end] // 2] != line[touched]
    cuts, cut = ends[loose[end[other_line]]], touched[other_line]

    visits = np.unique(vertex * (line.max() + 1) + np.repeat(line, 2)) // (line.max() + 1)
    shared = np.bincount(visits)[vertex] > 1
    if len(np.unique(np.repeat(line, 2)[shared])) < len(np.unique(line)) / 2:
        one, other = tree.query(shapes, "crosses")
        one, other = one[one < other], other[one < other]
        points, pair = shapely.get_coordinates(
            shapely.intersection(shapes[one], shapes[other]), return_index=True
        )
        points = points.round(DECIMALS) + 0.0
        cuts, cut = np.concatenate([cuts, points, points]), np.concatenate([cut, one[pair], other[pair]])

    every = np.arange(len(segments))
    points, source = (
        np.concatenate([segments[:, 0], cuts, segments[:, 1]]),
        np.concatenate([every, cut, every]),
    )
    start, along = segments[source, 0], segments[source, 1] - segments[source, 0]
    share = np.clip(((points - start) * along).sum(axis=1) / (along * along).sum(axis=1), 0, 1)
    order = np.lexsort((share, source))
    points, source = points[order], source[order]
    pieces = np.flatnonzero((source[1:] == source[:-1]) & (points[1:] != points[:-1]).any(axis=1))
    return np.stack([points[pieces], points[pieces + 1]], axis=1), source[pieces]
