"""The planner: when a trip leaves, the route it takes and how many fixes it lasts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trajforge.conditions import Area, Conditions
from trajforge.errors import RequestError
from trajforge.methods.demand import Demand, Draws
from trajforge.methods.guides import Guides
from trajforge.methods.protocol import City, Request
from trajforge.methods.spread import Spread
from trajforge.roads.learned import StreetGraph
from trajforge.roads.router import Options, Router
from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in

THRIFT = 20.0
"""How strongly drivers prefer the cheaper of two routes: its odds go with this power of the cost."""
LENGTH_SLACK = 0.05
"""How far, as a share, a route's length may miss the length that was drawn for it."""
MOST_HASTE = 2.2
"""No trip is driven at more than this many times its streets' usual speed."""
SHORT_M = 1200.0
MOST_TRIES = 60_000


@dataclass(frozen=True)
class Habits:
    """How a city's drivers choose routes, and how long they take."""

    costs: Floats
    """Of each edge."""
    hubs: Ints
    length: Spread
    """Of a route, given the cheapest route's."""
    duration: Spread
    """Of a trip, given its route's usual duration at that hour."""
    slowness: Floats
    """Of each hour."""
    chord_share: float
    """A trip's length from fix to fix, which cuts corners, against its route's."""


@dataclass(frozen=True)
class Plans:
    guides: Guides
    counts: Ints
    hour: Floats


def even_levels(seed: int, first: int, n: int) -> Floats:
    """(5, n) for the trips from number `first` on: each uniform from 0 to 1, and any run evenly spread.

    It is a Kronecker sequence with a random shift, so a small sample shows the city better than chance would.
    """
    strides = np.array([(5**0.5 - 1) / 2, 2**0.5, 3**0.5, 7**0.5, 11**0.5])[:, None]
    levels: Floats = (np.random.default_rng(seed).random((5, 1)) + strides * np.arange(first, first + n)) % 1
    return levels


def choose_hubs(options: Options, wanted_m: Floats, rng: np.random.Generator) -> Ints:
    """For each trip, a cheap route of about the wanted length."""
    miss = np.log((options.length_m + 100) / (wanted_m[:, None] + 100).astype(np.float32)) / LENGTH_SLACK
    luck = -np.log(rng.standard_exponential(miss.shape, dtype=np.float32) + 1e-20)
    miss -= 0.4  # cheap routes are short ones; without this, trips would fall 2% short
    hubs: Ints = np.argmax(luck - THRIFT * np.log(options.cost + 100) - miss**2 / 2, axis=1)
    return hubs


def cut_short(graph: StreetGraph, nodes: Ints, offsets: Ints, wanted_m: Floats) -> tuple[Ints, Ints]:
    """A hop round the corner may have no hub on its way. Its route then stops at the wanted length."""
    routes, counts = Guides.through(graph, nodes, offsets), np.diff(offsets)
    overlong = (wanted_m < SHORT_M) & (routes.length_m > 1.3 * wanted_m + graph.radius_m)
    limit_m = np.repeat(routes.start_m + np.where(overlong, wanted_m + graph.radius_m / 2, np.inf), counts)
    kept = (routes.along_m <= limit_m) | (places_in(counts) < 2)
    return nodes[kept], offsets_of(np.add.reduceat(kept, offsets[:-1]))


class Planner:
    def __init__(
        self, city: City, graph: StreetGraph, demand: Demand, habits: Habits, router: Router
    ) -> None:
        self.city, self.graph, self.demand, self.habits, self.router = city, graph, demand, habits, router
        self._draws = lru_cache(maxsize=4)(self._draws_for)

    def plan(self, request: Request, blocks: range, n: int) -> Plans:
        """`n` plans for each block."""
        conditions = request.conditions
        # A stream apart from the one that gives the block's noise.
        rngs = [request.rng(block).spawn(1)[0] for block in blocks]
        chosen = [
            self._choose(even_levels(request.seed, block * n, n), conditions, rng)
            for block, rng in zip(blocks, rngs, strict=True)
        ]
        hour, origin, hub, destination, wanted_m = np.hstack(chosen)
        routes = self.router.routes(origin, hub, destination)
        guides = Guides.through(self.graph, *cut_short(self.graph, *routes, wanted_m))
        usual_s = guides.usual_s * self.habits.slowness[hour]
        level = even_levels(request.seed, blocks.start * n, len(hour))[4]
        duration_s = self.habits.duration.draw(
            usual_s, self.demand.zone[np.stack([origin, destination])], level
        )
        steps = np.round(np.maximum(duration_s, usual_s / MOST_HASTE) / self.city.cadence_s).astype(np.int64)
        minute = [_minutes(each[0], conditions, rng) for each, rng in zip(chosen, rngs, strict=True)]
        return Plans(guides, np.maximum(steps, 1) + 1, np.concatenate(minute))

    def _choose(self, levels: Floats, conditions: Conditions, rng: np.random.Generator) -> Ints:
        """(5, n): hour, origin, hub, destination and metres. One that misses the conditions is redrawn."""
        n = tried = levels.shape[1]
        chosen = self._attempt(levels, conditions, rng)
        while (found := chosen.shape[1]) < n:
            if tried > MOST_TRIES * (0.25 + found / n):
                raise RequestError(_too_rare(conditions))
            batch = min(2048, int((n - found) * 1.1 * (tried + 1) / (found + 1)) + 8)
            tried += batch
            chosen = np.hstack([chosen, self._attempt(rng.random((4, batch)), conditions, rng)])
        return chosen[:, :n]

    def _attempt(self, levels: Floats, conditions: Conditions, rng: np.random.Generator) -> Ints:
        limits_km = np.array(conditions.distance_km or (0, np.inf))
        shortest_m, longest_m = limits_km * 1000 / self.habits.chord_share
        hour, ends = self._draws(conditions)(levels[:3])
        near = np.linalg.norm(np.diff(self.graph.xy_m[ends], axis=0)[0], axis=1) <= longest_m
        hour, ends = hour[near], ends[:, near]
        options = self.router.options(*ends)
        wanted_m = self.habits.length.draw(options.direct_m, self.demand.zone[ends], levels[3, near])
        likely = (wanted_m >= shortest_m * 0.85) & (wanted_m <= longest_m * 1.15)
        hour, options = hour[likely], options[likely]
        hub = choose_hubs(options, wanted_m[likely], rng)
        origin, destination, length_m = options.by_way_of(hub)
        fits = (length_m > shortest_m * 0.97) & (
            (length_m <= longest_m * 1.03) | (wanted_m[likely] < SHORT_M)
        )
        return np.stack([hour, origin, hub, destination, wanted_m[likely].astype(np.int64)])[:, fits]

    def _draws_for(self, conditions: Conditions) -> Draws:
        lonlat = self.city.projection.to_lonlat(self.graph.xy_m)
        within = np.stack([_within(conditions.origin, lonlat), _within(conditions.destination, lonlat)])
        draws = Draws(self.demand, _open_minutes(conditions).mean(axis=1), within)
        if not draws.pairs.any():
            raise RequestError("No trip that the model learned from leaves in that window of time. Widen it.")
        return draws


def _within(area: Area | None, lonlat: Floats) -> Floats:
    if area is None:
        return np.ones(len(lonlat))
    inside = area.holds(lonlat)
    if not inside.any():
        nearest_km = area.distance_m(lonlat).min() / 1000
        raise RequestError(
            f"The model knows no street within {area.radius_m:g} m of {area.lon:g}, {area.lat:g}; the "
            f"nearest is {nearest_km:,.1f} km away. Give longitude first, then latitude, and move the place "
            "or widen the radius."
        )
    return inside.astype(float)


def _open_minutes(conditions: Conditions) -> Floats:
    """(24, 60): 1 for each minute of the day in which a trip may leave."""
    return conditions.allows_hour((np.arange(1440).reshape(24, 60) + 0.5) / 60).astype(float)


def _minutes(hour: Ints, conditions: Conditions, rng: np.random.Generator) -> Floats:
    """A moment within each whole hour that the conditions allow."""
    minute = np.argmax(_open_minutes(conditions)[hour] * rng.random((len(hour), 60)), axis=1)
    moment: Floats = hour + (minute + (rng.integers(60, size=len(hour)) + 0.1) / 60) / 60
    return moment


def _too_rare(conditions: Conditions) -> str:
    if conditions.distance_km is None:
        return "The model knows no way between those two places. Move one, or widen its radius."
    shortest, longest = conditions.distance_km
    where = " between those places" if conditions.origin or conditions.destination else ""
    return f"Next to no trip{where} in this city is {shortest:g} to {longest:g} km long. Widen the range."
