"""Fitting the planner: edge costs that reproduce the real traffic, and the spread of detours and delays."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from trajforge.errors import InputError
from trajforge.methods.demand import fit_demand
from trajforge.methods.guides import Guides
from trajforge.methods.planner import Habits, Planner, Spread, choose_hubs
from trajforge.methods.protocol import City
from trajforge.roads.learned import StreetGraph, Walks, P
from trajforge.roads.router import Router, edge_lengths_m
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints, offsets_of
from trajforge.trips.crowd import fair_weights

HUBS = int(P("HUBS", 320))
FORGIVEN_M = P("FORGIVEN", 400.0)
"""A trip trimmed by less keeps its whole length, or the short stubs to people's doors would add up."""


@dataclass(frozen=True)
class Journeys:
    """Real trips, trimmed back along themselves to the streets that a crowd shares."""

    ends: Ints
    hour: Ints
    people: Ints
    distance_m: Floats
    duration_s: Floats


def fit_planner(
    city: City, graph: StreetGraph, walks: Walks, guides: Guides, trips: Trips, rounds: int
) -> Planner:
    """Each round routes the real trips' ends, and makes the streets that got too much traffic dearer."""
    real = _journeys(city, walks, guides, trips)
    hubs = _hubs(walks, len(graph.xy_m))
    costs = _first_costs(graph)
    rng = np.random.default_rng(0)
    chord_share = 1.0
    for left in reversed(range(rounds + 1)):
        router = Router(graph, costs, hubs)
        nodes, offsets, direct_m, routed = _route(router, real, chord_share, rng)
        routes = Guides.through(graph, nodes, offsets)
        chord_share = _chord_share(routes, real.duration_s[routed] / city.cadence_s)
        if left:
            driven = np.bincount(nodes, minlength=len(graph.xy_m)) * graph.traffic.sum() / len(nodes)
            excess = (driven + P("K", 5)) / (graph.traffic + P("K", 5))
            costs = (
                (costs * excess[graph.edges[:, 1]] ** P("RATE", 0.12)).astype(np.float32).astype(np.float64)
            )
            if P("V", 0):
                print(
                    left,
                    np.abs(driven - graph.traffic).sum() / graph.traffic.sum(),
                    chord_share,
                    np.quantile(
                        routes.length_m * chord_share / real.distance_m[routed], [0.05, 0.25, 0.5, 0.75, 0.95]
                    ).round(2),
                )

    hour, delay = real.hour[routed], real.duration_s[routed] / routes.usual_s
    log_delay = np.log(delay) - np.median(np.log(delay))
    slowness = np.exp(np.bincount(hour, log_delay.clip(-1, 1), 24) / (np.bincount(hour, minlength=24) + 10))
    habits = Habits(
        costs,
        hubs,
        detour=Spread.fit(direct_m, real.distance_m[routed] / chord_share / direct_m),
        delay=Spread.fit(routes.usual_s * slowness[hour], delay / slowness[hour]),
        slowness=slowness,
        chord_share=chord_share,
    )
    return Planner(city, graph, fit_demand(graph, real.ends, real.hour, real.people), habits, router)


def _journeys(city: City, walks: Walks, guides: Guides, trips: Trips) -> Journeys:
    visit = np.arange(len(walks.node))
    first = np.minimum.reduceat(np.where(walks.node >= 0, visit, len(visit)), walks.offsets[:-1])
    last = np.maximum.reduceat(np.where(walks.node >= 0, visit, -1), walks.offsets[:-1])
    on = first < last
    if on.sum() < 20:
        raise InputError("Too few of these trips share a street with others to learn from.")
    trimmed_m = guides.length_m[on] - (guides.along_m[last[on]] - guides.along_m[first[on]])
    share = 1 - np.maximum(trimmed_m - FORGIVEN_M, 0) / guides.length_m[on]
    return Journeys(
        walks.node[np.stack([first[on], last[on]])],
        trips.departure_hour(city.timezone)[on].astype(np.int64),
        trips.owners[on],
        trips.distance_m[on] * share + 1,
        trips.duration_s[on] * share,
    )


def _hubs(walks: Walks, nodes: int) -> Ints:
    """Greedily, the nodes that most trips pass; a trip counts for less with each hub that it has."""
    trip = np.repeat(np.arange(len(walks.offsets) - 1), np.diff(walks.offsets))
    on = walks.node >= 0
    passes = (csr_array((np.ones(on.sum()), (walks.node[on], trip[on])), (nodes, trip[-1] + 1)) > 0) * 1.0
    weight = 1 / np.diff(walks.offsets).clip(10)
    hubs: list[int] = []
    for _ in range(min(HUBS, nodes // 2)):
        worth = passes @ weight
        worth[hubs] = -1
        hubs.append(int(worth.argmax()))
        weight[passes.indices[passes.indptr[hubs[-1]] : passes.indptr[hubs[-1] + 1]]] *= P("HIT", 0.5)
    return np.array(hubs)


def _first_costs(graph: StreetGraph) -> Floats:
    """Time and distance, dearer on quiet streets, on turns that few took and on hops that skip a corner."""
    length_m = edge_lengths_m(graph) + 0.2 * graph.radius_m
    pace = graph.pace[graph.edges].mean(axis=1) / np.median(graph.pace)
    traffic = graph.traffic[graph.edges].min(axis=1)
    rarity = -np.log((graph.flow + 0.3) / (traffic + 1)).clip(max=0)
    costs: Floats = length_m * pace ** P("PA", 0.4) * (traffic / traffic.mean()) ** -P("TR", 0.1)
    costs *= 1 + (length_m / (3 * graph.radius_m)) ** 2 * P("LL", 0.5)
    costs += graph.radius_m * (P("RAR", 0.3) * rarity + P("LONE", 3) * (graph.flow == 0))
    return (10 * costs).astype(np.float32).astype(np.float64)


def _route(
    router: Router, real: Journeys, chord_share: float, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats, Ints]:
    """Routes with the real trips' ends and lengths: nodes, offsets, the direct lengths, and which trips."""
    routed = np.arange(min(len(real.hour), 12_000)) * len(real.hour) // min(len(real.hour), 12_000)
    options = router.options(*real.ends[:, routed])
    hub = choose_hubs(options, real.distance_m[routed] / chord_share, rng)
    origin, destination, length_m = options.by_way_of(hub)
    ok = (length_m > 0) & (options.direct_m > 0)
    return *router.routes(origin[ok], hub[ok], destination[ok]), options.direct_m[ok], routed[ok]


def _chord_share(routes: Guides, steps: Floats) -> float:
    counts = np.round(steps).astype(np.int64).clip(1) + 1
    xy_m = routes.position(np.repeat(np.arange(len(counts)), counts), routes.expected_m(counts))
    chords_m = np.hypot(*np.diff(xy_m, axis=0).T)
    chords_m[offsets_of(counts)[1:-1] - 1] = 0
    return float(chords_m.sum() / routes.length_m.sum())
