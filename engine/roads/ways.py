"""From a file of lines to directed segments: layers, coordinate systems and one-way streets."""

from os import PathLike
from pathlib import Path
from xml.etree.ElementTree import ParseError

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from trajforge.errors import InputError
from trajforge.roads.junctions import DECIMALS, joined
from trajforge.trips import Projection
from trajforge.trips.arrays import Bools, Floats

WIDEST_KM = 500
ROAD_LAYERS = {"edges", "lines", "roads", "streets"}
# OpenStreetMap's words, then those of OSMnx, of Geofabrik's shapefiles (F, T, B) and of ArcGIS (FT, TF).
FORWARD = {"yes", "y", "true", "1", "1.0", "f", "ft"}
BACKWARD = {"-1", "-1.0", "reverse", "t", "tf"}
BOTH = {"", "no", "n", "false", "0", "0.0", "b", "reversible", "alternating", "none", "nan"}


def read_ways(path: str | PathLike[str]) -> gpd.GeoDataFrame:
    path = Path(path)
    if not path.exists():
        raise InputError(f"There is no roads file {path}.")
    try:
        return _read(path)
    except InputError:
        raise
    except (RuntimeError, ValueError, OSError, KeyError, ParseError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{path.name} cannot be read as roads: {str(error).replace(str(path), path.name).split(';')[0]} "
            "Give lines as GeoJSON, GeoPackage, a shapefile, GeoParquet, GraphML or an OpenStreetMap extract."
        ) from None


def _read(path: Path) -> gpd.GeoDataFrame:
    suffix = path.suffix.lower()
    if suffix == ".graphml":
        import osmnx

        return osmnx.convert.graph_to_gdfs(osmnx.load_graphml(path), nodes=False)
    if suffix in (".parquet", ".geoparquet"):
        return gpd.read_parquet(path)
    if suffix in (".csv", ".tsv"):
        # Only ASCII is used of it, and Latin-1 decodes any byte.
        columns = {"GEOM_POSSIBLE_NAMES": "geometry,geom,the_geom", "KEEP_GEOM_COLUMNS": "NO"}
        return gpd.read_file(path, encoding="latin-1", **columns)
    ways = gpd.read_file(path, layer=_layer(path))
    if "other_tags" in ways:
        # A raw extract: its lines include rivers and railways, and the rarer tags share one column.
        tags = ways["other_tags"].astype("string")
        rare = {key: tags.str.extract(f'"{key}"=>"([^"]*)"')[0] for key in ("oneway", "junction")}
        return ways.assign(**{key: rare[key] for key in rare if key not in ways})[_tag(ways, "highway") != ""]
    return ways


def _layer(path: Path) -> str | None:
    layers = gpd.list_layers(path)
    names = list(
        layers["name"][layers["geometry_type"].astype("string").str.contains("Line|Unknown", na=False)]
    )
    names = [name for name in names if name.lower() in ROAD_LAYERS] or names
    if len(names) > 1:
        raise InputError(
            f"{path.name} has several layers of lines ({', '.join(names)}). "
            "Name the one with the streets 'roads', or save it alone."
        )
    return str(names[0]) if names else None


def segments_of(ways: gpd.GeoDataFrame) -> Floats:
    """(m, 2, 2) degrees, sorted and distinct: every straight piece in each direction that may be driven."""
    if not isinstance(ways, gpd.GeoDataFrame) or ways.active_geometry_name is None:
        raise InputError(
            "The roads have no geometry. A table's first row must name a column WKT or geometry."
        )
    # A geometry that is damaged reads as none, and without its street trips would seem to leave the road.
    if len(missing := np.flatnonzero(ways.geometry.isna())):
        raise InputError(
            f"{len(missing):,} of the {len(ways):,} roads have no geometry that can be read, the first being "
            f"number {missing[0] + 1:,}. Mend or delete them."
        )
    parts, way = shapely.get_parts((ways.to_crs(4326) if ways.crs else ways).geometry, return_index=True)
    is_line = shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING
    lonlat, line = shapely.get_coordinates(parts[is_line], return_index=True)
    lonlat = lonlat.round(DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0
    pairs = np.flatnonzero((line[1:] == line[:-1]) & (lonlat[1:] != lonlat[:-1]).any(axis=1))
    if not len(pairs):
        raise InputError("The roads hold no lines. Streets are LineStrings, not points or polygons.")
    _check_place(lonlat)
    segments, source = joined(np.stack([lonlat[pairs], lonlat[pairs + 1]], axis=1), line[pairs])
    way = way[is_line][line[pairs[source]]]
    forward, backward = _directions(ways)
    return np.unique(np.concatenate([segments[forward[way]], segments[backward[way], ::-1]]), axis=0)


def _check_place(lonlat: Floats) -> None:
    if not np.isfinite(lonlat).all():
        raise InputError("A coordinate of the roads is not a number. Mend or delete that line.")
    if not (np.abs(lonlat) <= (180, 90)).all():
        raise InputError(
            "The roads' coordinates are not in degrees, and the file does not say what they are. "
            "Save it with its coordinate system (a shapefile keeps that in its .prj)."
        )
    span_km = np.ptp(Projection.around(lonlat).to_xy(lonlat), axis=0).max() / 1000
    if span_km > WIDEST_KM:
        raise InputError(
            f"The roads span {span_km:,.0f} km, and the limit is {WIDEST_KM}. "
            "Clip them to the city, and look for a stray point such as 0, 0."
        )


def _tag(ways: gpd.GeoDataFrame, key: str) -> "pd.Series[str]":
    """A column as lower-case text, however its name is capitalised; empty where it is missing."""
    names = [name for name in ways.columns if "".join(filter(str.isalpha, str(name).lower())) == key]
    column = ways[names[0]] if names else pd.Series("", index=ways.index)
    text: pd.Series[str] = column.astype("string").fillna("").str.strip().str.lower()
    return text


def _directions(ways: gpd.GeoDataFrame) -> tuple[Bools, Bools]:
    """Which ways may be driven as they are drawn, and which against that."""
    oneway = _tag(ways, "oneway")
    unknown = oneway[~oneway.isin(FORWARD | BACKWARD | BOTH)]
    # OpenStreetMap has a few odd values in any city, and routers take them as two-way.
    if len(unknown) > len(ways) / 100:
        raise InputError(f"The roads' oneway column has the value {unknown.iloc[0]!r}. Use yes, no or -1.")
    if {"t", "f"} & set(oneway) and "b" not in set(oneway):
        raise InputError(
            "T and F in the roads' oneway column may be true and false, or to and from. Use yes, no or -1."
        )
    implied = _tag(ways, "junction").isin(["roundabout", "circular"])
    if (oneway != "").any():
        implied |= _tag(ways, "highway") == "motorway"
    only_forward = oneway.isin(FORWARD) | (implied & (oneway == ""))
    return ~oneway.isin(BACKWARD).to_numpy(bool), ~only_forward.to_numpy(bool)
