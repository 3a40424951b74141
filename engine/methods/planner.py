"""The planner: when a trip leaves, the route it takes and how many fixes it lasts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trajforge.conditions import Area, Conditions
from trajforge.errors import RequestError
from trajforge.methods.demand import Demand, Draws
from trajforge.methods.guides import Guides
from trajforge.methods.protocol import City
from trajforge.roads.learned import StreetGraph, P
from trajforge.roads.router import Options, Router
from trajforge.trips.arrays import Floats, Ints

THRIFT = P("THRIFT", 20.0)
"""How strongly drivers prefer the cheaper of two routes: its odds go with this power of the cost."""
LENGTH_SLACK = P("SLACK", 0.05)
"""How far, as a share, a route's length may miss the length that was drawn for it."""
MOST_TRIES = 60_000


@dataclass(frozen=True)
class Spread:
    """The distribution of a ratio for each size of trip, as quantiles of its logarithm."""

    limits: Floats
    quantiles: Floats

    @classmethod
    def fit(cls, size: Floats, ratio: Floats) -> "Spread":
        classes = int(np.clip(len(size) // 300, 1, 16))
        limits = np.unique(np.quantile(size, np.linspace(0, 1, classes + 1)[1:-1] ** 1.3))
        group = np.searchsorted(limits, size)
        levels = (np.arange(64) + 0.5) / 64
        logs = [np.log(ratio[group == each] if each in group else ratio) for each in range(len(limits) + 1)]
        return cls(limits, np.stack([np.quantile(each, levels) for each in logs]))

    def draw(self, size: Floats, rng: np.random.Generator) -> Floats:
        levels = self.quantiles.shape[1]
        level = np.clip(rng.random(len(size)) * levels - 0.5, 0, levels - 1)
        at = np.searchsorted(self.limits, size) * levels + level
        return np.exp(np.interp(at, np.arange(self.quantiles.size), self.quantiles.ravel()))


@dataclass(frozen=True)
class Habits:
    """How a city's drivers choose routes, and how long they take."""

    costs: Floats
    """Of each edge."""
    hubs: Ints
    detour: Spread
    """A route's length against the cheapest route's."""
    delay: Spread
    """A trip's duration against its route's usual one at that hour."""
    slowness: Floats
    """Of each hour."""
    chord_share: float
    """A trip's length from fix to fix, which cuts corners, against its route's."""


@dataclass(frozen=True)
class Plans:
    guides: Guides
    counts: Ints
    hour: Floats


def choose_hubs(options: Options, wanted_m: Floats, rng: np.random.Generator) -> Ints:
    """For each trip, a cheap route of about the wanted length."""
    miss = np.log((options.length_m + 100) / (wanted_m[:, None] + 100).astype(np.float32)) / LENGTH_SLACK
    luck = -np.log(rng.standard_exponential(miss.shape, dtype=np.float32) + 1e-20)
    hubs: Ints = np.argmax(luck - THRIFT * np.log(options.cost + 100) - miss**2 / 2, axis=1)
    return hubs


class Planner:
    def __init__(
        self, city: City, graph: StreetGraph, demand: Demand, habits: Habits, router: Router
    ) -> None:
        self.city, self.graph, self.demand, self.habits, self.router = city, graph, demand, habits, router
        self._draws = lru_cache(maxsize=4)(self._draws_for)

    def plan(self, n: int, conditions: Conditions, rngs: list[np.random.Generator]) -> Plans:
        """`n` plans from each random stream."""
        blocks = [self._choose(n, conditions, rng) for rng in rngs]
        hour, origin, hub, destination = (np.concatenate(column) for column in zip(*blocks, strict=True))
        guides = Guides.through(self.graph, *self.router.routes(origin, hub, destination))
        usual_s = guides.usual_s * self.habits.slowness[hour]
        delay = [
            self.habits.delay.draw(each, rng) for each, rng in zip(usual_s.reshape(-1, n), rngs, strict=True)
        ]
        steps = np.round(usual_s * np.concatenate(delay) / self.city.cadence_s).astype(np.int64)
        minute = [
            _minutes(each, conditions, rng) for each, rng in zip(hour.reshape(-1, n), rngs, strict=True)
        ]
        return Plans(guides, np.maximum(steps, 1) + 1, np.concatenate(minute))

    def _choose(self, n: int, conditions: Conditions, rng: np.random.Generator) -> Ints:
        """(4, n): hour, origin, hub and destination."""
        draws = self._draws(conditions)
        shortest_m, longest_m = (
            np.array(conditions.distance_km or (0, np.inf)) * 1000 / self.habits.chord_share
        )
        chosen, tried = np.empty((4, 0), dtype=np.int64), 0
        while chosen.shape[1] < n:
            if tried > MOST_TRIES * (0.25 + chosen.shape[1] / n):
                raise RequestError(_too_rare(conditions))
            batch = min(2048, int((n - chosen.shape[1]) * 1.1 * (tried + 1) / (chosen.shape[1] + 1)) + 8)
            tried += batch
            hour, ends = draws(rng, batch)
            near = np.linalg.norm(np.diff(self.graph.xy_m[ends], axis=0)[0], axis=1) <= longest_m
            hour, options = hour[near], self.router.options(*ends[:, near])
            wanted_m = options.direct_m * self.habits.detour.draw(options.direct_m, rng)
            likely = (wanted_m >= shortest_m * 0.85) & (wanted_m <= longest_m * 1.15)
            hour, options = hour[likely], options[likely]
            hub = choose_hubs(options, wanted_m[likely], rng)
            origin, destination, length_m = options.by_way_of(hub)
            fits = (length_m > shortest_m * 0.97) & (length_m <= longest_m * 1.03)
            chosen = np.hstack([chosen, np.stack([hour, origin, hub, destination])[:, fits]])
        return chosen[:, :n]

    def _draws_for(self, conditions: Conditions) -> Draws:
        lonlat = self.city.projection.to_lonlat(self.graph.xy_m)
        within = np.stack([_within(conditions.origin, lonlat), _within(conditions.destination, lonlat)])
        draws = Draws(self.demand, _open_minutes(conditions).mean(axis=1), within)
        if draws.expected_trips <= 0:
            raise RequestError("No trip that the model learned from leaves in that window of time. Widen it.")
        return draws


def _within(area: Area | None, lonlat: Floats) -> Floats:
    if area is None:
        return np.ones(len(lonlat))
    inside = area.holds(lonlat)
    if not inside.any():
        raise RequestError(
            f"The model knows no street within {area.radius_m:g} m of {area.lon:g}, {area.lat:g}; the nearest "
            f"is {area.distance_m(lonlat).min() / 1000:,.1f} km away. Give longitude first, then latitude, "
            "and move the place or widen the radius."
        )
    return inside * 1.0


def _open_minutes(conditions: Conditions) -> Floats:
    """(24, 60): 1 for each minute of the day in which a trip may leave."""
    return conditions.allows_hour((np.arange(1440).reshape(24, 60) + 0.5) / 60) * 1.0


def _minutes(hour: Ints, conditions: Conditions, rng: np.random.Generator) -> Floats:
    """A moment within each whole hour that the conditions allow."""
    minute = np.argmax(_open_minutes(conditions)[hour] * rng.random((len(hour), 60)), axis=1)
    return hour + (minute + (rng.integers(60, size=len(hour)) + 0.1) / 60) / 60


def _too_rare(conditions: Conditions) -> str:
    if conditions.distance_km is None:
        return "The model knows no way between those two places. Move one, or widen its radius."
    shortest, longest = conditions.distance_km
    where = " between those places" if conditions.origin or conditions.destination else ""
    return f"Next to no trip{where} in this city is {shortest:g} to {longest:g} km long. Widen the range."
