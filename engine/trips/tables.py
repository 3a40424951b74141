"""Any file or DataFrame as a table: batches of rows, and the names of its columns."""

import glob
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any
from zipfile import ZipFile

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from trajforge.errors import InputError
from trajforge.trips.cells import numbers, table_of
from trajforge.trips.columns import NotTripsError, by_usual_names, has_positions
from trajforge.trips.coordinates import stated_system
from trajforge.trips.options import Options
from trajforge.trips.unpack import File

ROWS = 250_000
ROWS_OF_LINES = 10_000
_TITLE_ROWS = 30
_AS_TEXT: dict[str, Any] = {
    # Every cell is read as text, so that ids keep their zeros and dates are not guessed at.
    "all_varchar": True,
    "header": False,
    "quotechar": '"',
    "escapechar": '"',
    "comment": "",
    "max_line_size": 2**23,
    "hive_partitioning": False,
    # Titles, footers and blank lines have fewer cells than the rows, and joined files mix their line ends.
    "null_padding": True,
    "parallel": False,
    "strict_mode": False,
}


@dataclass(frozen=True)
class Table:
    names: list[str]
    """The header; for a table that has none, `column 1` and so on."""
    batches: Iterator[Any]
    """pyarrow record batches."""
    crs: Any = None
    """The coordinate system of its geometries, where the file states one."""
    local_ids: bool = False
    """Whether its ids are mere titles, which other files use for other trips."""
    guarded_ids: bool = False
    """Whether an id that looks like a formula has an apostrophe before it, as in the CSV that we write."""

    @classmethod
    def of(cls, table: pa.Table, crs: Any = None) -> "Table":
        return cls(table.column_names, iter(table.combine_chunks().to_batches(ROWS)), crs)


def frame_table(frame: pd.DataFrame) -> Table:
    """A DataFrame or a GeoDataFrame. Its index counts as a column if it has a name or holds times."""
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("t")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    shapes: Any = frame
    if geometry := getattr(frame, "active_geometry_name", None):
        plain = pd.DataFrame(frame.drop(columns=geometry)).assign(geometry=shapes.geometry.to_wkb())
        return Table.of(table_of(plain), shapes.crs or "EPSG:4326")
    return Table.of(table_of(frame))


def text_table(file: File, options: Options) -> Table:
    if not (size := file.path.stat().st_size):
        return Table([], iter(()))
    with file.path.open("rb") as start:
        lines = (sample := start.read(2**20)).count(b"\n")
    # A file that is clearly too long is refused at once, and one near the limit when its fixes are counted.
    options.allow_fixes(int(0.7 * lines * size / len(sample)))
    path, connection = glob.escape(str(file.path.resolve())), _database().cursor()
    connection.execute("set enable_progress_bar = false")
    rows = connection.read_csv(path, **_AS_TEXT)
    if len(rows.columns) == 1:
        if b'"' in sample and b"," in sample:
            raise NotTripsError(
                "Its rows cannot be split into columns. Is a quote left open, or the end cut off?"
            )
        rows = connection.read_csv(path, sep=" ", **_AS_TEXT)
    batches = rows.to_arrow_reader(ROWS_OF_LINES if len(sample) > 200 * lines else ROWS)
    return replace(_below_header(map(_with_closed_quotes, batches)), guarded_ids=True)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """One for all files, as a folder may hold thousands."""
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def _with_closed_quotes(batch: Any) -> Any:
    """A quote that is left open makes one cell of the rows after it, and their fixes would go uncounted."""
    for column in batch.columns:
        if (text := column.buffers()[2]) and b"\n" in text.to_pybytes():
            holding_fixes = column.filter(pc.match_substring_regex(column, r"\n(.*\d[.,]\d{3}){2}"))
            if len(holding_fixes):
                raise InputError(f"The quote before {holding_fixes[0].as_py()[:40]!r} is not closed.")
    return batch


def excel_table(file: File, options: Options) -> Table:
    """Every sheet that has the columns of the first sheet of trips."""
    with ZipFile(file.path) as workbook:
        options.allow_bytes(sum(entry.file_size for entry in workbook.infolist()))
    sheets = pd.read_excel(
        file.path, sheet_name=None, header=None, dtype=str, engine="openpyxl", na_filter=False
    )
    tables = [_below_header(Table.of(table_of(sheet)).batches) for sheet in sheets.values() if len(sheet)]
    tables = [table for table in tables if has_positions(by_usual_names(table.names))] or tables[:1]
    if not tables:
        return Table([], iter(()))
    if any(table.names != tables[0].names for table in tables):
        raise InputError("Its sheets hold trips under different headers. Give them the same columns.")
    return Table(tables[0].names, chain.from_iterable(table.batches for table in tables))


def _below_header(batches: Iterator[Any]) -> Table:
    """The header is the row with the usual names, or else the last above the first that holds numbers."""
    if not (top := next(batches, None)):
        return Table([], iter(()))
    rows = [[cell or "" for cell in row.values()] for row in top[:_TITLE_ROWS].to_pylist()]
    header = next((at for at, row in enumerate(rows) if has_positions(by_usual_names(row))), None)
    if header is None:
        figures = [
            np.isfinite(numbers(pa.array(row))).sum() + any("(" in c or "[[" in c for c in row)
            for row in rows
        ]
        first = int(np.argmax(np.array(figures) >= min(2, max(figures))))
        header = max((at for at in range(first) if any(rows[at])), default=-1)
    # A separator at the end of each row, or a wide title, adds columns that hold nothing.
    filled = [place for row in rows[max(header, 0) :] for place, cell in enumerate(row) if cell.strip()]
    width = max(filled, default=-1) + 1
    names = rows[header][:width] if header >= 0 else [""] * width
    names = [name.strip() or f"column {place + 1}" for place, name in enumerate(names)]
    return Table(names, chain([top[header + 1 :]], batches))


def parquet_table(file: File, options: Options) -> Table:
    parquet = pq.ParquetFile(file.path)
    metadata = parquet.metadata
    options.allow_fixes(metadata.num_rows)
    options.allow_bytes(sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups)))
    geo = json.loads((metadata.metadata or {}).get(b"geo", "{}"))
    system = geo.get("columns", {}).get(geo.get("primary_column"), {}).get("crs")
    code = system.get("id", {}) if isinstance(system, dict) else {}
    crs = stated_system(f"{code.get('authority')}:{code.get('code')}", options) if system else None
    names = parquet.schema_arrow.names
    rows = ROWS_OF_LINES if "line" in by_usual_names(names) else ROWS
    return Table(names, parquet.iter_batches(rows), crs)


def geolife_table(file: File, options: Options) -> Table:
    """Six lines of preamble, then latitude, longitude, 0, feet, days, date and time in GMT."""
    rows = pd.read_csv(file.path, skiprows=6, names=range(7), dtype=str)
    frame = pd.DataFrame({"lat": rows[0], "lon": rows[1], "time": rows[5] + "T" + rows[6] + "Z"})
    if file.name.parent.name == "Trajectory" and file.name.parent.parent.name:
        frame["person"] = file.name.parent.parent.name
    return Table.of(table_of(frame))
