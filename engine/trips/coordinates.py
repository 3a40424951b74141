"""Coordinates in any system, as WGS84 degrees; and the signs that they are something else."""

import re
from typing import Any

import numpy as np

from trajforge.errors import InputError
from trajforge.trips.arrays import Bools, Floats
from trajforge.trips.options import Options
from trajforge.trips.projection import Projection, wrap_lon


def stated_system(code: str | None, options: Options) -> Any:
    """The system that a file states, which must be a code: a definition could name files for PROJ to open."""
    if code is None or options.crs or re.fullmatch(r"(?i)(EPSG|ESRI|OGC):\w+", code):
        return options.crs or code
    raise InputError("Its coordinate system has no EPSG code. Give one with --crs.")


def to_degrees(xy: Floats, crs: Any) -> Floats:
    """`crs` is None for degrees, `gcj02`, or whatever pyproj takes."""
    if str(crs).upper() in ("NONE", "4326", "EPSG:4326", "OGC:CRS84"):
        return xy
    # Receivers write (0, 0) for "no fix" in every system, and it must stay recognisable.
    placed = (xy != 0).any(axis=1, keepdims=True)
    if str(crs).lower().replace("-", "") == "gcj02":
        lonlat = xy
        with np.errstate(invalid="ignore"):
            for _ in range(3):
                lonlat = xy - gcj02_shift(lonlat)
        return np.where(placed, lonlat, 0)
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        transformer = Transformer.from_crs(int(crs) if str(crs).isdigit() else crs, 4326, always_xy=True)
    except ProjError:
        raise InputError(f"--crs takes an EPSG code, like 32629, or gcj02; got {str(crs)[:60]!r}.") from None
    projected = transformer.source_crs is not None and transformer.source_crs.is_projected
    if projected and placed.any() and (np.abs(xy) <= 180).all():
        raise InputError("The coordinates look like degrees, but their system is not. Try --crs 4326.")
    return np.where(placed, np.stack(transformer.transform(*xy.T), axis=1), 0)


def gcj02_shift(lonlat: Floats) -> Floats:
    """The degrees that China's GCJ-02 datum adds to WGS84 positions, on the Krasovsky ellipsoid."""
    x, y = lonlat[:, 0] - 105, lonlat[:, 1] - 35

    def waves(along: Floats, *terms: tuple[float, float]) -> Floats:
        metres, rates = np.transpose(terms)
        return np.asarray(np.sin(np.pi * along[:, None] * rates) @ metres * (2 / 3))

    ripple = waves(x, (20, 6), (20, 2))
    east_m = 300 + x + 2 * y + 0.1 * (x * x + x * y + np.sqrt(np.abs(x))) + ripple
    east_m += waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * np.sqrt(np.abs(x)) + ripple
    north_m += waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    axis_m, eccentricity2 = 6_378_245.0, 0.006693421622965943
    lat = np.radians(lonlat[:, 1])
    squash = 1 - eccentricity2 * np.sin(lat) ** 2
    parallel_m = axis_m / np.sqrt(squash) * np.cos(lat)
    meridian_m = axis_m * (1 - eccentricity2) / squash**1.5
    return np.stack([np.degrees(east_m / parallel_m), np.degrees(north_m / meridian_m)], axis=1)


def on_earth(lonlat: Floats) -> Bools:
    return (np.abs(lonlat[:, 0]) <= 180) & (np.abs(lonlat[:, 1]) <= 90)


def at_null_island(lonlat: Floats) -> Bools:
    return np.asarray((lonlat[:, 0] == 0) & (lonlat[:, 1] == 0))


def require_degrees(lonlat: Floats, crs_given: bool) -> None:
    """Refuse positions of which most are not longitude and latitude. Longitudes of 0…360 are wrapped."""
    sample = lonlat[:: max(1, len(lonlat) // 50_000)]
    sample = sample[~at_null_island(sample)]
    if not len(sample):
        return
    x, y = np.median(sample, axis=0)
    swapped = (
        f"Latitude and longitude look swapped: as read, the trips are at longitude {x:.2f}, latitude {y:.2f}"
    )
    advice = "Name them the other way round with --columns, like lon=NAME,lat=NAME or id,time,lat,lon."
    beyond = (sample[:, 0] > 180) & (sample[:, 0] <= 360) & (np.abs(sample[:, 1]) <= 90)
    if beyond.mean() > 0.05 and not (sample[:, 0] < 0).any() and abs(np.median(sample[beyond, 0]) - x) < 2:
        lonlat[:, 0] = np.where(lonlat[:, 0] <= 360, wrap_lon(lonlat[:, 0]), lonlat[:, 0])
    elif on_earth(sample).mean() < 0.5:
        if on_earth(sample[:, ::-1]).mean() >= 0.5:
            raise InputError(f"{swapped}. {advice}")
        raise InputError(
            f"Coordinates like {x:.7g}, {y:.7g} are not degrees. "
            "Give their system with --crs, like --crs 32629."
        )
    elif not crs_given:
        centre = Projection.around(sample[on_earth(sample)])
        if (
            abs(centre.lon) <= 90
            and _roadless(centre.lon, centre.lat)
            and not _roadless(centre.lat, centre.lon)
        ):
            raise InputError(f"{swapped}, far from any road. {advice} If they are right, say --crs 4326.")


def _roadless(lon: float, lat: float) -> bool:
    """The open sea and Antarctica, which the map of time zones tells from the rest."""
    from tzfpy import get_tz

    return lat < -60 or (get_tz(lon, lat) or "Etc/").startswith("Etc/")
