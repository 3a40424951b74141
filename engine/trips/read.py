"""Reading trips from whatever holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import numpy as np
import pandas as pd

from trajforge.errors import InputError
from trajforge.trips.blocks import cut_at, distinct_ids
from trajforge.trips.clean import cleaned
from trajforge.trips.columns import NotTripsError
from trajforge.trips.coordinates import require_degrees
from trajforge.trips.core import Trips
from trajforge.trips.cuts import step_s
from trajforge.trips.fixes import Fixes, TableReader
from trajforge.trips.formats import blamed_on, open_table
from trajforge.trips.options import Box, Options, Reading
from trajforge.trips.tables import frame_table
from trajforge.trips.times import Clock, MonthFirstError
from trajforge.trips.tracks import tracks_of
from trajforge.trips.unpack import File, files_in

Source = str | PathLike[str] | pd.DataFrame


def read_trips(
    source: Source,
    *,
    clean: bool = True,
    bbox: str | Sequence[float] | None = None,
    cadence_s: float | None = None,
    **reading: Unpack[Reading],
) -> Trips:
    """Trips from a file, an archive, a folder, a DataFrame or a GeoDataFrame.

    Cleaning splits tracks at gaps, long stops and jumps, drops what is no trip, and brings the rest to one
    cadence, the data's own unless `cadence_s` is given; `dropped` on the result counts each cause. `bbox`
    (west, south, east, north) keeps the trips that lie within it. With `clean=False` each id is one trip,
    as written. See `Reading` for the other keywords.
    """
    box = None if bbox is None else Box.parse(bbox)
    if clean:
        return cleaned(_read(source, Options(**reading), use_positions=True), box, cadence_s)
    tracks = _read(source, Options(**reading), use_positions=True)
    if box:
        tracks = tracks[np.logical_and.reduceat(box.holds(tracks.lonlat), tracks.offsets[:-1])]
        if not len(tracks):
            raise InputError("No trip lies within --bbox.")
    return replace(tracks, ids=distinct_ids(tracks.ids))


def read_fixes(source: Source, *, gap_s: float = 600, **reading: Unpack[Reading]) -> Trips:
    """Raw fixes, as trips split only by id and by silences of over `gap_s`.

    No fix is dropped, moved, ordered or grouped because of where it is, so (0, 0), spikes and positions out
    of range are all still there. Positions can only make the whole file be refused, as not being degrees.
    """
    tracks = _read(source, Options(**reading), use_positions=False)
    trips = cut_at(tracks, step_s(tracks) > gap_s)
    return replace(trips, ids=distinct_ids(trips.ids))


def _read(source: Source, options: Options, use_positions: bool) -> Trips:
    clock = Clock(options.timezone, options.date_order)
    notes: list[str] = []
    try:
        if isinstance(source, pd.DataFrame):
            batches = TableReader(frame_table(source), "trip", options, clock, notes).fixes()
            tracks = tracks_of(batches, options, clock, use_positions)
        else:
            with TemporaryDirectory(prefix="trajforge-") as scratch:
                files = files_in(Path(source).expanduser(), Path(scratch), options)
                tracks = tracks_of(_fixes_in(files, options, clock, notes), options, clock, use_positions)
    except MonthFirstError:
        return _read(source, replace(options, date_order="mdy"), use_positions)
    require_degrees(tracks.lonlat, crs_given=options.crs is not None)
    if clock.saw_no_zone and not options.timezone:
        notes.append("Times without a zone were taken as UTC; --timezone says otherwise.")
    if clock.short_year:
        notes.append(f"{clock.short_year!r} was taken to end with the year; --date-order ymd says otherwise.")
    return replace(tracks, notes=tuple(dict.fromkeys(notes)))


def _fixes_in(files: list[File], options: Options, clock: Clock, notes: list[str]) -> Iterator[Fixes]:
    """Among several files, those that are tables of something else are passed over, and named in a note."""
    others: dict[str, NotTripsError] = {}
    for file in files:
        try:
            with blamed_on(file):
                table = open_table(file, options)
                if table.names:
                    name = str(file.name.with_suffix(""))
                    yield from TableReader(table, name, options, clock, notes, len(files) > 1).fixes()
        except NotTripsError as error:
            others[str(file.name)] = error
    if len(others) == len(files):
        raise next(iter(others.values()))
    if others:
        notes.append(
            f"Files without trips' columns were passed over ({len(others)}): {', '.join([*others][:5])}."
        )
