"""Any rate of fixes, even or not, brought to one cadence."""

from dataclasses import replace

import numpy as np

from trajforge.errors import InputError
from trajforge.trips.arrays import Floats, offsets_of, places_in
from trajforge.trips.core import Trips
from trajforge.trips.cuts import SLOWEST_RATE_S
from trajforge.trips.projection import wrap_lon

_ROUND_CADENCES_S = np.array([10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300])


def regular_steps_s(tracks: Trips) -> Floats:
    """The seconds between successive fixes while a receiver is on, from up to 20,000 tracks; sorted."""
    some = tracks.sample(20_000)
    seconds = np.delete(np.diff(some.time_s), some.offsets[1:-1] - 1)
    seconds = np.sort(seconds[seconds > 0])
    regular = seconds[seconds <= SLOWEST_RATE_S]
    if not len(seconds):
        raise InputError(
            "No id has fixes at two different times, so there are no trips. If the id only numbers the rows, "
            "leave it out with --columns id=-; if it or the time is the wrong column, name the right one."
        )
    if len(regular) < len(seconds) / 4:
        raise InputError(
            f"Fixes are typically {np.median(seconds) / 60:,.0f} minutes apart, and trips need one at least "
            "every 5. Check that --columns names the right id and time."
        )
    return regular


def cadence_of(steps_s: Floats) -> float:
    """The rate at which most of the time was recorded: as it is if even, else the nearest round one."""
    spent_s = np.cumsum(steps_s)
    typical_s = float(steps_s[np.searchsorted(spent_s, spent_s[-1] / 2)])
    whole_s = max(round(typical_s), 1)
    if (np.abs(steps_s - whole_s) < 0.01).mean() >= 0.5:
        # Fixes closer than 10 s add length and no shape. A whole multiple keeps real ones.
        return float(whole_s * np.ceil(_ROUND_CADENCES_S[0] / whole_s))
    return float(_ROUND_CADENCES_S[np.abs(np.log(_ROUND_CADENCES_S / typical_s)).argmin()])


def resampled(trips: Trips, cadence_s: float) -> Trips:
    """A fix every `cadence_s` from each departure, the last at the destination. Trips have 2 fixes or more.

    A fix that is already on the beat stays exactly as it is.
    """
    counts = np.maximum(np.ceil(trips.duration_s / cadence_s - 0.25).astype(np.int64), 1) + 1
    offsets = offsets_of(counts)
    beats_s = places_in(counts) * cadence_s
    # All trips on one axis, end to end, so that one search serves them all.
    starts_s = offsets_of(np.ceil(trips.duration_s).astype(np.int64) + 1)[:-1]
    axis_s = trips.time_s - np.repeat(trips.departure_s, trips.counts) + np.repeat(starts_s, trips.counts)
    wanted_s = beats_s + np.repeat(starts_s, counts)
    wanted_s[offsets[1:] - 1] = axis_s[trips.offsets[1:] - 1]
    before = np.searchsorted(axis_s, wanted_s + 1e-4, "right") - 1
    lonlat = trips.lonlat.take(before, axis=0)
    between = np.flatnonzero(wanted_s - axis_s[before] > 1e-4)
    before = before[between]
    share = (wanted_s[between] - axis_s[before]) / (axis_s[before + 1] - axis_s[before])
    start = trips.lonlat.take(before, axis=0)
    # Latitudes and their differences are left as they are by the wrap.
    way = wrap_lon(trips.lonlat.take(before + 1, axis=0) - start)
    lonlat[between] = wrap_lon(start + share[:, None] * way).round(7)
    # A departure on the whole second keeps every step exactly the cadence, in floating point too.
    time_s = np.repeat(np.floor(trips.departure_s), counts) + beats_s
    return replace(trips, lonlat=lonlat, time_s=time_s, offsets=offsets)
