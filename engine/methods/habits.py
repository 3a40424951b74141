"""Fitting the planner: edge costs that reproduce the real traffic, then a pace that reproduces its time."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from trajforge.methods.demand import fit_demand
from trajforge.methods.districts import Districts
from trajforge.methods.guides import Guides
from trajforge.methods.journeys import Journeys
from trajforge.methods.planner import Habits, Planner, Plans, choose_hubs, cut_short
from trajforge.methods.protocol import City, Request
from trajforge.methods.spread import Spread
from trajforge.roads.learned import StreetGraph, Walks
from trajforge.roads.router import Router, edge_lengths_m
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints, offsets_of

HUBS = 256
MOST_ROUTED = 12_000
PACE_ROUNDS = 3
MOST_PACE_CHANGE = 1.8


@dataclass(frozen=True)
class _Trial:
    """Routes with the ends and the lengths of real trips."""

    trips: Ints
    nodes: Ints
    offsets: Ints
    direct_m: Floats


def fit_planner(
    city: City, graph: StreetGraph, walks: Walks, trips: Trips, rounds: int, crowd: int, blur: int = 1
) -> Planner:
    """Each round routes the real trips' ends, and makes the streets that got too much traffic dearer.

    `blur` makes zones so many times larger, and has their flows and ends follow the trips less closely.
    """
    real, districts = Journeys.of(city, graph, walks, trips, blur), Districts(graph)
    fixes_m, weights = city.projection.to_xy(real.trips.lonlat), np.repeat(real.weight, real.trips.counts)
    real_metres = districts.shares(fixes_m, weights * real.trips.step_m)
    hubs, costs, chord_share = _hubs(walks, len(graph.xy_m)), _first_costs(graph), 1.0
    rng = np.random.default_rng(0)
    for left in reversed(range(rounds + 1)):
        router = Router(graph, costs, hubs)
        trial = _route(graph, router, real, chord_share, rng)
        routes = Guides.through(graph, trial.nodes, trial.offsets)
        chord_share = _chord_share(routes, real.duration_s[trial.trips] / city.cadence_s)
        if left:
            driven = (
                np.bincount(trial.nodes, minlength=len(graph.xy_m)) * graph.traffic.sum() / len(trial.nodes)
            )
            metres = districts.shares(routes.xy_m, np.diff(routes.along_m, prepend=0))
            excess = (driven + 5) / (graph.traffic + 5) * metres / real_metres
            costs = _as_saved(costs * excess[graph.edges[:, 1]] ** 0.12)

    demand = fit_demand(graph, router, real, crowd * blur)
    zones, hour = real.zone[real.ends[:, trial.trips]], real.hour[trial.trips]
    length = Spread.fit(trial.direct_m, real.distance_m[trial.trips] / chord_share, zones, real.kernels)
    duration_s = real.duration_s[trial.trips]

    def planner_on(graph: StreetGraph, planned: Plans | None = None) -> Planner:
        usual_s = Guides.through(graph, trial.nodes, trial.offsets).usual_s
        slowness = _slowness(duration_s / usual_s, hour)
        size = usual_s * slowness[hour]
        if planned:
            # Planned routes are not quite as quick as the trial's; matched by rank, durations come out right.
            sizes = planned.guides.usual_s * slowness[planned.hour.astype(np.int64)]
            size = np.sort(sizes)[size.argsort().argsort() * len(sizes) // len(size)]
        duration = Spread.fit(size, duration_s, zones, real.kernels)
        return Planner(
            city, graph, demand, Habits(costs, hubs, length, duration, slowness, chord_share), router
        )

    # A street's own pace leaves out waits at the ends and the time on streets too quiet to be known.
    planner, real_seconds = planner_on(graph), districts.shares(fixes_m, weights)
    for _ in range(PACE_ROUNDS):
        plans = planner.plan(Request(), range(1), MOST_ROUTED)
        guides = plans.guides
        stretch = np.repeat(plans.counts / guides.usual_s, np.diff(guides.offsets))
        lack = real_seconds / districts.shares(guides.xy_m, np.diff(guides.clock_s, prepend=0) * stretch)
        limits = graph.pace / MOST_PACE_CHANGE, graph.pace * MOST_PACE_CHANGE
        planner = planner_on(replace(graph, pace=np.clip(planner.graph.pace * lack**0.8, *limits)))
    return planner_on(planner.graph, planner.plan(Request(), range(1), MOST_ROUTED))


def _as_saved(costs: Floats) -> Floats:
    """In 32 bits, so that a saved model routes exactly as the one that was scored."""
    return costs.astype(np.float32).astype(np.float64)


def _slowness(delay: Floats, hour: Ints) -> Floats:
    """Each hour's factor on durations."""
    logs = np.log(delay / np.median(delay)).clip(-1, 1)
    return np.exp(np.bincount(hour, logs - logs.mean(), 24) / (np.bincount(hour, minlength=24) + 5))


def _hubs(walks: Walks, nodes: int) -> Ints:
    """Greedily, the nodes that most trips pass; a trip counts for less with each hub that it has."""
    trip = np.repeat(np.arange(len(walks.offsets) - 1), np.diff(walks.offsets))
    on = walks.node >= 0
    passes = csr_array((np.ones(on.sum()), (walks.node[on], trip[on])), (nodes, trip[-1] + 1)).sign()
    by_trip, weight = csr_array(passes.T), np.ones(trip[-1] + 1)
    worth = passes @ weight
    hubs: list[int] = []
    for _ in range(min(HUBS, nodes // 2)):
        hubs.append(hub := int(worth.argmax()))
        served = passes.indices[passes.indptr[hub] : passes.indptr[hub + 1]]
        worth -= 0.7 * weight[served] @ by_trip[served]
        weight[served] *= 0.3
        worth[hub] = -np.inf
    return np.array(hubs)


def _first_costs(graph: StreetGraph) -> Floats:
    """Time and distance; dearer on quiet streets, hops that skip a corner, rare turns and U-turns."""
    length_m = edge_lengths_m(graph) + 0.2 * graph.radius_m
    pace = graph.pace[graph.edges].mean(axis=1) / np.median(graph.pace)
    traffic = graph.traffic[graph.edges].min(axis=1)
    rarity = -np.log((graph.flow + 0.3) / (traffic + 1)).clip(max=0)
    turns_back = np.prod(graph.heading[graph.edges], axis=1).sum(axis=1) < -0.3
    costs = length_m * pace**0.4 * (traffic / traffic.mean()) ** -0.1
    costs *= 1 + (length_m / (3 * graph.radius_m)) ** 2 / 2
    costs += graph.radius_m * (0.6 * rarity + 30 * (graph.flow == 0) + 10 * turns_back)
    return _as_saved(10 * costs)


def _route(
    graph: StreetGraph, router: Router, real: Journeys, chord_share: float, rng: np.random.Generator
) -> _Trial:
    odds = real.weight * MOST_ROUTED / real.weight.sum().clip(MOST_ROUTED)
    trips = np.flatnonzero(rng.random(len(odds)) < odds)
    options = router.options(*real.ends[:, trips])
    wanted_m = real.distance_m[trips] / chord_share
    hub = choose_hubs(options, wanted_m, rng)
    origin, destination, length_m = options.by_way_of(hub)
    ok = (length_m > 0) & (options.direct_m > 0)
    routes = router.routes(origin[ok], hub[ok], destination[ok])
    return _Trial(trips[ok], *cut_short(graph, *routes, wanted_m[ok]), options.direct_m[ok])


def _chord_share(routes: Guides, steps: Floats) -> float:
    counts = np.round(steps).astype(np.int64).clip(1) + 1
    xy_m = routes.position(np.repeat(np.arange(len(counts)), counts), routes.expected_m(counts))
    chords_m = np.hypot(*np.diff(xy_m, axis=0).T)
    chords_m[offsets_of(counts)[1:-1] - 1] = 0
    return float(chords_m.sum() / routes.length_m.sum())
