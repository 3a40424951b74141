"""The map that every page uses: pydeck layers, sent as bytes to one small component of our own."""

from trajforge.dashboard.maps.component import Panel, Pin, Playback, Scale, draw
from trajforge.dashboard.maps.layers import Fact, dots, faintness, film, lines, raster, segments

__all__ = [
    "Fact",
    "Panel",
    "Pin",
    "Playback",
    "Scale",
    "dots",
    "draw",
    "faintness",
    "film",
    "lines",
    "raster",
    "segments",
]
