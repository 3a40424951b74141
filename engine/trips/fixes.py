"""A table's rows as fixes, each with a position, a time and the names of its track."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trajforge.errors import InputError
from trajforge.trips.arrays import Floats, Ints, places_in
from trajforge.trips.cells import Column, is_list, numbers, text
from trajforge.trips.columns import find_columns, require_enough
from trajforge.trips.coordinates import to_degrees
from trajforge.trips.lines import Lines, lengths_of, lines_of
from trajforge.trips.options import Options
from trajforge.trips.tables import Table
from trajforge.trips.times import Clock

PORTO_INTERVAL_S = 15.0


@dataclass(frozen=True)
class Fixes:
    """A batch of fixes in the file's order. Nothing is checked yet: positions and times may be NaN."""

    lonlat: Floats
    time_s: Floats
    again_s: Floats | None
    """See `Clock.read`."""
    track: NDArray[np.int32]
    """For each fix, its place in `ids` and `people`."""
    ids: Column
    people: Column
    """Text, like `ids`; empty where the table names nobody."""
    empty_lines: int = 0


def fixes_of(table: Table, name: str, options: Options, clock: Clock, notes: list[str]) -> Iterator[Fixes]:
    """`name` is the id of fixes that have none."""
    columns = find_columns(table.names, options.columns)
    require_enough(columns, table.names, has_vertex_times="line" in columns)
    if (
        "lon" in columns
        and "lat" in columns
        and not (table.crs and "line" in columns and not options.columns)
    ):
        columns = {role: at for role, at in columns.items() if role not in ("line", "times")}
        require_enough(columns, table.names)
    crs = options.crs or (table.crs if "line" in columns else None)
    porto = "line" in columns and table.names[columns["line"]].lower() == "polyline"
    porto = porto and "time" in columns and table.names[columns["time"]].lower() == "timestamp"
    rows_before = 0
    for batch in table.batches:
        cells = {role: _decoded(batch.column(at)) for role, at in columns.items()}
        if "line" in cells:
            lines = lines_of(cells["line"])
            xy, counts = lines.vertices[:, :2], lines.counts
        else:
            xy, counts = np.stack([numbers(cells["lon"]), numbers(cells["lat"])], axis=1), None
        if "line" in cells and (lines.counts.max(initial=0) != 1 or "times" in cells or porto):
            if not len(xy):
                time_s, again_s = np.empty(0), None
            else:
                time_s, again_s = _vertex_times(cells, lines, options.interval_s, porto, clock, notes)
            if "id" not in cells:
                numbered = pa.array(rows_before + np.arange(len(batch)))
                cells["id"] = pc.binary_join_element_wise(name, numbered.cast(pa.string()), ":")
        else:
            if "line" in cells and lines.measures is not None:
                time_s, again_s = clock.read(pa.array(lines.measures))
            else:
                require_enough(columns, table.names)
                moments = _moments(cells)
                time_s, again_s = clock.read(moments if counts is None else moments.filter(counts > 0))
        track, ids, people = _tracks(cells, name, len(batch))
        empty_lines = 0
        if counts is not None:
            track = np.repeat(track, counts)
            if not counts.all():
                filled = [np.asarray(pc.not_equal(text(cells[role]), "")) for role in cells.keys() & {"time"}]
                empty_lines = int(((counts == 0) & (filled[0] if filled else True)).sum())
        rows_before += len(batch)
        yield Fixes(to_degrees(xy, crs), time_s, again_s, track, ids, people, empty_lines)


def _decoded(column: Column) -> Column:
    if isinstance(column.type, pa.BaseExtensionType):
        return column.storage
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _moments(cells: dict[str, Column]) -> Column:
    """The time column, joined to the date column where it holds only the time of day."""
    if "time" not in cells or "date" not in cells:
        return cells.get("time", cells.get("date"))
    clock_time = text(cells["time"])
    dateless = pc.match_substring_regex(clock_time, r"^\d\d?:\d\d")
    if not pc.any(dateless).as_py():
        return cells["time"]
    date = pc.replace_substring_regex(text(cells["date"]), r"[T ]00:00:00.*", "")
    date = pc.replace_substring_regex(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    joined = pc.binary_join_element_wise(date, clock_time, pa.scalar(" ", date.type))
    return pc.if_else(dateless, joined, clock_time)


def _vertex_times(
    cells: dict[str, Column],
    lines: Lines,
    interval_s: float | None,
    porto: bool,
    clock: Clock,
    notes: list[str],
) -> tuple[Floats, Floats | None]:
    """From a list of times, from the vertices themselves, or from each line's departure."""
    counts = lines.counts
    if "times" in cells:
        times = cells["times"]
        if not is_list(times):
            listed = pc.ascii_trim(text(times), "[](){} ")
            times = pc.split_pattern(pc.if_else(pc.equal(listed, ""), None, listed), ",")
        times = times.filter(counts > 0)
        if (uneven := lengths_of(times) != counts[counts > 0]).any():
            raise InputError(f"{uneven.sum():,} lines do not have as many times as vertices.")
        flat = times.flatten()
        return clock.read(flat if is_list(cells["times"]) else pc.ascii_trim(flat, "\"' "))
    if lines.measures is not None:
        return clock.read(pa.array(lines.measures))
    if not cells.keys() & {"time", "date"}:
        raise InputError(
            "No times: the lines have neither a list of times nor a departure, and trips need them. "
            "If a column holds them, name it with --columns, like times=NAME or time=NAME."
        )
    departure_s, _ = clock.read(_moments(cells))
    if interval_s is not None:
        step_s = np.full(len(counts), interval_s)
    elif "end" in cells or "duration" in cells:
        if "end" in cells:
            end_s, again_s = clock.read(cells["end"])
            duration_s = end_s - departure_s + (0 if again_s is None else again_s * (end_s < departure_s))
        else:
            duration_s = numbers(cells["duration"])
        step_s = np.where(duration_s >= 0, duration_s, np.nan) / np.maximum(counts - 1, 1)
        notes.append("Each line's vertices were taken to be evenly spaced in time.")
    elif porto:
        step_s = np.full(len(counts), PORTO_INTERVAL_S)
        notes.append("Fixes were taken to be 15 s apart, as in Porto's data; --interval-s says otherwise.")
    else:
        raise InputError(
            "The lines have a departure, but no times after it. Give the seconds between their vertices with "
            "--interval-s, or name a column with --columns, like end=NAME, duration=NAME or times=NAME."
        )
    return np.repeat(departure_s, counts) + places_in(counts) * np.repeat(step_s, counts), None


def _tracks(cells: dict[str, Column], name: str, rows: int) -> tuple[NDArray[np.int32], Column, Column]:
    """A track is an id of a person: two vehicles may each have a trip 1."""

    def encoded(role: str, default: str) -> tuple[Ints, Column]:
        if role not in cells:
            return np.zeros(rows, dtype=np.int64), text(pa.array([default]))
        codes = cells[role].dictionary_encode(null_encoding="encode")
        return np.asarray(codes.indices, dtype=np.int64), text(codes.dictionary)

    id_codes, ids = encoded("id", "" if "person" in cells else name)
    person_codes, people = encoded("person", "")
    pairs = pa.array(id_codes * len(people) + person_codes).dictionary_encode()
    id_of, person_of = np.divmod(np.asarray(pairs.dictionary), max(len(people), 1))
    return np.asarray(pairs.indices), ids.take(id_of), people.take(person_of)
