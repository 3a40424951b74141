"""Which trips can be driven on a network, by what route, and where the others fail."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import shapely

from trajforge.roads.fmm import Matcher, Route, matcher_for
from trajforge.roads.network import Roads, nearest_on
from trajforge.trips import Trips
from trajforge.trips.arrays import Bools, Floats, Ints, offsets_of, spans


@dataclass(frozen=True)
class Rule:
    """What a route must meet to count as a trip's match."""

    radius_m: float
    """Every fix is this near to it."""
    detour: float
    """It is at most this many times as long as the trip."""
    stride_m: float
    """How far apart the fixes that steer the first try may be."""


SCORING = Rule(radius_m=50, detour=1.3, stride_m=500)
SNAPPING = Rule(radius_m=150, detour=2.0, stride_m=0)

WANDER_M = 30.0
"""A waiting car's fixes wander, and a route through each loops round the block (Newson and Krumm, 2009)."""
NEAR_M, DIRECT_M = 20.0, 200.0
"""GPS errors for fastmm to assume. The large one prefers a direct route to a near one."""


class Outcome(IntEnum):
    MATCHED = 0
    OUTSIDE = 1
    OFF_ROAD = 2
    NO_ROUTE = 3
    DETOUR = 4

    @property
    def words(self) -> str:
        return (
            "Matched",
            "Leaves the roads' extent",
            "Far from any road",
            "No connected route",
            "Long detour",
        )[self]


@dataclass(frozen=True)
class Matches:
    outcomes: Ints
    """(trips,) an `Outcome` each."""
    trouble: Floats
    """(trips, 2) degrees: the fix at which each trip failed; NaN for one that was matched."""
    lonlat: Floats
    """(fixes, 2) every fix of a matched trip moved onto its route; the other trips' as they were."""
    routes: Trips
    """The matched trips, with a point at every bend of their routes."""

    @property
    def matched(self) -> Bools:
        return np.equal(self.outcomes, Outcome.MATCHED)

    @property
    def rate(self) -> float:
        """The share matched, of the trips within the roads' extent."""
        return float(self.matched.sum() / max(1, (self.outcomes != Outcome.OUTSIDE).sum()))


def match(trips: Trips, roads: Roads, rule: Rule = SCORING) -> Matches:
    """Put each trip on one connected route that honours one-way streets and meets the rule."""
    xy_m = roads.projection.to_xy(trips.lonlat)
    trouble = np.full((len(trips), 2), np.nan)
    outcomes = np.full(len(trips), Outcome.MATCHED, dtype=np.int64)
    stray = np.flatnonzero(~roads.near(trips.lonlat, rule.radius_m))
    strayed, first = np.unique(trips.trip_of_fix[stray], return_index=True)
    outcomes[strayed], trouble[strayed] = Outcome.OFF_ROAD, trips.lonlat[stray[first]]
    paths, times = [np.empty((0, 2))], [np.empty(0)]
    candidates = np.flatnonzero(outcomes == Outcome.MATCHED)
    if len(candidates):
        matcher = matcher_for(roads, _reach_m(trips))
    for trip in candidates:
        fixes = slice(trips.offsets[trip], trips.offsets[trip + 1])
        found = _search(matcher, xy_m[fixes], rule)
        if isinstance(found, Route):
            xy_m[fixes] = found.at(found.fixes_m)
            path, along_m = found.driven
            paths.append(path)
            times.append(np.interp(along_m, found.fixes_m, trips.time_s[fixes]))
        else:
            outcomes[trip], trouble[trip] = found[0], trips.lonlat[fixes][found[1]]
    routes = replace(
        trips[outcomes == Outcome.MATCHED],
        lonlat=roads.projection.to_lonlat(np.concatenate(paths)),
        time_s=np.concatenate(times),
        offsets=offsets_of(np.array([len(path) for path in paths[1:]], dtype=np.int64)),
        snapped=True,
    )
    moved = np.repeat(outcomes == Outcome.MATCHED, trips.counts)[:, None]
    lonlat = np.where(moved, roads.projection.to_lonlat(xy_m), trips.lonlat)
    outcomes[~roads.covers(trips)] = Outcome.OUTSIDE
    return Matches(outcomes, trouble, lonlat, routes)


def snap(trips: Trips, roads: Roads) -> tuple[Trips, int]:
    """The trips with their fixes moved onto the network, and how many had no route and stay as they were."""
    matches = match(trips, roads, SNAPPING)
    return replace(trips, lonlat=matches.lonlat, snapped=True), len(trips) - len(matches.routes)


def _reach_m(trips: Trips) -> int:
    """The longest way by road between two fixes that is searched for: further where fixes are rare."""
    gap_s = trips.duration_s.sum() / max(1, (trips.counts - 1).sum())
    return 1000 if gap_s <= 30 else 2500


def _search(matcher: Matcher, xy_m: Floats, rule: Rule) -> Route | tuple[Outcome, int]:
    """A route that meets the rule; or why there is none, and at which fix.

    Each fix costs fastmm time, so only some steer the route, and more join them where it goes wrong.
    """
    along_m = np.cumsum(np.linalg.norm(np.diff(xy_m, axis=0, prepend=xy_m[:1]), axis=1))
    moving = _spaced(xy_m)
    kept, gps_error_m = _thinned(moving, along_m, rule.stride_m), NEAR_M
    while True:
        found = matcher.route(xy_m[kept], rule.radius_m, gps_error_m)
        tried = len(kept), gps_error_m
        if not isinstance(found, Route):
            outcome, fix = Outcome.NO_ROUTE, kept[found]
            joining = moving[(moving > kept[found - 1]) & (moving < fix)]
        elif found.fixes_m[-1] - found.fixes_m[0] > rule.detour * along_m[-1]:
            worst = np.argmax(np.diff(found.fixes_m - along_m[kept]))
            outcome, fix = Outcome.DETOUR, kept[worst + 1]
            if gps_error_m == DIRECT_M:
                return outcome, int(fix)
            joining, gps_error_m = moving[(moving > kept[worst]) & (moving < fix)], DIRECT_M
        else:
            route = _placing_all(found, xy_m, kept)
            joining = _strays(route, xy_m, rule.radius_m)
            if not len(joining):
                return route
            outcome, fix = Outcome.NO_ROUTE, joining[0]
        kept = np.union1d(kept, joining)
        if (len(kept), gps_error_m) == tried:
            return outcome, int(fix)


def _spaced(xy_m: Floats) -> Ints:
    """The first fix, each one that is WANDER_M from the last one taken, and the last."""
    points = (xy_m @ np.array([1, 1j])).tolist()
    kept = [0]
    for fix in range(1, len(points) - 1):
        if abs(points[fix] - points[kept[-1]]) >= WANDER_M:
            kept.append(fix)
    return np.array([*kept, len(points) - 1])


def _thinned(fixes: Ints, along_m: Floats, stride_m: float) -> Ints:
    """As few of these fixes as leave no more than `stride_m` between two, where they allow it."""
    at_m, kept = along_m[fixes].tolist(), [0]
    for place in range(1, len(fixes) - 1):
        if at_m[place + 1] - at_m[kept[-1]] > stride_m:
            kept.append(place)
    return fixes[[*kept, len(fixes) - 1]]


def _placing_all(route: Route, xy_m: Floats, kept: Ints) -> Route:
    """The route with a place for every fix: the nearest between those of the steering fixes around it."""
    path_m, along_m = route.driven
    before = np.searchsorted(kept, np.arange(len(xy_m)), side="right") - 1
    start_m, end_m = route.fixes_m[before], route.fixes_m[np.minimum(before + 1, len(kept) - 1)]
    # Each fix is paired with the route's segments in its stretch, and with no others.
    first, last = np.searchsorted(along_m[1:-1], [start_m, end_m])
    counts = last - first + 1
    fix, segment = np.repeat(np.arange(len(xy_m)), counts), spans(first, counts)
    feet_m = nearest_on(np.stack([path_m[segment], path_m[segment + 1]], axis=1), xy_m[fix])
    gaps_m = np.linalg.norm(feet_m - xy_m[fix], axis=1)
    best = np.lexsort((gaps_m.round(2), fix))[offsets_of(counts)[:-1]]
    places_m = along_m[segment[best]] + np.linalg.norm(feet_m[best] - path_m[segment[best]], axis=1)
    places_m = places_m.clip(start_m, end_m)
    places_m[kept] = route.fixes_m
    return replace(route, fixes_m=np.maximum.accumulate(places_m))


def _strays(route: Route, xy_m: Floats, radius_m: float) -> Ints:
    """The fixes further than `radius_m` from the route. One near its own place on it need not be measured."""
    unsure = np.flatnonzero(np.linalg.norm(route.at(route.fixes_m) - xy_m, axis=1) > radius_m)
    if not len(unsure):
        return unsure
    gaps_m = shapely.distance(shapely.points(xy_m[unsure]), shapely.linestrings(route.driven[0]))
    return np.compress(gaps_m > radius_m, unsure)
