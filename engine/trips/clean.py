"""From raw tracks to trips that a model can learn, counting what is left out and why."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from trajforge.errors import InputError
from trajforge.trips import cuts
from trajforge.trips.arrays import Bools
from trajforge.trips.blocks import blocks_of, cut_at, distinct_ids, with_fixes
from trajforge.trips.cadence import cadence_of, regular_steps_s, resampled
from trajforge.trips.coordinates import at_null_island, on_earth
from trajforge.trips.core import Trips
from trajforge.trips.crowd import CROWD
from trajforge.trips.extent import in_the_city
from trajforge.trips.options import Box
from trajforge.trips.projection import ground_m

_LEAST_REACH_M = 100.0
_LEAST_OFFCUT_S = 600.0


def cleaned(tracks: Trips, box: Box | None = None, cadence_s: float | None = None) -> Trips:
    """Trips of one city at one cadence, with no line across a gap or a jump."""
    if cadence_s is not None and not 1 <= cadence_s <= 300:
        raise InputError(f"--cadence-s is from 1 to 300 seconds; got {cadence_s}.")
    dropped = Counter(tracks.dropped)
    steps_s = regular_steps_s(tracks)
    cadence_s = cadence_s or cadence_of(steps_s)
    usual_s = float(np.quantile(steps_s, 0.9))
    notes, track_count, fix_count = list(tracks.notes), len(tracks), len(tracks.time_s)
    trips = Trips.concat(resampled(part, cadence_s) for part in _found(tracks, usual_s, box, dropped))
    del tracks
    if not box:
        trips = _keep(trips, in_the_city(trips), "trips that go far from the city", dropped)
    if trips.people is None and len(trips) > 2 * track_count:
        trips = _with_ids_as_people(trips, notes)
    if (faulty := dropped["fixes in a spike"] + dropped["fixes cut off by a jump"]) > fix_count / 4:
        notes.append(
            f"{faulty / fix_count:.0%} of the fixes jump about, as from a faulty receiver or from vehicles "
            "that share an id. Look at the trips that are left before you train on them."
        )
    ids = distinct_ids(trips.ids)
    return replace(trips, ids=ids, kind="cleaned", dropped=dict(+dropped), notes=tuple(notes))


def _found(tracks: Trips, usual_s: float, box: Box | None, dropped: Counter[str]) -> Iterator[Trips]:
    """The trips in each block of tracks that has any."""
    count = 0
    for block in blocks_of(tracks):
        sound = _sound_fixes(block, dropped)
        if len(sound) and len(found := _journeys(sound, usual_s, dropped)):
            if box:
                inside = np.logical_and.reduceat(box.holds(found.lonlat), found.offsets[:-1])
                found = _keep(found, inside, "trips that leave the box", dropped)
            count += len(found)
            if len(found):
                yield found
    if not count:
        causes = "; ".join(f"{number:,} {cause}" for cause, number in (+dropped).most_common())
        raise InputError(
            f"No trip is left after cleaning. Dropped: {causes}. Check --columns, --crs and --bbox."
        )


def _with_ids_as_people(trips: Trips, notes: list[str]) -> Trips:
    """Days of tracking under one id: unless they count as one person, their home would pass for a crowd's."""
    people, names = pd.factorize(trips.ids)
    if len(names) < CROWD:
        notes.append(
            "The data does not say whose trips these are. If they are of one or two people, a model would "
            "give their places away; if a column tells people apart, name it with --columns person=NAME."
        )
        return trips
    notes.append("Each id holds many trips, so it was taken as a person or vehicle, for their privacy.")
    return replace(trips, people=people.astype(np.int64))


def _drop(tracks: Trips, bad: Bools, cause: str, dropped: Counter[str]) -> Trips:
    dropped[cause] += int(bad.sum())
    return with_fixes(tracks, ~bad)


def _keep(trips: Trips, good: Bools, cause: str, dropped: Counter[str]) -> Trips:
    dropped[cause] += int((~good).sum())
    return with_fixes(trips, np.repeat(good, trips.counts))


def _sound_fixes(tracks: Trips, dropped: Counter[str]) -> Trips:
    tracks = _drop(tracks, ~on_earth(tracks.lonlat), "fixes out of range", dropped)
    tracks = _drop(tracks, at_null_island(tracks.lonlat), "fixes at (0, 0)", dropped)
    if not len(tracks):
        return tracks
    _require_one_vehicle(tracks)
    tracks = _drop(tracks, _repeats(tracks), "fixes that repeat a time", dropped)
    return _drop(tracks, cuts.spikes(tracks), "fixes in a spike", dropped)


def _require_one_vehicle(tracks: Trips) -> None:
    jumps = int(cuts.jumps(tracks).sum())
    if jumps > max(50, 0.4 * len(tracks.time_s)):
        raise InputError(
            "Most fixes are impossibly far from the one before, as when several vehicles share one id "
            "or have none. Name the column that tells them apart with --columns, like id=NAME or "
            "person=NAME. If the coordinates are not degrees, give their system with --crs."
        )


def _repeats(tracks: Trips) -> Bools:
    """Of fixes at one time, all but the one that lies best between its neighbours, in any order of rows."""
    again: Bools = cuts.step_s(tracks) == 0
    tied = np.flatnonzero(again | np.append(again[1:], False))
    if not len(tied):
        return again
    heads = ~again[tied]
    group = np.cumsum(heads) - 1
    first, last = tied[heads], tied[np.append(heads[1:], True)]
    lonlat = tracks.lonlat[tied]
    is_start = np.zeros(len(again) + 1, dtype=np.bool_)
    is_start[tracks.offsets] = True
    is_tied = np.zeros(len(again) + 1, dtype=np.bool_)
    is_tied[tied] = True
    detour_m = np.zeros(len(tied))
    for neighbour, edge in ((first - 1, first), (last + 1, last + 1)):
        usable = (~is_start[edge] & ~is_tied[neighbour])[group]
        detour_m[usable] += ground_m(lonlat[usable], tracks.lonlat[neighbour[group][usable]])
    best = tied[np.lexsort((*lonlat.T, detour_m, group))[heads]]
    again[tied] = True
    again[best] = False
    return again


def _journeys(tracks: Trips, usual_s: float, dropped: Counter[str]) -> Trips:
    """Cut at gaps, long stops and jumps, and keep the pieces that go somewhere."""
    gaps, jumps = cuts.gaps(tracks, usual_s), cuts.jumps(tracks)
    stopped = cuts.stops(tracks, gaps | jumps)
    pieces = cut_at(tracks, gaps | jumps | stopped)
    firsts, counts = pieces.offsets[:-1], pieces.counts

    parked = (counts == 1) & (stopped[firsts] | np.append(stopped[1:], False)[firsts])
    # One journey must not count as several: of its pieces between jumps, the longest stays, and long ones.
    journey = np.cumsum((gaps | stopped)[firsts]) - 1
    longest = np.zeros(len(pieces), dtype=np.bool_)
    longest[np.lexsort((-counts, journey))[np.diff(journey, prepend=-1) > 0]] = True
    offcut = ~parked & ~longest & (pieces.duration_s < _LEAST_OFFCUT_S)
    lone = ~parked & ~offcut & (counts == 1)
    reach_m = np.maximum.reduceat(ground_m(pieces.lonlat, np.repeat(pieces.origins, counts, axis=0)), firsts)
    idle = ~parked & ~offcut & ~lone & (reach_m < _LEAST_REACH_M)

    dropped["fixes in a long stop"] += int(parked.sum())
    dropped["fixes cut off by a jump"] += int(counts[offcut].sum())
    dropped["trips of a single fix"] += int(lone.sum())
    dropped["trips that go nowhere"] += int(idle.sum())
    return with_fixes(pieces, np.repeat(~(parked | offcut | lone | idle), counts))
