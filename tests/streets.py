"""Simulated streets for tests, and a stand-in for OpenStreetMap's server."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import geopandas as gpd
import numpy as np
import shapely
from cities import MONDAY_S, grid_streets

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import offsets_of, places_in

PLANE = Projection(-8.61, 41.15)


def ways(*lines_m, **columns):
    """Lines given in metres."""
    shapes = [shapely.linestrings(PLANE.to_lonlat(np.array(line, dtype=float))) for line in lines_m]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=4326)


def grid_ways(**where):
    return gpd.GeoDataFrame(geometry=shapely.linestrings(grid_streets(**where)), crs=4326)


def drives(*paths_m, cadence_s=15.0):
    """Trips given in metres."""
    counts = np.array([len(path) for path in paths_m])
    lonlat = PLANE.to_lonlat(np.concatenate(paths_m).astype(float))
    return Trips(lonlat, MONDAY_S + cadence_s * places_in(counts), offsets_of(counts), np.arange(len(counts)))


def overpass_answer(oneway=None):
    """The grid's streets as the Overpass API gives them; `oneway` tags the first."""
    lines = grid_streets().round(7)
    corners, nodes = np.unique(lines.reshape(-1, 2), axis=0, return_inverse=True)
    elements = [
        {"type": "node", "id": i + 1, "lon": x, "lat": y} for i, (x, y) in enumerate(corners.tolist())
    ]
    for i, way in enumerate((nodes.reshape(len(lines), -1) + 1).tolist()):
        tags = {"highway": "residential"} | ({"oneway": oneway} if oneway and i == 0 else {})
        elements.append({"type": "way", "id": i + 1, "nodes": way, "tags": tags})
    return {"elements": elements}


@contextmanager
def overpass(answer, status=200):
    """A server on loopback: its address, and the list of the queries that it gets."""
    queries = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            queries.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/api", queries
        finally:
            server.shutdown()
