"""Simulated trips as the tables that people keep them in."""

import numpy as np
import pandas as pd


def fix_rows(trips):
    """A row a fix, with the columns of the CSV that we write and unix seconds."""
    lon, lat = trips.lonlat.T
    seconds = trips.time_s.astype(np.int64)
    return pd.DataFrame(
        {"trip_id": trips.ids[trips.trip_of_fix], "timestamp": seconds, "lon": lon, "lat": lat}
    )


def each_trip(trips, values):
    return np.split(values, trips.offsets[1:-1])


def porto_rows(trips):
    """A row a trip, as Porto's publisher has them."""
    return pd.DataFrame(
        {
            "TRIP_ID": trips.ids,
            "CALL_TYPE": "C",
            "TAXI_ID": 20_000_000 + trips.owners,
            "TIMESTAMP": trips.departure_s.astype(np.int64),
            "POLYLINE": [str(line.tolist()).replace(" ", "") for line in each_trip(trips, trips.lonlat)],
        }
    )


def assert_same(found, expected, degrees=1e-9, ids=True):
    np.testing.assert_array_equal(found.offsets, expected.offsets)
    np.testing.assert_allclose(found.time_s, expected.time_s, rtol=0, atol=1e-3)
    np.testing.assert_allclose(found.lonlat, expected.lonlat, rtol=0, atol=degrees)
    if ids:
        assert list(map(str, found.ids)) == list(map(str, expected.ids))
