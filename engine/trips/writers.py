"""A writer for each format. Each takes blocks of trips as they come, and holds one at a time."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajforge.trips.cells import Column, is_text
from trajforge.trips.core import Trips
from trajforge.trips.spelling import as_bytes, decimals, id_column, iso_times, joined, per_trip

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def write_csv(blocks: Iterable[Trips], path: Path) -> None:
    with path.open("wb") as file:
        for trips in blocks:
            if not file.tell():
                file.write(b"trip_id,timestamp,lon,lat" + b",person_id" * (trips.people is not None) + b"\n")
            trip = trips.trip_of_fix
            lon, lat = map(decimals, trips.lonlat.T)
            row = [_csv_ids(trips).take(trip), ",", iso_times(trips.time_s), ",", lon, ",", lat]
            if trips.people is not None:
                row += [",", pa.array(trips.people[trip])]
            file.write(as_bytes(joined(*row, "\n")))


def _csv_ids(trips: Trips) -> Column:
    ids = id_column(trips)
    if not is_text(ids):
        return joined(ids)
    # A spreadsheet would run an id that starts like a formula. Reading takes the apostrophe off again.
    ids = pc.replace_substring_regex(ids, r"^('*[=+\-@\t\r])", r"'\1")
    return joined('"', pc.replace_substring(ids, '"', '""'), '"')


def write_parquet(blocks: Iterable[Trips], path: Path) -> None:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for trips in blocks:
            trip = trips.trip_of_fix
            columns = {
                "trip_id": id_column(trips).take(trip),
                "timestamp": pa.array(
                    np.round(trips.time_s * 1e6).astype(np.int64), pa.timestamp("us", "UTC")
                ),
                "lon": trips.lonlat[:, 0],
                "lat": trips.lonlat[:, 1],
            }
            table = pa.table(columns if trips.people is None else columns | {"person_id": trips.people[trip]})
            writer = writer or stack.enter_context(
                pq.ParquetWriter(path, table.schema, compression="zstd", use_dictionary=["trip_id"])
            )
            writer.write_table(table)


def write_geojson(blocks: Iterable[Trips], path: Path) -> None:
    _write_features(blocks, path, lambda trips: _features(trips, for_kepler=False))


def write_kepler(blocks: Iterable[Trips], path: Path) -> None:
    """Kepler.gl animates lines whose positions are [longitude, latitude, height, unix time]."""
    _write_features(blocks, path, lambda trips: _features(trips, for_kepler=True))


def _write_features(blocks: Iterable[Trips], path: Path, features: Callable[[Trips], Column]) -> None:
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for number, trips in enumerate(blocks):
            file.write(as_bytes(joined(",\n", features(trips)))[number == 0 :])
        file.write(b"\n]}\n")


def _features(trips: Trips, for_kepler: bool) -> Column:
    lon, lat = map(decimals, trips.lonlat.T)
    clock = [",0,", decimals(trips.time_s, 3)] if for_kepler else []
    positions = per_trip(trips, joined("[", lon, ",", lat, *clock, "]"), ",")
    geometry = pc.if_else(
        trips.counts > 1,
        joined('{"type":"LineString","coordinates":[', positions, "]}"),
        joined('{"type":"Point","coordinates":', positions, "}"),
    )
    ids = id_column(trips)
    properties = [
        *('"trip_id":', pa.array(map(json.dumps, ids.to_pylist())) if is_text(ids) else ids),
        *([] if trips.people is None else [',"person_id":', pa.array(trips.people)]),
        *(',"departure":"', iso_times(trips.departure_s), '"'),
        *(',"duration_s":', decimals(trips.duration_s, 3)),
        *(',"distance_m":', decimals(trips.distance_m, 1)),
        *([] if for_kepler else [',"times":', _time_lists(trips)]),
    ]
    return joined('{"type":"Feature","properties":{', *properties, '},"geometry":', geometry, "}")


def _time_lists(trips: Trips) -> Column:
    return joined('["', per_trip(trips, iso_times(trips.time_s), '","'), '"]')


def write_gpx(blocks: Iterable[Trips], path: Path) -> None:
    with path.open("wb") as file:
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write(b'<gpx version="1.1" creator="trajforge" xmlns="http://www.topografix.com/GPX/1/1">\n')
        for trips in blocks:
            lon, lat = map(decimals, trips.lonlat.T)
            times = iso_times(trips.time_s)
            points = joined('<trkpt lat="', lat, '" lon="', lon, '"><time>', times, "</time></trkpt>\n")
            # XML has no way to write most control characters.
            names = pa.array(escape(re.sub(r"[\x00-\x08\x0b-\x1f]", " ", str(name))) for name in trips.ids)
            segments = per_trip(trips, points, "")
            file.write(
                as_bytes(joined("<trk><name>", names, "</name><trkseg>\n", segments, "</trkseg></trk>\n"))
            )
        file.write(b"</gpx>\n")


def write_geopackage(blocks: Iterable[Trips], path: Path) -> None:
    from pyogrio import write_dataframe
    from pyogrio.errors import DataLayerError, DataSourceError

    for number, trips in enumerate(blocks):
        rows = _rows(trips).assign(times=_time_lists(trips).to_pandas())
        try:
            write_dataframe(
                rows,
                path,
                layer="trips",
                driver="GPKG",
                append=number > 0,
                # Version 1.2 opens without a warning in the QGIS and GDAL that people have.
                dataset_options=None if number else {"VERSION": "1.2"},
            )
        except (DataLayerError, DataSourceError) as error:
            raise OSError(str(error)) from None


def to_geodataframe(trips: Trips) -> "GeoDataFrame":
    """A row a trip: a LineString in EPSG:4326 (a Point for one fix), and `times` in unix seconds."""
    return _rows(trips).assign(times=np.split(trips.time_s, trips.offsets[1:])[:-1])


def _rows(trips: Trips) -> "GeoDataFrame":
    import pandas as pd
    import shapely
    from geopandas import GeoDataFrame

    shapes = np.asarray(shapely.points(trips.origins))
    if (is_line := trips.counts > 1).any():
        of_lines = np.repeat(is_line, trips.counts)
        shapely.linestrings(trips.lonlat[of_lines], indices=trips.trip_of_fix[of_lines], out=shapes)
    columns = {
        "trip_id": trips.ids,
        **({} if trips.people is None else {"person_id": trips.people}),
        "departure": pd.to_datetime(np.round(trips.departure_s * 1000).astype(np.int64), unit="ms", utc=True),
        "duration_s": trips.duration_s,
        "distance_m": trips.distance_m.round(1),
    }
    return GeoDataFrame(columns, geometry=shapes, crs=4326)
