"""A city's roads from OpenStreetMap, by OSMnx, kept on disk after the first time."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from trajforge.errors import DownloadError, RequestError
from trajforge.files import staged
from trajforge.roads.network import OSM_CREDIT, Roads, read_roads
from trajforge.trips.cache import cache_folder
from trajforge.trips.projection import ground_m

Bounds = tuple[float, float, float, float]
"""West, south, east, north."""

LARGEST_KM2 = 2500
_fetching = Lock()


def fetch_roads(bounds: Bounds) -> Roads:
    """The streets that cars may use. `TRAJFORGE_OVERPASS_URL` names another server than OSMnx's."""
    box = _widened(bounds)
    with _fetching:
        if roads := cached_roads(bounds):
            return roads
        roads = _download(box)
        with staged(_path(box)) as draft:
            np.save(draft, roads.segments)
    return roads


def cached_roads(bounds: Bounds) -> Roads | None:
    """What `fetch_roads` got earlier for these bounds, if anything. It never reaches the network."""
    try:
        return Roads(np.load(_path(_widened(bounds))), OSM_CREDIT)
    except (OSError, ValueError, EOFError):
        return None


def _widened(bounds: Bounds) -> Bounds:
    """Out to whole hundredths of a degree, so that the server is told no trip's position."""
    west, south, east, north = bounds
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise RequestError(
            f"Roads are fetched for west < east and south < north, in degrees; got {bounds}. "
            "For a city on the date line, give a roads file."
        )
    low, high = (
        [math.floor(x * 100) / 100 for x in (west, south)],
        [math.ceil(x * 100) / 100 for x in (east, north)],
    )
    return low[0], low[1], high[0], high[1]


def _path(box: Bounds) -> Path:
    return cache_folder() / "roads" / f"osm_{'_'.join(f'{edge:.2f}' for edge in box)}.npy"


def _download(box: Bounds) -> Roads:
    west, south, east, north = box
    area_km2 = ground_m(np.array([[east, south], [west, north]]), np.array([west, south])).prod() / 1e6
    if area_km2 > LARGEST_KM2 or east - west > 180:
        raise RequestError(
            f"This area is over {LARGEST_KM2:,} km², too much to ask of a public server. Give a roads file."
        )
    import osmnx

    with _settings(
        overpass_url=os.environ.get("TRAJFORGE_OVERPASS_URL", osmnx.settings.overpass_url),
        use_cache=False,
        doh_url_template=None,
        # One query needs no queueing, and with it OSMnx sleeps a minute before it finds that it is offline.
        overpass_rate_limit=False,
        requests_kwargs={**osmnx.settings.requests_kwargs, "hooks": {"response": _insist_on_all}},
    ):
        try:
            graph = osmnx.graph_from_bbox(
                box, network_type="drive_service", simplify=False, retain_all=True, truncate_by_edge=True
            )
            ways = osmnx.convert.graph_to_gdfs(graph, nodes=False)
        except OSError:
            raise _failed("could not be reached. Check the connection") from None
        except (ValueError, KeyError):
            raise _failed("sent no roads for this area. Check where the trips lie") from None
    return read_roads(ways)


def _insist_on_all(response: Any, **_: Any) -> None:
    """Alone, OSMnx retries a busy server for ever, and takes an answer that was cut short as whole."""
    if not response.ok:
        raise _failed(f"answered with status {response.status_code}. Try again in a few minutes")
    if b"runtime error" in response.content[-1000:]:
        raise _failed("gave up part of the way. Try again in a few minutes")


def _failed(how: str) -> DownloadError:
    return DownloadError(f"The OpenStreetMap server {how}, or give a roads file.")


@contextmanager
def _settings(**changes: Any) -> Iterator[None]:
    """OSMnx's settings are global, and the caller may be using it too."""
    from osmnx import settings

    before = {name: getattr(settings, name) for name in changes}
    vars(settings).update(changes)
    try:
        yield
    finally:
        vars(settings).update(before)
