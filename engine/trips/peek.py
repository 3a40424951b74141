"""A first look at a file, for a user to confirm its columns before all of it is read."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from trajforge.errors import InputError
from trajforge.trips.columns import has_positions
from trajforge.trips.fixes import columns_of
from trajforge.trips.formats import blamed_on, open_table
from trajforge.trips.options import Options, Reading
from trajforge.trips.unpack import File, files_in

_ROWS = 4
_FILES = 5


@dataclass(frozen=True)
class Peek:
    names: list[str]
    rows: list[list[str]]
    """The first few, with long cells cut short."""
    roles: dict[str, str]
    """The name of the column that each role would be read from."""
    has_positions: bool


def peek(source: str | PathLike[str], **reading: Unpack[Reading]) -> Peek:
    """Of several files, the largest that has times and positions, or else the largest."""
    # No coordinate is converted here, and a file of an unknown system must get as far as the question.
    options = Options(**reading | {"crs": 4326})
    with TemporaryDirectory(prefix="trajforge-") as scratch:
        files = files_in(Path(source), Path(scratch), options)
        largest = sorted(files, key=lambda file: -file.path.stat().st_size)[:_FILES]
        peeks = [_peek(file, options) for file in largest]
    best = min(peeks, key=lambda each: (not each.roles.keys() & {"time", "times"}, not each.has_positions))
    if not best.names:
        raise InputError("The file is empty.")
    return best


def _peek(file: File, options: Options) -> Peek:
    with blamed_on(file):
        table = open_table(file, options)
        batch = next(table.batches, None)
        cells = [] if batch is None else [column[:_ROWS].to_pylist() for column in batch.columns]
        del cells[len(table.names) :]
        columns = columns_of(table, options)
    rows = [[_short(cell) for cell in row] for row in zip(*cells, strict=True)]
    roles = {role: table.names[place] for role, place in columns.items()}
    return Peek(table.names, rows, roles, has_positions(columns))


def _short(cell: object) -> str:
    shown = "(geometry)" if isinstance(cell, bytes) else "" if cell is None else str(cell)
    return shown if len(shown) <= 40 else f"{shown[:39]}…"
