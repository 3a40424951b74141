"""A column of geometries as flat vertices: JSON pairs, encoded polylines, WKT, WKB or nested lists."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajforge.errors import InputError
from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in
from trajforge.trips.cells import Column, is_list, is_text, numbers, plain


@dataclass(frozen=True)
class Lines:
    vertices: Floats
    """(vertices, 2 to 4): x and y, then height and measure where there are any."""
    counts: Ints
    """Vertices in each row; 0 where it has no geometry."""

    @property
    def measures(self) -> Floats | None:
        """The last ordinate, where it is a unix time: so Kepler.gl and measured lines carry theirs."""
        last = self.vertices[:, -1]
        return last if self.vertices.shape[1] > 2 and (last > 1e8).any() else None


def lines_of(column: Column) -> Lines:
    if is_list(column):
        return _nested(column)
    if not is_text(column) and not pa.types.is_null(column.type):
        return _well_known(column)
    cells = plain(column)
    some = pa.concat_arrays([cells.filter(pc.not_equal(cells, ""))[:20]])

    def look_like(pattern: str) -> bool:
        return bool(2 * np.asarray(pc.match_substring_regex(some, pattern)).sum() >= len(some))

    if look_like(r"^[\[(][-\d\s\[\](),.eE+]*$"):
        return _bracketed(cells)
    if look_like(r"^[?-~]+$"):
        return _encoded(cells)
    return _well_known(cells)


def lengths_of(lists: Column) -> Ints:
    return np.asarray(pc.list_value_length(lists).fill_null(0), dtype=np.int64)


def _nested(column: Column) -> Lines:
    points = column.flatten()
    if not is_list(points):
        points, counts = column, np.minimum(lengths_of(column), 1)
    else:
        counts = lengths_of(column)
    return _shaped(numbers(points.flatten()), counts)


def _bracketed(cells: Column) -> Lines:
    """`[[x, y], [x, y]]`, as Porto's publisher and Python's `str` write it."""
    if pc.any(pc.match_substring(cells, "(")).as_py():
        cells = pc.replace_substring(pc.replace_substring(cells, "(", "["), ")", "]")
    inner = pc.ascii_trim(cells, "[] \n\r\t")
    points = pc.split_pattern(pc.if_else(pc.equal(inner, ""), None, inner), "]")
    ordinates = pc.split_pattern(pc.ascii_trim(points.flatten(), ",[ \n\r\t"), ",")
    widths = lengths_of(ordinates)
    if len(widths) and widths.min() != widths.max():
        row = np.searchsorted(np.cumsum(lengths_of(points)), np.argmax(widths != np.median(widths)), "right")
        raise InputError(f"A line is cut short or malformed; it ends …{cells[int(row)].as_py()[-40:]}")
    return _shaped(numbers(pc.ascii_trim_whitespace(ordinates.flatten())), lengths_of(points))


def _shaped(ordinates: Floats, counts: Ints) -> Lines:
    total = int(counts.sum())
    if not total:
        return Lines(np.empty((0, 2)), counts)
    if len(ordinates) not in (2 * total, 3 * total, 4 * total):
        raise InputError("Lines must be lists of [longitude, latitude]. Check the column, with --columns.")
    return Lines(ordinates.reshape(total, -1), counts)


def _encoded(cells: Column) -> Lines:
    """Google's encoded polylines: zigzag varints of latitude and longitude steps, in 1e-5 degrees."""
    chunks = np.frombuffer("".join(cells.to_pylist()).encode(), dtype=np.uint8).astype(np.int64) - 63
    ends = np.flatnonzero(chunks < 32) + 1
    row_ends = np.cumsum(np.asarray(pc.binary_length(cells)))
    values_in_row = np.diff(np.searchsorted(ends, row_ends, "right"), prepend=0)
    if (values_in_row % 2).any() or not np.isin(row_ends[row_ends > 0], ends).all():
        raise InputError("The column of lines holds no whole polylines. Name the right one with --columns.")
    sizes = np.diff(ends, prepend=0)
    values = np.add.reduceat((chunks & 31) << (5 * places_in(sizes)), ends - sizes)
    steps = np.where(values & 1, ~(values >> 1), values >> 1).reshape(-1, 2)
    counts = values_in_row // 2
    totals = np.concatenate([[[0, 0]], np.cumsum(steps, axis=0)])
    latlon = totals[1:] - np.repeat(totals[offsets_of(counts)[:-1]], counts, axis=0)
    return Lines(latlon[:, ::-1] / 1e5, counts)


def _well_known(column: Column) -> Lines:
    import shapely

    if is_text(column):
        cells = pc.replace_substring_regex(column, r"^SRID=\d+;", "").to_numpy(zero_copy_only=False)
        parse = shapely.from_wkt
        if pc.any(pc.match_substring_regex(column, "^0[01][0-9A-Fa-f]{8}")).as_py():
            parse = shapely.from_wkb
        elif pc.any(pc.starts_with(column, "{")).as_py():
            parse = shapely.from_geojson
    elif pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        cells, parse = column.to_numpy(zero_copy_only=False), shapely.from_wkb
    else:
        raise InputError(f"The column of lines holds {column.type}. Name the right one with --columns.")
    shapes = parse(cells, on_invalid="ignore")
    if (shapely.get_dimensions(shapes) == 2).any():
        raise InputError("The geometries are areas, and trips are lines or points.")
    vertices = shapely.get_coordinates(
        shapes, include_z=bool(shapely.has_z(shapes).any()), include_m=bool(shapely.has_m(shapes).any())
    )
    return Lines(vertices, shapely.get_num_coordinates(shapes).astype(np.int64))
