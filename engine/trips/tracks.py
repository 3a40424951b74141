"""Batches of fixes in any order, put together as tracks: one for each id of each person, in time order."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trajforge.errors import InputError
from trajforge.trips.arrays import Floats, Ints, Pile, offsets_of
from trajforge.trips.cells import Column
from trajforge.trips.clock_change import second_time_round
from trajforge.trips.core import Trips
from trajforge.trips.fixes import Fixes
from trajforge.trips.options import Options
from trajforge.trips.times import Clock


def tracks_of(batches: Iterable[Fixes], options: Options, clock: Clock, use_positions: bool) -> Trips:
    """Raw trips in order of id. Only rows that lack a time or a position are left out."""
    dropped: Counter[str] = Counter()
    positions, times, tracks = Pile(np.float64), Pile(np.float64), Pile(np.int32)
    ids, people = [], []
    repeats: list[tuple[Ints, Floats]] = []
    fixes = names = 0
    for batch in batches:
        placed, timed = np.isfinite(batch.lonlat).all(axis=1), np.isfinite(batch.time_s)
        # A row with neither is an empty row or a remark, not a fix.
        dropped["fixes with no position"] += int((timed & ~placed).sum())
        dropped["fixes with no time"] += int((placed & ~timed).sum())
        dropped["trips with no fixes"] += batch.empty_lines
        whole = placed & timed
        if batch.again_s is not None:
            twice = np.flatnonzero(batch.again_s[whole])
            repeats.append((fixes + twice, batch.again_s[whole][twice]))
        positions.append(batch.lonlat.compress(whole, axis=0))
        times.append(batch.time_s[whole])
        tracks.append(batch.track[whole] + np.int32(names))
        # A remark in the column of ids, with no fix beside it, must not make text of all the numbers.
        ids.append(pc.if_else(np.bincount(batch.track[whole], minlength=len(batch.ids)) > 0, batch.ids, "0"))
        people.append(batch.people)
        fixes, names = fixes + int(whole.sum()), names + len(batch.ids)
        options.allow_fixes(fixes)
        if fixes < 1000 < dropped["fixes with no time"] and clock.unreadable:
            raise clock.complaint()
    clock.require_settled()
    if dropped["fixes with no time"] > fixes:
        raise clock.complaint()
    if not fixes:
        raise InputError(
            "No row has a position in decimal numbers, like -8.6103 and 41.1407. Check --columns."
            if dropped["fixes with no position"]
            else "There are no fixes: no row has both a position and a time."
        )

    id_codes, id_names = _in_order(pa.concat_arrays(ids))
    person_codes, person_names = _in_order(pa.concat_arrays(people))
    pairs, track_of_name = np.unique(id_codes * len(person_names) + person_codes, return_inverse=True)
    track = track_of_name.astype(np.int32)[tracks.take()]
    lonlat, time_s = positions.take().reshape(-1, 2), times.take()
    if repeats:
        twice, again_s = map(np.concatenate, zip(*repeats, strict=True))
        later = second_time_round(track, time_s, lonlat if use_positions else None, twice, again_s)
        time_s[twice[later]] += again_s[later]

    counts = np.bincount(track, minlength=len(pairs))
    order = _time_order(track, time_s)
    if order is not None:
        time_s = time_s[order]
        lonlat = lonlat.take(order, axis=0)
    id_of, person_of = np.divmod(pairs[counts > 0], len(person_names))
    return Trips(
        lonlat=lonlat,
        time_s=time_s,
        offsets=offsets_of(counts[counts > 0]),
        ids=_labels(id_names[id_of], person_names[person_of]),
        people=None if person_names.tolist() == [""] else np.unique(person_of, return_inverse=True)[1],
        dropped=dict(+dropped),
    )


def _in_order(names: Column) -> tuple[Ints, NDArray[np.generic]]:
    """Each name's rank and the distinct names, sorted; as integers if that loses nothing."""
    encoded = names.dictionary_encode()
    distinct = encoded.dictionary
    blank = pc.equal(distinct, "")
    whole_numbers = pc.match_substring_regex(distinct, r"^(0|-?[1-9]\d{0,17}|[1-8]\d{18})$")
    numeric = pc.all(pc.or_(whole_numbers, blank)).as_py()
    keys = pc.if_else(blank, None, distinct).cast(pa.int64()) if numeric else distinct
    order = np.asarray(pc.sort_indices(keys))
    ranks = np.empty(len(order), dtype=np.int64)
    ranks[order] = np.arange(len(order))
    labels = distinct if keys.null_count else keys
    return ranks[np.asarray(encoded.indices)], labels.take(order).to_numpy(zero_copy_only=False)


def _labels(ids: NDArray[np.generic], people: NDArray[np.generic]) -> NDArray[np.generic]:
    """Ids as they were written. A track with none takes its person's name."""
    if ids.dtype != object:
        return ids
    if (ids == "").all():
        return people
    return np.where(ids == "", people.astype(str).astype(object), ids)


def _time_order(track: NDArray[np.int32], time_s: Floats) -> Ints | None:
    """The stable order by track and time; None if the fixes are in it already."""
    same = track[1:] == track[:-1]
    in_time = not (same & (time_s[1:] < time_s[:-1])).any()
    if in_time and (track[1:] >= track[:-1]).all():
        return None
    if in_time and len(track) - same.sum() == np.count_nonzero(np.bincount(track)):
        return np.argsort(track, kind="stable")
    return np.asarray(
        pc.sort_indices(pa.table({"k": track, "t": time_s}), [("k", "ascending"), ("t", "ascending")])
    ).view(np.int64)
