"""Which trips can be driven on a network, by what route, and where the others fail."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import shapely

from trajforge.roads.fmm import Matcher, Route, matcher_for
from trajforge.roads.network import Roads
from trajforge.trips import Trips
from trajforge.trips.arrays import Bools, Floats, Ints, offsets_of


@dataclass(frozen=True)
class Rule:
    """What a route must meet to count as a trip's match."""

    radius_m: float
    """Every fix is this near to it."""
    detour: float
    """It is at most this many times as long as the trip."""


SCORING = Rule(radius_m=50, detour=1.3)
SNAPPING = Rule(radius_m=150, detour=2.0)

ATTEMPTS = ((30.0, 20.0), (0.0, 200.0), (90.0, 40.0), (30.0, 100.0))
"""(least spacing of the fixes that steer the route, GPS error), in metres, tried in turn.

The fixes of a waiting car wander, and a route through each of them loops round the block (Newson and Krumm,
2009). Those passed over still have to meet the rule. A large GPS error prefers a direct route to a near one.
"""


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
    lonlat, trouble = trips.lonlat.copy(), np.full((len(trips), 2), np.nan)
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
            lonlat[fixes] = roads.projection.to_lonlat(found.at(found.fixes_m))
            path, along_m = found.driven()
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
    """A route that meets the rule; or why the first attempt failed, and at which fix."""
    step_m = np.linalg.norm(np.diff(xy_m, axis=0, prepend=xy_m[:1]), axis=1)
    failures = []
    for spacing_m, gps_error_m in ATTEMPTS:
        kept = _spaced(xy_m, spacing_m)
        found = matcher.route(xy_m[kept], rule.radius_m, gps_error_m)
        if not isinstance(found, Route):
            failures.append((Outcome.NO_ROUTE, int(kept[found])))
            continue
        route = _placing_all(found, xy_m, kept)
        if route.fixes_m[-1] - route.fixes_m[0] > rule.detour * step_m.sum():
            extra_m = np.diff(route.fixes_m, prepend=route.fixes_m[0]) - step_m
            failures.append((Outcome.DETOUR, int(np.argmax(extra_m))))
            continue
        # A fix that is near its own place on the route is near the route; any other is measured.
        unsure = np.flatnonzero(np.linalg.norm(route.at(route.fixes_m) - xy_m, axis=1) > rule.radius_m)
        if len(unsure):
            gaps_m = shapely.distance(shapely.points(xy_m[unsure]), shapely.linestrings(route.driven()[0]))
            if gaps_m.max() > rule.radius_m:
                failures.append((Outcome.NO_ROUTE, int(unsure[np.argmax(gaps_m)])))
                continue
        return route
    return failures[0]


def _spaced(xy_m: Floats, spacing_m: float) -> Ints:
    """The first fix, each one that is `spacing_m` from the last one taken, and the last."""
    points = (xy_m @ np.array([1, 1j])).tolist()
    kept = [0]
    for fix in range(1, len(points) - 1):
        if abs(points[fix] - points[kept[-1]]) >= spacing_m:
            kept.append(fix)
    return np.array([*kept, len(points) - 1])


def _placing_all(route: Route, xy_m: Floats, kept: Ints) -> Route:
    """The route with a place for every fix: one that was passed over goes between its neighbours' places."""
    before = np.searchsorted(kept, np.arange(len(xy_m)), side="right") - 1
    start_m, end_m = route.fixes_m[before], route.fixes_m[np.minimum(before + 1, len(kept) - 1)]
    ahead_m = np.minimum(end_m - start_m, np.linalg.norm(xy_m - xy_m[kept[before]], axis=1) * 1.5)
    options_m = start_m[:, None] + ahead_m[:, None] * np.linspace(0, 1, 16)
    nearest = np.square(route.at(options_m) - xy_m[:, None]).sum(axis=2).argmin(axis=1)
    return replace(route, fixes_m=np.maximum.accumulate(options_m[np.arange(len(xy_m)), nearest]))
