"""GeoJSON, GeoPackage, shapefiles and GPX as tables.

A file here may be a stranger's upload. GDAL opens whatever a file turns out to be, including its VRT format,
which names other files; so it is given only shapefiles, after a look at their first bytes.
"""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import iterparse

import numpy as np
import pandas as pd
import pyarrow as pa

from trajforge.errors import InputError
from trajforge.trips.arrays import Floats, offsets_of
from trajforge.trips.cells import table_of
from trajforge.trips.columns import NotTripsError, by_usual_names
from trajforge.trips.coordinates import stated_system
from trajforge.trips.options import Options
from trajforge.trips.tables import ROWS, ROWS_OF_LINES, Table
from trajforge.trips.unpack import File

MOST_GEOJSON_BYTES = 2 * 10**9
_NESTING = {"Point": 0, "MultiPoint": 1, "LineString": 1, "MultiLineString": 2}


def geojson_table(file: File, options: Options) -> Table:
    if file.path.stat().st_size > MOST_GEOJSON_BYTES:
        raise InputError("GeoJSON is read whole, up to 2 GB. Use Parquet, CSV or GeoPackage for more.")
    document = json.loads(file.path.read_bytes(), object_hook=_compacted)
    if isinstance(document, list) and all(
        isinstance(row, dict) and "geometry" not in row for row in document
    ):
        return Table.of(table_of(pd.DataFrame(document, dtype=object)))
    try:
        features = document if isinstance(document, list) else document.get("features", [document])
        rows = [feature.get("properties") or {} for feature in features]
        shapes = [feature["geometry"] for feature in features]
        vertices = [shape if isinstance(shape, np.ndarray) else np.empty((0, 3)) for shape in shapes]
        named = "" if isinstance(document, list) else (document.get("crs") or {}).get("properties", {})
    except (AttributeError, KeyError, TypeError):
        raise NotTripsError("It is JSON, but neither GeoJSON features nor a list of rows.") from None
    frame = pd.DataFrame(rows, dtype=object).drop(columns="geometry", errors="ignore")
    points = pa.FixedSizeListArray.from_arrays(np.concatenate([np.empty((0, 3)), *vertices]).ravel(), 3)
    lines = pa.LargeListArray.from_arrays(
        offsets_of(np.array(list(map(len, vertices)), dtype=np.int64)), points
    )
    columns = table_of(frame)
    table = pa.table([*columns.columns, lines], names=[*columns.column_names, "geometry"])
    code = re.search(r"EPSG\D+(?:\d+\.[\d.]+:)?(\d+)", str(named))
    return Table.of(table, crs=f"EPSG:{code[1]}" if code else "EPSG:4326")


def _compacted(node: dict[str, Any]) -> Any:
    """Arrays and joined text as soon as the parser has them: Python's lists would take ten times the file."""
    if "coordinates" in node and str(node.get("type")) in _NESTING:
        return _vertices(node["coordinates"], _NESTING[node["type"]])
    if isinstance(nested := node.get("coordinateProperties"), dict) and "times" in nested:
        node["times"] = node.pop("coordinateProperties")["times"]
    for key, value in node.items():
        if isinstance(value, list) and "times" in by_usual_names([key]):
            flat = chain.from_iterable(value) if value and isinstance(value[0], list) else value
            node[key] = ",".join(map(str, flat))
    return node


def _vertices(coordinates: Any, nesting: int) -> Floats:
    """(vertices, 3): longitude, latitude, and the last ordinate, which may be a time."""
    if not coordinates:
        return np.empty((0, 3))
    try:
        points = [[coordinates], coordinates, chain.from_iterable(coordinates)][nesting]
        return np.array([(point[0], point[1], point[-1]) for point in points], dtype=np.float64).reshape(
            -1, 3
        )
    except (TypeError, LookupError):
        raise InputError("A geometry's coordinates are not positions like [longitude, latitude].") from None


def shapefile_table(file: File, options: Options) -> Table:
    from pyogrio import read_arrow
    from pyogrio.errors import DataLayerError, DataSourceError

    with file.path.open("rb") as start:
        if start.read(4) != b"\x00\x00\x27\x0a":
            raise InputError("It is not a shapefile.")
    try:
        about, table = read_arrow(file.path)
    except (DataLayerError, DataSourceError):
        raise InputError("A shapefile needs its .shx and .dbf beside it.") from None
    table = table.rename_columns([*table.column_names[:-1], "geometry"])
    return Table.of(table, stated_system(about["crs"], options) or "EPSG:4326")


def geopackage_table(file: File, options: Options) -> Table:
    """The first layer that has times, and those like it. Only stored tables: a view could do anything."""
    uri = f"{file.path.resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        stored = {name for (name,) in database.execute("select name from sqlite_master where rootpage > 0")}
        if not {"gpkg_geometry_columns", "gpkg_spatial_ref_sys"} <= stored:
            raise InputError("It is not a GeoPackage of features.")
        layers = database.execute(
            "select table_name, column_name, organization || ':' || organization_coordsys_id "
            "from gpkg_geometry_columns left join gpkg_spatial_ref_sys using (srs_id) limit 1000"
        ).fetchall()
        fields = {
            layer: [name for (name,) in database.execute("select name from pragma_table_info(?)", [layer])]
            for layer, _, _ in layers
            if layer in stored
        }
    layers = [layer for layer in layers if layer[1] in fields.get(layer[0], ())]
    if not layers:
        raise NotTripsError("It has no layer of features.")
    layer, geometry, system = min(
        layers, key=lambda layer: not by_usual_names(fields[layer[0]]).keys() & {"time", "times", "date"}
    )
    names = [name for name in fields[layer] if name not in (geometry, "fid")]
    alike = [_quoted(each) for each, _, its in layers if (fields[each], its) == (fields[layer], system)]

    def batches() -> Iterator[Any]:
        listed = ", ".join(map(_quoted, (*names, geometry)))
        size = 0
        with closing(sqlite3.connect(uri, uri=True)) as database:
            cursor = chain.from_iterable(database.execute(f"select {listed} from {each}") for each in alike)
            while rows := list(islice(cursor, ROWS_OF_LINES)):
                frame = pd.DataFrame([(*row[:-1], _wkb(row[-1])) for row in rows], dtype=object)
                table = table_of(frame)
                options.allow_bytes(size := size + table.nbytes)
                yield from table.combine_chunks().to_batches()

    undefined = system is None or system.upper().startswith("NONE")
    return Table(
        [*names, "geometry"], batches(), "EPSG:4326" if undefined else stated_system(system, options)
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _wkb(blob: object) -> bytes | None:
    """A GeoPackage geometry is WKB after a header, whose flags say how long its envelope is."""
    if not isinstance(blob, bytes) or len(blob) < 8:
        return None
    return blob[8 + (0, 32, 48, 48, 64, 0, 0, 0)[blob[3] >> 1 & 7] :]


def gpx_table(file: File, options: Options) -> Table:
    """A trip for each segment of a track, and for each route. Waypoints are places, not fixes."""
    names = ["trip_id", "time", "lon", "lat"]

    def batches() -> Iterator[Any]:
        rows: list[tuple[str | None, ...]] = []
        points: list[tuple[str | None, ...]] = []
        segments: list[list[tuple[str | None, ...]]] = []
        seen: Counter[str] = Counter()
        for _, element in iterparse(file.path):
            space, brace, tag = element.tag.rpartition("}")
            if tag in ("trkpt", "rtept"):
                points.append(
                    (element.findtext(f"{space}{brace}time"), element.get("lon"), element.get("lat"))
                )
                element.clear()
            if tag in ("trkseg", "rte"):
                # A route is usually a plan, with no times.
                if tag == "trkseg" or any(point[0] for point in points):
                    segments.append(points)
                points = []
            if tag in ("trk", "rte"):
                name = element.findtext(f"{space}{brace}name") or "track"
                for segment in filter(None, segments):
                    seen[name] += 1
                    label = name if seen[name] == 1 else f"{name}#{seen[name]}"
                    rows += [(label, *point) for point in segment]
                segments = []
                element.clear()
            if rows and (len(rows) >= ROWS or tag == "gpx"):
                yield pa.record_batch(
                    [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names
                )
                rows = []

    return Table(names, batches(), local_ids=True)
