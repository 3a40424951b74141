"""A table's rows as fixes, each with a position, a time and the names of its track."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trajforge.errors import InputError
from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in, spans
from trajforge.trips.cells import Column, is_list, numbers, text
from trajforge.trips.columns import Columns, NotTripsError, find_columns, require_enough
from trajforge.trips.coordinates import to_degrees
from trajforge.trips.lines import Lines, lengths_of, lines_of
from trajforge.trips.options import Options
from trajforge.trips.spelling import joined
from trajforge.trips.tables import Table
from trajforge.trips.times import Clock

PORTO_INTERVAL_S = 15.0
_SURELY_LINES = ("polyline", "linestring")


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


Cells = dict[str, Column]
"""A batch's column for each role."""


@dataclass(frozen=True)
class TableReader:
    table: Table
    name: str
    """The id of fixes that have none."""
    options: Options
    clock: Clock
    notes: list[str]
    one_of_several: bool = False

    def fixes(self) -> Iterator[Fixes]:
        columns = columns_of(self.table, self.options)
        require_enough(columns, self.table.names, has_vertex_times="line" in columns)
        header = {role: self.table.names[place].lower() for role, place in columns.items()}
        like_porto = (header.get("line"), header.get("time")) == ("polyline", "timestamp")
        crs = self.options.crs or (self.table.crs if "line" in columns else None)
        rows_before = 0
        for batch in self.table.batches:
            cells = {role: _decoded(batch.column(place)) for role, place in columns.items()}
            lines = lines_of(cells["line"]) if "line" in cells else None
            if lines and (lines.counts.max(initial=0) != 1 or "times" in cells or like_porto):
                time_s, again_s = self._vertex_times(cells, lines, like_porto)
                row = pa.array(rows_before + np.arange(len(batch)))
                cells.setdefault("id", joined(f"{self.name}:", row) if self.one_of_several else row)
            else:
                time_s, again_s = self._point_times(cells, lines)
                if not rows_before and header.get("id") == "id" and self._numbers_rows(cells["id"]):
                    del columns["id"], cells["id"]
                if not rows_before and not columns.keys() & {"id", "person"}:
                    self._note_no_ids(columns)
            rows_before += len(batch)
            track, ids, people = self._tracks(cells, len(batch))
            if lines:
                # An empty row is not a trip; one with a name and no vertices is.
                named = np.asarray(pc.not_equal(ids, ""))[track]
                xy, empty = lines.vertices[:, :2], int((named & (lines.counts == 0)).sum())
                track = np.repeat(track, lines.counts)
            else:
                xy, empty = np.stack([numbers(cells["lon"]), numbers(cells["lat"])], axis=1), 0
            yield Fixes(to_degrees(xy, crs), time_s, again_s, track, ids, people, empty)

    def _numbers_rows(self, ids: Column) -> bool:
        """A database's `id`, different on every row, names no trip."""
        return not self.one_of_several and 1 < len(ids) - ids.null_count == pc.count_distinct(ids).as_py()

    def _note_no_ids(self, columns: Columns) -> None:
        unused = [name[:30] for at, name in enumerate(self.table.names) if at not in columns.values()]
        if unused and not self.options.columns:
            self.notes.append(
                "No column of ids was found, so a file was taken as one vehicle's track. If one of "
                f"{', '.join(unused[:8])} tells trips or vehicles apart, name it with --columns id=NAME."
            )

    def _point_times(self, cells: Cells, points: Lines | None) -> tuple[Floats, Floats | None]:
        if points and points.measures is not None:
            return self.clock.read(pa.array(points.measures))
        require_enough(dict.fromkeys(cells, 0), self.table.names)
        moments = _moments(cells)
        return self.clock.read(moments.filter(points.counts > 0) if points else moments)

    def _vertex_times(self, cells: Cells, lines: Lines, like_porto: bool) -> tuple[Floats, Floats | None]:
        """From a list of times, from the vertices themselves, or from each line's departure."""
        counts = lines.counts
        if not counts.any():
            return np.empty(0), None
        if "times" in cells:
            return self.clock.read(_listed(cells["times"], counts))
        if lines.measures is not None:
            return self.clock.read(pa.array(lines.measures))
        if not cells.keys() & {"time", "date"}:
            raise NotTripsError(
                "No times: the lines have neither a list of times nor a departure, and trips need them. "
                "If a column holds them, name it with --columns, like times=NAME or time=NAME."
            )
        departure_s, _ = self.clock.read(_moments(cells))
        step_s = np.repeat(self._step_s(cells, counts, departure_s, like_porto), counts)
        return np.repeat(departure_s, counts) + places_in(counts) * step_s, None

    def _step_s(self, cells: Cells, counts: Ints, departure_s: Floats, like_porto: bool) -> Floats:
        if self.options.interval_s is not None:
            return np.full(len(counts), self.options.interval_s)
        if "end" in cells:
            end_s, again_s = self.clock.read(cells["end"])
            duration_s = end_s - departure_s + (0 if again_s is None else again_s * (end_s < departure_s))
        elif "duration" in cells:
            duration_s = numbers(cells["duration"])
        elif like_porto:
            self.notes.append(
                "Fixes were taken to be 15 s apart, as in Porto's data; --interval-s says otherwise."
            )
            return np.full(len(counts), PORTO_INTERVAL_S)
        else:
            raise InputError(
                "The lines have a departure, but no times after it. Give the seconds between their vertices "
                "with --interval-s, or name a column with --columns, "
                "like end=NAME, duration=NAME or times=NAME."
            )
        self.notes.append("Each line's vertices were taken to be evenly spaced in time.")
        sound = np.isfinite(duration_s) & (duration_s >= 0)
        return np.where(sound, duration_s, np.nan) / np.maximum(counts - 1, 1)

    def _tracks(self, cells: Cells, rows: int) -> tuple[NDArray[np.int32], Column, Column]:
        """A track is an id of a person: two vehicles may each have a trip 1."""

        def encoded(role: str, default: str) -> tuple[Ints, Column]:
            if role not in cells:
                return np.zeros(rows, dtype=np.int64), text(pa.array([default]))
            codes = cells[role].dictionary_encode(null_encoding="encode")
            return np.asarray(codes.indices, dtype=np.int64), text(codes.dictionary)

        id_codes, ids = encoded("id", "" if "person" in cells and not self.table.local_ids else self.name)
        person_codes, people = encoded("person", "")
        if self.table.guarded_ids:
            ids = pc.replace_substring_regex(ids, r"^'('*[=+\-@])", r"\1")
        if self.table.local_ids and self.one_of_several and "id" in cells:
            ids = joined(f"{self.name}:", ids)
        pairs = pa.array(id_codes * len(people) + person_codes).dictionary_encode()
        id_of, person_of = np.divmod(np.asarray(pairs.dictionary), max(len(people), 1))
        return np.asarray(pairs.indices), ids.take(id_of), people.take(person_of)


def columns_of(table: Table, options: Options) -> Columns:
    """The roles that are used. Geometry wins over columns of coordinates, and they over a `route` or such."""
    columns = find_columns(table.names, options.columns)
    if "lon" in columns and "lat" in columns:
        is_line = "line" in columns and (table.crs or table.names[columns["line"]].lower() in _SURELY_LINES)
        by_line = is_line and "lon" not in str(options.columns)
        unused = ("lon", "lat") if by_line else ("line", "times", "end", "duration")
        return {role: place for role, place in columns.items() if role not in unused}
    return columns


def _decoded(column: Column) -> Column:
    if isinstance(column.type, pa.BaseExtensionType):
        return column.storage
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _moments(cells: Cells) -> Column:
    """The time column, joined to the date column where it holds only the time of day."""
    if "time" not in cells or "date" not in cells:
        return cells.get("time", cells.get("date"))
    clock_time = text(cells["time"])
    dateless = pc.match_substring_regex(clock_time, r"^\d\d?:\d\d")
    if not pc.any(dateless).as_py():
        return cells["time"]
    date = pc.replace_substring_regex(text(cells["date"]), r"[T ]00:00:00.*", "")
    date = pc.replace_substring_regex(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    return pc.if_else(dateless, joined(date, " ", clock_time), clock_time)


def _listed(times: Column, counts: Ints) -> Column:
    """A time for each vertex, from a list for each line; missing for a line that has no list."""
    if is_list(times):
        flat = times.flatten()
    else:
        listed = pc.ascii_trim(text(times), "[](){} ")
        times = pc.split_pattern(pc.if_else(pc.equal(listed, ""), None, listed), ",")
        flat = pc.ascii_trim(times.flatten(), "\"' ")
    lengths = lengths_of(times)
    if (uneven := (lengths != counts) & (lengths > 0) & (counts > 0)).any():
        raise InputError(f"{uneven.sum():,} lines do not have as many times as vertices.")
    places = spans(offsets_of(lengths)[:-1], counts)
    return flat.take(pa.array(places, mask=np.repeat(lengths == 0, counts)))
