"""The hour that comes twice when clocks go back: which of its fixes belong to the second time round."""

import numpy as np
from numpy.typing import NDArray

from trajforge.trips.arrays import Bools, Floats, Ints
from trajforge.trips.cuts import FASTEST_M_S
from trajforge.trips.projection import ground_m

_USUAL_M_S = 10.0
_SCATTER_M = 20.0


def second_time_round(
    track: NDArray[np.int32], time_s: Floats, lonlat: Floats | None, twice: Ints, again_s: Floats
) -> Bools:
    """For the fixes `twice`, in the file's order and timed as the first time round, which came later.

    Each track is judged alone: by the order of its rows where they are in time order, and otherwise by
    what keeps it continuous. Without `lonlat`, positions have no say. A trip wholly within the hour
    cannot be placed, and stays in the first.
    """
    later = np.zeros(len(twice), dtype=np.bool_)
    nights = time_s[twice] // (30 * 86400)
    involved = np.flatnonzero(np.isin(track, track[twice]))
    involved = involved[np.argsort(track[involved], kind="stable")]
    involved_track = track[involved]
    order = np.lexsort((nights, track[twice]))
    changes = (np.diff(track[twice][order]) != 0) | (np.diff(nights[order]) != 0)
    for group in np.split(order, np.flatnonzero(changes) + 1):
        fixes, hour_s = twice[group], again_s[group[0]]
        start, end = np.searchsorted(involved_track, [track[fixes[0]], track[fixes[0]] + 1])
        others = np.setdiff1d(involved[start:end], fixes)
        others = others[np.abs(time_s[others] - time_s[fixes[0]]) < 3 * hour_s]
        later[group] = _one_track(fixes, others, time_s, lonlat, hour_s)
    return later


def _one_track(fixes: Ints, others: Ints, time_s: Floats, lonlat: Floats | None, hour_s: float) -> Bools:
    wall_s = time_s[fixes]
    back = np.flatnonzero(np.diff(wall_s) < 0)
    if len(back) == 1 and wall_s[back[0]] - wall_s[back[0] + 1] > hour_s / 2 and len(fixes) > 3:
        return np.arange(len(fixes)) > int(back[0])

    # Every way to cut the hour in two: what the clock shows before the cut came the second time round.
    order = np.argsort(wall_s, kind="stable")
    sorted_s = wall_s[order]
    before, after = others[time_s[others] < sorted_s[0]], others[time_s[others] > sorted_s[-1]]
    last_before = before[np.argmax(time_s[before])] if len(before) else None
    first_after = after[np.argmin(time_s[after])] if len(after) else None
    if lonlat is not None and _overlaps(lonlat[fixes[order]], sorted_s):
        later = np.empty(len(fixes), dtype=np.bool_)
        later[order] = _untangled(fixes[order], time_s, lonlat, hour_s, last_before, first_after)
        return later
    steps_s = np.diff(sorted_s)
    # The square root prefers one long silence to two of half the length.
    inside = np.sqrt(steps_s).sum()
    begins_s = np.concatenate([sorted_s, [sorted_s[0] + hour_s]])
    ends_s = np.concatenate([[sorted_s[-1]], sorted_s + hour_s])
    cost = np.concatenate(
        [[inside], inside - np.sqrt(steps_s) + np.sqrt(hour_s - np.ptp(sorted_s)), [inside]]
    )
    if last_before is not None:
        cost += np.sqrt(begins_s - time_s[last_before])
    if first_after is not None:
        cost += np.sqrt(np.abs(time_s[first_after] - ends_s))
    return np.argsort(order) < np.argmin(cost)


def _overlaps(lonlat: Floats, wall_s: Floats) -> bool:
    """Whether the track is in two places at once, again and again: it ran through both hours."""
    return bool((ground_m(lonlat[:-1], lonlat[1:]) > FASTEST_M_S * np.diff(wall_s) + _SCATTER_M).sum() > 4)


def _untangled(
    fixes: Ints, time_s: Floats, lonlat: Floats, hour_s: float, before: int | None, after: int | None
) -> Bools:
    """Follow two strands through the hour, each fix joining the nearer; then see which leads to which."""
    strands: tuple[list[int], list[int]] = ([fixes[0]], [])
    for fix in fixes[1:]:
        lasts = [strand[-1] for strand in strands if strand]
        away_m, waited_s = ground_m(lonlat[lasts], lonlat[fix]), time_s[fix] - time_s[lasts]
        unreachable = len(lasts) == 1 and away_m[0] > FASTEST_M_S * waited_s[0] + _SCATTER_M
        strands[1 if unreachable else int(np.argmin(away_m + _USUAL_M_S * waited_s))].append(fix)

    def misfit(first: list[int], second: list[int]) -> float:
        joins = [(before, first[0], 0), (first[-1], second[0], hour_s), (second[-1], after, -hour_s)]
        return sum(
            float(np.sqrt(ground_m(lonlat[a], lonlat[b]) + _USUAL_M_S * abs(time_s[b] + shift - time_s[a])))
            for a, b, shift in joins
            if a is not None and b is not None
        )

    if not strands[1]:
        return np.zeros(len(fixes), dtype=np.bool_)
    return np.isin(fixes, strands[1] if misfit(*strands) <= misfit(*strands[::-1]) else strands[0])
