"""Layers for the map. Their props hold NumPy arrays, which travel to the browser as bytes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydeck import Layer

from trajforge.dashboard.colours import Palette
from trajforge.scores.animation import line_share
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats
from trajforge.trips.projection import wrap_lon

Bounds = tuple[float, float, float, float]
"""West, south, east, north, in degrees."""

WORLD = 512
"""Width of the world in deck.gl's Web Mercator units."""


@dataclass(frozen=True)
class Fact:
    """A line of the tooltip: a value for each trip, dot or cell. The unit "clock" shows hours as 07:30."""

    label: str
    values: ArrayLike
    unit: str = ""
    digits: int = 1


def lines(
    trips: Trips,
    colour: str,
    label: str = "",
    *,
    timezone: str | None = None,
    opacity: float | None = None,
    width_px: int = 1,
    facts: Sequence[Fact] = (),
    visible: bool = True,
) -> Layer:
    """Trips as thin lines, the fainter the more there are.

    With the city's `timezone` they tell their departure on hover, and follow a playback of the day.
    """
    clock_s = None
    known = [Fact("Distance", trips.distance_m / 1000, "km"), Fact("Duration", trips.duration_s / 60, "min")]
    if timezone:
        hour = trips.departure_hour(timezone)
        known.insert(0, Fact("Departure", hour, "clock"))
        clock_s = (trips.time_s + np.repeat(hour * 3600 - trips.departure_s, trips.counts)).astype(np.float32)
    return _layer(
        "StripLayer",
        (label, colour, visible),
        [*known, *facts],
        **_placed(trips.lonlat),
        offsets=trips.offsets.astype(np.uint32),
        clock=clock_s,
        opacity=opacity or faintness(len(trips)),
        size=width_px,
    )


def segments(
    lonlat: Floats, colour: str, label: str = "", *, opacity: float = 0.5, width_px: int = 1
) -> Layer:
    """(m, k, 2) polylines of one length, such as a road network's segments."""
    return _layer(
        "StripLayer",
        (label, colour, True),
        (),
        **_placed(lonlat),
        offsets=np.arange(len(lonlat) + 1, dtype=np.uint32) * np.uint32(lonlat.shape[1]),
        opacity=opacity,
        size=width_px,
    )


def dots(
    lonlat: Floats,
    colour: str,
    label: str = "",
    *,
    size_px: float = 5,
    opacity: float = 0.7,
    facts: Sequence[Fact] = (),
    visible: bool = True,
) -> Layer:
    """(n, 2) positions as round dots."""
    return _layer(
        "StripLayer", (label, colour, visible), facts, **_placed(lonlat), opacity=opacity, size=size_px
    )


def film(states: Floats, clean: Trips, colour: str, points_only: bool = False) -> list[Layer]:
    """(frames, fixes, 2) positions, of which the playback picks the frame: lines, and a dot on each fix."""
    trips = len(clean)
    share = line_share(states, clean, points_only)
    shared: dict[str, Any] = {**_placed(states), "frames": len(states)}
    few = trips <= 10
    strokes = _layer(
        "StripLayer",
        ("", colour, True),
        (),
        **shared,
        offsets=clean.offsets.astype(np.uint32),
        fades=(np.maximum(share, 0.3) if few else share).astype(np.float32),
        opacity=faintness(trips),
        size=2 if few else 1,
    )
    fixes = _layer(
        "StripLayer",
        ("", colour, True),
        (),
        **shared,
        fades=None if few else (1 - share).astype(np.float32),
        opacity=min(1, 2 * faintness(trips)),
        size=7 if few else 2.5,
    )
    return [fixes] if points_only else [strokes, fixes]


def raster(
    levels: NDArray[np.uint8],
    palette: Palette,
    bounds: Bounds,
    label: str = "",
    *,
    smooth: bool = False,
    facts: Sequence[Fact] = (),
    visible: bool = True,
) -> Layer:
    """A grid of palette rows, (rows, columns) with the south-west cell first. Facts have the same shape.

    Cells at level 0 are not drawn, nor sent.
    """
    cells = np.flatnonzero(levels)
    return _layer(
        "GridLayer",
        (label, f"#{palette[-1, :3].tobytes().hex()}", visible),
        facts,
        cells=cells.astype(np.uint32),
        levels=levels.ravel()[cells],
        palette=palette,
        rows=levels.shape[0],
        columns=levels.shape[1],
        bounds=[float(edge) for edge in bounds],
        smooth=smooth,
        digest=zlib.crc32(cells.tobytes() + levels.ravel()[cells].tobytes() + palette.tobytes(), levels.size),
    )


def _layer(kind: str, legend: tuple[str, str, bool], facts: Sequence[Fact], **props: Any) -> Layer:
    # Text goes inside dictionaries: pydeck would take a bare string for an expression or an image's path.
    return Layer(
        kind,
        id=kind,  # the browser numbers the layers; pydeck's random id would make every rerun a new message
        legend=dict(zip(("label", "colour", "visible"), legend, strict=True)),
        facts=[{**vars(fact), "values": np.asarray(fact.values, dtype=np.float32)} for fact in facts],
        **props,
    )


def _placed(lonlat: Floats) -> dict[str, Any]:
    """Web Mercator positions about a nearby origin, which keeps float32 exact to centimetres."""
    flat = lonlat.reshape(-1, 2)
    lon, lat = flat[0].round(1) if len(flat) else (0.0, 0.0)
    xy = np.empty(flat.shape, dtype=np.float32)
    xy[:, 0] = wrap_lon(flat[:, 0] - lon) * (WORLD / 360)
    xy[:, 1] = (_mercator(flat[:, 1]) - _mercator(lat)) * (WORLD / 2 / np.pi)
    return {"xy": xy, "origin": [float(lon), float(lat)]}


def _mercator(lat: Any) -> Any:
    return np.arctanh(np.sin(np.radians(np.clip(lat, -85, 85))))


def faintness(trips: int) -> float:
    """An opacity for so many lines at which busy streets stand out from quiet ones."""
    return float(np.clip(0.2 * (1000 / max(trips, 1)) ** 0.55, 0.03, 0.9))
