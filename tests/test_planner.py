"""The learned streets, the router and the planner, on a simulated grid whose streets are known."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from cities import BLOCK_M, grid_city
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from trajforge.errors import InputError
from trajforge.methods.habits import fit_planner
from trajforge.methods.planner import even_levels
from trajforge.methods.protocol import City, Request
from trajforge.methods.spread import Spread
from trajforge.roads.learned import learn_streets
from trajforge.roads.router import edge_lengths_m
from trajforge.trips import Projection
from trajforge.trips.crowd import fair_weights

CITY = City(Projection(-8.61, 41.15), "Europe/Lisbon", "2013-07-01", 15.0, 0, "", 1500)


@pytest.fixture(scope="module")
def trips():
    return grid_city(1500)


@pytest.fixture(scope="module")
def planner(trips):
    return fit_planner(CITY, *learn_streets(trips, CITY.projection, 3), trips, rounds=1, crowd=3)


def test_nodes_lie_on_the_streets(planner):
    off_m = np.abs((planner.graph.xy_m + BLOCK_M / 2) % BLOCK_M - BLOCK_M / 2).min(axis=1)
    assert np.median(off_m) < 3
    assert np.quantile(off_m, 0.95) < 25


def test_a_route_follows_edges_and_has_the_length_that_was_promised(planner):
    graph, router, rng = planner.graph, planner.router, np.random.default_rng(0)
    ends = rng.integers(len(graph.xy_m), size=(2, 50))
    hub = rng.integers(len(planner.habits.hubs), size=50)
    origin, destination, length_m = router.options(*ends).by_way_of(hub)
    nodes, offsets = router.routes(origin, hub, destination)
    edges = {frozenset(edge) for edge in graph.edges.tolist()}
    links = csr_array((edge_lengths_m(graph) + 1e-9, tuple(graph.edges.T.astype(np.int32))))
    links.resize(len(graph.xy_m), len(graph.xy_m))
    shortest_m = dijkstra(links, directed=False, indices=origin)[np.arange(50), destination]
    for trip, route in enumerate(np.split(nodes, offsets[1:-1])):
        assert (route[0], route[-1]) == (origin[trip], destination[trip])
        assert planner.habits.hubs[hub[trip]] in route
        assert all(frozenset(hop) in edges for hop in pairwise(route))
        driven_m = np.linalg.norm(np.diff(graph.xy_m[route], axis=0), axis=1).sum()
        assert driven_m == pytest.approx(length_m[trip], abs=0.5)
        assert driven_m >= shortest_m[trip] - 0.5


def test_plans_have_the_real_lengths_durations_and_hours(planner, trips):
    plans, levels = planner.plan(Request(), range(16), 128), [0.25, 0.5, 0.75]
    # Every simulated trip takes a shortest way, which routes by way of hubs can only exceed.
    planned_m = np.quantile(plans.guides.length_m * planner.habits.chord_share, levels)
    assert planned_m == pytest.approx(np.quantile(trips.distance_m, levels), rel=0.15)
    assert np.quantile(plans.counts, levels) == pytest.approx(np.quantile(trips.counts, levels), abs=1)
    real, planned = (
        np.histogram(hour, 6, (0, 24))[0] / len(hour)
        for hour in (trips.departure_hour(CITY.timezone), plans.hour)
    )
    assert planned == pytest.approx(real, abs=0.02)


def test_a_block_is_planned_alike_alone_or_among_others(planner):
    alone, together = (
        planner.plan(Request(seed=3), range(1, 2), 128),
        planner.plan(Request(seed=3), range(3), 128),
    )
    assert np.array_equal(alone.counts, together.counts[128:256])
    assert np.array_equal(alone.guides.xy_m, together.guides[np.arange(128, 256)].xy_m)


def test_streets_that_two_people_drove_are_not_learned(trips):
    with pytest.raises(InputError, match="at least 3 different people"):
        learn_streets(replace(trips, people=np.arange(len(trips)) % 2), CITY.projection, 3)


def test_any_run_of_levels_is_even():
    for levels in even_levels(seed=5, first=777, n=1000):
        assert np.histogram(levels, 10, (0, 1))[0] == pytest.approx(100, abs=5)


def test_a_spread_keeps_its_trend_its_floor_and_each_pairs_lean():
    rng = np.random.default_rng(0)
    size, zones = rng.uniform(100, 1000, 6000), rng.integers(2, size=(2, 6000))
    value = np.maximum(size * np.where(zones.all(axis=0), 1.5, 1) * rng.lognormal(0, 0.2, 6000), 200)
    drawn = Spread.fit(size, value, zones, [np.eye(2)]).draw(size, zones, rng.random(6000))
    assert drawn.min() == 200
    for part in (zones.all(axis=0), ~zones.all(axis=0), size > 800):
        assert np.median(drawn[part]) == pytest.approx(np.median(value[part]), rel=0.06)


def test_one_persons_habit_counts_like_a_single_visit():
    cells, people = np.array([0] * 12 + [1] * 5), np.array([7] * 10 + [8, 9] + [7] * 5)
    assert np.bincount(cells, fair_weights(cells, people)) == pytest.approx([3, 1])
