"""From a file of lines to directed segments: layers, coordinate systems and one-way streets."""

from os import PathLike

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from trajforge.errors import InputError
from trajforge.trips.arrays import Bools, Floats


def read_ways(source: str | PathLike[str] | gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    ways = source if isinstance(source, gpd.GeoDataFrame) else gpd.read_file(source)
    return ways.to_crs(4326) if ways.crs else ways


def segments_of(ways: gpd.GeoDataFrame) -> Floats:
    lines, way = shapely.get_parts(ways.geometry.to_numpy(), return_index=True)
    lonlat, line = shapely.get_coordinates(lines, return_index=True)
    lonlat = lonlat.round(7)
    pairs = np.flatnonzero((line[1:] == line[:-1]) & (lonlat[1:] != lonlat[:-1]).any(axis=1))
    segments, way = np.stack([lonlat[pairs], lonlat[pairs + 1]], axis=1), way[line[pairs]]
    if not len(segments):
        raise InputError("The roads file holds no lines.")
    forward, backward = _directions(ways)
    return np.unique(np.concatenate([segments[forward[way]], segments[backward[way], ::-1]]), axis=0)


def _tag(ways: gpd.GeoDataFrame, name: str) -> "pd.Series[str]":
    return ways.get(name, pd.Series("", index=ways.index)).astype("string").fillna("").str.lower()


def _directions(ways: gpd.GeoDataFrame) -> tuple[Bools, Bools]:
    oneway = _tag(ways, "oneway")
    implied = (oneway == "") & _tag(ways, "junction").isin(["roundabout", "circular"])
    return ~oneway.isin(["-1"]).to_numpy(bool), ~(oneway.isin(["yes", "true", "1"]) | implied).to_numpy(bool)
