"""Which reader opens which file, and the errors of those readers as ours."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile

import duckdb
import pyarrow as pa

from trajforge.errors import InputError
from trajforge.trips import geo_tables, tables
from trajforge.trips.options import Options
from trajforge.trips.tables import Table
from trajforge.trips.unpack import KINDS, TEXT, File

_READERS = {
    **dict.fromkeys(TEXT, tables.text_table),
    ".parquet": tables.parquet_table,
    ".geoparquet": tables.parquet_table,
    ".xlsx": tables.excel_table,
    ".plt": tables.geolife_table,
    ".geojson": geo_tables.geojson_table,
    ".json": geo_tables.geojson_table,
    ".gpkg": geo_tables.geopackage_table,
    ".shp": geo_tables.shapefile_table,
    ".gpx": geo_tables.gpx_table,
}
_MALFORMED = (
    *(duckdb.Error, pa.ArrowException, sqlite3.Error, BadZipFile, zlib.error),
    *(OSError, SyntaxError, KeyError, ValueError, RecursionError),
)


def open_table(file: File, options: Options) -> Table:
    if file.kind not in _READERS:
        kinds = ", ".join(filter(None, KINDS))
        raise InputError(
            f"Files ending in {file.kind} are not read. These are, also zipped or gzipped: {kinds}."
        )
    return _READERS[file.kind](file, options)


@contextmanager
def blamed_on(file: File) -> Iterator[None]:
    """Whatever a malformed file makes a library raise becomes an InputError that names the file."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{file.name}: {error}") from None
    except _MALFORMED as error:
        if "utf-8 encoded" in str(error):
            raise InputError(
                f"{file.name} cannot be read: it is not UTF-8 text. Save it as CSV UTF-8."
            ) from None
        # DuckDB follows its first lines with a page of advice on its own options.
        lines = str(error).replace(str(file.path.resolve()), str(file.name)).split("Possible")[0].splitlines()
        cause = " ".join(line.strip()[:160] for line in lines[:4] if line.strip())
        raise InputError(f"{file.name} cannot be read: {cause}") from None
