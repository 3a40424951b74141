"""Where a track is not one vehicle driving: spikes, jumps, gaps and long stops.

Each function takes tracks in time order and answers for every fix. A step is the way to a fix from the one
before, so that a mask of steps is a mask of the fixes that begin something new.
"""

import numpy as np

from trajforge.trips.arrays import Bools, Floats
from trajforge.trips.core import Trips
from trajforge.trips.projection import ground_m

FASTEST_M_S = 50.0
"""180 km/h. A faster step is a jump."""
SLOWEST_RATE_S = 330.0
"""Five minutes between fixes, and some slack."""
STOP_S = 600.0
STOP_M = 100.0
_DASH_M_S = 30.0
_LONGEST_SPIKE = 3
_SLOWER_RATE_STEPS = 5
_LEAST_GAP_S, _MOST_GAP_S = 90.0, 660.0


def step_s(tracks: Trips) -> Floats:
    """Seconds from the fix before; infinite at the first of a track."""
    seconds = np.diff(tracks.time_s, prepend=0.0)
    seconds[tracks.offsets[:-1]] = np.inf
    return seconds


def _speed_m_s(metres: Floats, seconds: Floats) -> Floats:
    # Over a second or two, the receiver's own scatter would pass for speed.
    return metres / np.maximum(seconds, 3)


def jumps(tracks: Trips) -> Bools:
    return _speed_m_s(tracks.step_m, step_s(tracks)) > FASTEST_M_S


def spikes(tracks: Trips) -> Bools:
    """Up to three fixes that the track leaps to and straight back from."""
    lonlat, time_s, step_m = tracks.lonlat, tracks.time_s, tracks.step_m
    speed = np.append(_speed_m_s(step_m, step_s(tracks)), np.zeros(_LONGEST_SPIKE))
    leaps = np.flatnonzero(speed > _DASH_M_S)
    track_end = tracks.offsets[np.searchsorted(tracks.offsets, leaps, "right")]
    found: list[tuple[int, int]] = []
    for width in range(1, _LONGEST_SPIKE + 1):
        out = leaps[(speed[leaps + width] > _DASH_M_S) & (leaps + width < track_end)]
        back = out + width
        across_m = ground_m(lonlat[out - 1], lonlat[back])
        spike = np.minimum(speed[out], speed[back]) > FASTEST_M_S
        if width == 1:
            # With sparse fixes a spike need not be impossibly fast; but nobody turns round at that speed.
            spike |= across_m < np.minimum(step_m[out], step_m[back]) / 2
        spike &= _speed_m_s(across_m, time_s[back] - time_s[out - 1]) <= FASTEST_M_S
        found += zip(out[spike].tolist(), back[spike].tolist(), strict=True)
    mask = np.zeros(len(time_s), dtype=np.bool_)
    # The good fixes between two spikes look like one too, so a step that came back cannot also lead out.
    came_back = -1
    for first, end in sorted(found):
        if first > came_back:
            mask[first:end], came_back = True, end
    return mask


def gaps(tracks: Trips, usual_s: float) -> Bools:
    """Silences of three times the usual step, the whole file's or the track's own; and each track's start."""
    seconds = step_s(tracks)
    regular = seconds <= SLOWEST_RATE_S
    steps = np.add.reduceat(regular, tracks.offsets[:-1], dtype=np.int64)
    logs = np.add.reduceat(np.log(seconds, where=regular, out=np.zeros(len(seconds))), tracks.offsets[:-1])
    own_s = np.where(steps >= 3, np.exp(logs / np.maximum(steps, 1)), 0)
    longest_s = np.clip(3 * np.maximum(own_s, usual_s), _LEAST_GAP_S, _MOST_GAP_S)
    # Many loggers fall silent at a red light, and no way is lost then.
    waited = (seconds < STOP_S) & (tracks.step_m < STOP_M / 2)
    silent = seconds > np.repeat(longest_s, tracks.counts)
    # Silence after silence is a logger that has been set to a slower rate.
    run = np.cumsum(~(silent & regular))
    slower = silent & regular & (np.bincount(run)[run] > _SLOWER_RATE_STEPS)
    gap: Bools = silent & ~waited & ~slower
    return gap


def stops(tracks: Trips, starts: Bools) -> Bools:
    """Steps taken while staying within STOP_M for STOP_S. No stop reaches across a step in `starts`."""
    lonlat = tracks.lonlat
    seconds = np.where(starts, 2 * STOP_S, step_s(tracks))
    clock_s = np.cumsum(seconds)
    until = np.minimum(np.searchsorted(clock_s, clock_s + STOP_S - 1e-3), len(clock_s) - 1)
    piece = np.cumsum(starts)
    since = np.flatnonzero((piece[until] == piece) & (clock_s[until] - clock_s >= STOP_S - 1e-3))
    # A trip round the block also ends where it began, so the time between is probed too.
    for share in (1, 0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875):
        probe = since + ((until[since] - since) * share).astype(np.int64)
        since = since[ground_m(lonlat[since], lonlat[probe]) < STOP_M]
    size = len(clock_s) + 1
    stopped = (
        np.cumsum(np.bincount(since + 1, minlength=size) - np.bincount(until[since] + 1, minlength=size)) > 0
    )
    # The last metres of arriving and the first of leaving belong to the trips.
    begins, ends = np.flatnonzero(np.diff(stopped, prepend=False)).reshape(-1, 2).T
    still = np.flatnonzero(stopped[:-1] & (tracks.step_m < np.minimum(seconds, STOP_M / 4)))
    first, last = np.searchsorted(still, begins), np.searchsorted(still, ends) - 1
    has_still = first <= last
    begins, ends = begins.copy(), ends.copy()
    begins[has_still], ends[has_still] = still[first[has_still]], still[last[has_still]] + 1
    return np.cumsum(np.bincount(begins, minlength=size) - np.bincount(ends, minlength=size))[:-1] > 0
