"""Reading roads, and distances to them."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from cities import grid_city
from streets import PLANE, drives, grid_ways, ways

from trajforge.errors import InputError
from trajforge.roads.graph import Graph
from trajforge.roads.network import read_roads
from trajforge.scores.roads import road_scores

EAST = [(0, 0), (100, 0)]


def headings(roads):
    return sorted(np.sign(roads.segments[:, 1, 0] - roads.segments[:, 0, 0]).tolist())


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, [-1, 1]),
        ({"oneway": ["yes"]}, [1]),
        ({"ONE_WAY": [" Yes "]}, [1]),
        ({"oneway": [True]}, [1]),
        ({"oneway": [1.0]}, [1]),
        ({"oneway": ["FT"]}, [1]),
        ({"oneway": [-1]}, [-1]),
        ({"oneway": [False]}, [-1, 1]),
        ({"oneway": [None], "junction": ["roundabout"]}, [1]),
        ({"oneway": ["no"], "junction": ["roundabout"]}, [-1, 1]),
    ],
)
def test_one_way_streets(columns, expected):
    assert headings(read_roads(ways(EAST, **columns))) == expected


def test_geofabrik_letters_are_directions():
    roads = read_roads(ways(EAST, [(0, 50), (100, 50)], [(0, 90), (100, 90)], oneway=["T", "T", "B"]))
    assert headings(roads) == [-1, -1, -1, 1]


@pytest.mark.parametrize("value", ["T", "sim"])
def test_an_unclear_direction_is_refused(value):
    with pytest.raises(InputError, match="yes, no or -1"):
        read_roads(ways(EAST, oneway=[value]))


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.shp.zip", "a.fgb", "a.parquet", "a.csv"])
def test_every_format_gives_the_same_roads(tmp_path, name):
    grid, path = grid_ways().assign(oneway=["yes", "no"] * 13), tmp_path / name
    if name.endswith("csv"):
        grid.to_csv(path)
    elif name.endswith("parquet"):
        grid.to_parquet(path)
    else:
        grid.to_crs(3763).to_file(path)
    assert read_roads(path).fingerprint == read_roads(grid).fingerprint


def test_an_extract_and_the_files_that_osmnx_makes_of_it(tmp_path):
    import osmnx

    nodes = [(1, -8.61, 41.15), (2, -8.609, 41.15), (3, -8.608, 41.15), (4, -8.608, 41.151)]
    xml = "".join(f'<node id="{i}" lon="{lon}" lat="{lat}"/>' for i, lon, lat in nodes)
    xml += '<way id="1"><nd ref="1"/><nd ref="2"/><nd ref="3"/><tag k="highway" v="primary"/>'
    xml += '<tag k="oneway" v="-1"/></way>'
    xml += '<way id="2"><nd ref="3"/><nd ref="4"/><tag k="highway" v="residential"/></way>'
    river = '<way id="3"><nd ref="1"/><nd ref="4"/><tag k="waterway" v="river"/></way>'
    (tmp_path / "all.osm").write_text(f'<osm version="0.6">{xml}{river}</osm>')
    (tmp_path / "roads.osm").write_text(f'<osm version="0.6">{xml}</osm>')
    graph = osmnx.graph_from_xml(tmp_path / "roads.osm")
    osmnx.save_graphml(graph, tmp_path / "a.graphml")
    osmnx.io.save_graph_geopackage(graph, tmp_path / "a.gpkg")
    for name in ("all.osm", "a.graphml", "a.gpkg"):
        assert headings(read_roads(tmp_path / name)) == [-1, -1, 0, 0], name


def test_ways_are_split_at_junctions_and_joined_at_bends():
    # The grid's four corners are bends, so each joins two of its 312 blocks into one edge.
    assert len(Graph.of(read_roads(grid_ways())).junctions) == 2 * (2 * 13 * 12 - 4)


def test_lines_drawn_without_junctions_get_them():
    grid = grid_ways()
    straight = grid.set_geometry(grid.simplify(1e-6))
    assert shapely.get_num_points(straight.geometry).max() == 2
    assert read_roads(straight).fingerprint == read_roads(grid).fingerprint


def test_a_bridge_is_no_junction_but_a_loose_end_that_touches_is():
    bridge = [(150, -300), (150, 300)]
    streets = ways(
        [(0, 0), (300, 0)], [(300, 0), (300, 300)], [(300, 300), bridge[1]], bridge, [(50, 0.2), (50, 90)]
    )
    assert len(read_roads(streets).streets) == 6


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (gpd.GeoDataFrame(geometry=[shapely.Point(0, 0), shapely.box(0, 0, 1, 1)]), "no lines"),
        (gpd.GeoDataFrame(geometry=[*grid_ways().geometry, None]), "number 27"),
        (grid_ways().to_crs(3763).set_crs(None, allow_override=True), "coordinate system"),
        (gpd.GeoDataFrame(geometry=[shapely.LineString([(0, 0), (-8.6, 41.1)])]), "stray point"),
    ],
)
def test_what_is_no_city_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_roads(source)


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.graphml", "a.parquet", "a.csv"])
@pytest.mark.parametrize("content", [None, "", "trip_id,lon\n1,2\n"])
def test_a_bad_file_is_a_message(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="roads"):
        read_roads(tmp_path / name)


def test_two_layers_of_lines_are_ambiguous(tmp_path):
    for layer in ("rivers", "tracks"):
        grid_ways().to_file(tmp_path / "a.gpkg", layer=layer)
    with pytest.raises(InputError, match="rivers, tracks"):
        read_roads(tmp_path / "a.gpkg")


@pytest.mark.parametrize("radius_m", [2, 15, 50])
def test_nearness_agrees_with_shapely(radius_m):
    rng = np.random.default_rng(radius_m)
    roads = read_roads(ways(*rng.uniform(-600, 600, (8, 3, 2))))
    lonlat = PLANE.to_lonlat(rng.uniform(-700, 700, (5000, 2)))
    lines = shapely.multilinestrings(roads.projection.to_xy(roads.streets))
    expected = shapely.distance(shapely.points(roads.projection.to_xy(lonlat)), lines) <= radius_m
    assert np.array_equal(roads.near(lonlat, radius_m), expected)


def test_shares_on_the_road_leave_out_trips_beyond_the_extent():
    trips = drives(
        [(100, 14), (150, -14)], [(100, 16), (150, 29)], [(100, 0), (150, 31)], [(100, 0), (9000, 0)]
    )
    scores = road_scores(trips, read_roads(grid_ways()), match=False)
    assert scores == pytest.approx({"on_road_points": 3 / 6, "on_road_trips": 2 / 3})


def test_the_roads_of_another_city_are_refused():
    with pytest.raises(InputError, match="same city"):
        road_scores(grid_city(5, centre=(104.06, 30.66)), read_roads(grid_ways()))


def test_roads_from_openstreetmap_carry_its_credit():
    assert "OpenStreetMap contributors" in read_roads(ways(EAST, OSM_ID=[7])).credit
    assert read_roads(ways(EAST, name=["High Street"])).credit == ""
