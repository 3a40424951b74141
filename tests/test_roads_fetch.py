"""Fetching roads, from a server on loopback."""

import pytest
from streets import grid_ways, overpass, overpass_answer

from trajforge.errors import DownloadError, RequestError
from trajforge.roads.fetch import cached_roads, fetch_roads
from trajforge.roads.network import read_roads

BOUNDS = (-8.63217, 41.13321, -8.58777, 41.16689)


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    monkeypatch.setenv("TRAJFORGE_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda url: monkeypatch.setenv("TRAJFORGE_OVERPASS_URL", url)


def test_roads_are_fetched_once_with_their_directions(point_at):
    with overpass(overpass_answer(oneway="-1")) as (url, queries):
        point_at(url)
        assert cached_roads(BOUNDS) is None
        fetched, again = fetch_roads(BOUNDS), fetch_roads(BOUNDS)
    expected = read_roads(grid_ways().assign(oneway=["-1"] + ["no"] * 25))
    assert fetched.fingerprint == again.fingerprint == expected.fingerprint
    assert len(queries) == 1


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        (b"busy", 429, "status 429"),
        (b"<html>Sign in to this network</html>", 200, "no roads"),
        ({"elements": []}, 200, "no roads"),
        (overpass_answer() | {"remark": "runtime error: Query timed out"}, 200, "part of the way"),
    ],
)
def test_a_failed_download_is_a_message_and_is_not_kept(point_at, answer, status, message):
    with overpass(answer, status) as (url, _):
        point_at(url)
        with pytest.raises(DownloadError, match=message):
            fetch_roads(BOUNDS)
    assert cached_roads(BOUNDS) is None


def test_a_server_that_has_gone_is_a_message(point_at):
    with overpass({}) as (url, _):
        point_at(url)
    with pytest.raises(DownloadError, match="could not be reached"):
        fetch_roads(BOUNDS)


@pytest.mark.parametrize("bounds", [(-9, 40, -7, 42), (-8.5, 41.1, -8.6, 41.2)])
def test_too_large_or_backward_an_area_is_refused_unasked(point_at, bounds):
    with overpass({}) as (url, queries):
        point_at(url)
        with pytest.raises(RequestError, match="roads file"):
            fetch_roads(bounds)
    assert not queries
