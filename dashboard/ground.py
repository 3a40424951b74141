"""The city under the trips: its bounds, and densities that draw its streets with no tile server."""

import numpy as np
from pydeck import Layer

from trajforge.dashboard import colours, maps, state
from trajforge.dashboard.maps.layers import Bounds
from trajforge.scores.density import Density
from trajforge.scores.summary import Summary
from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Floats

MARGIN = 0.2
"""Of the city's box, drawn beyond each of its sides."""


def streets() -> Layer:
    """The real density as a faint base."""
    return _kept(state.city().model.summary.density, "streets", colours.GREY, "Streets", 0.6)


def density() -> Layer:
    """Where the city's real trips go, from the model's summary."""
    return _kept(state.city().model.summary.density, "density", colours.REAL, "Real density", 1)


def density_of(trips: Trips, colour: str, label: str) -> Layer:
    """Any trips, drawn in the cells and on the scale of the real density."""
    real = state.city().model.summary.density
    counted = state.recall("counted", (trips, real), lambda: Density.of(trips, real.projection, real.cell_m))
    return _kept(counted, "density_of", colour, label, 1)


def ends() -> list[maps.Pin]:
    """The circles in which the conditions have trips start and end."""
    conditions = state.order().conditions
    areas = {"From": conditions.origin, "To": conditions.destination}
    return [maps.Pin(area, text) for text, area in areas.items() if area]


def bounds_of(lonlat: Floats, margin_m: float = 300) -> Bounds:
    """A box about (n, 2) positions that leaves out the odd outlier."""
    projection = Projection.around(lonlat)
    corners_m = np.quantile(projection.to_xy(lonlat), [0.002, 0.998], axis=0)
    west, south, east, north = (
        projection.to_lonlat(corners_m + np.array([[-margin_m], [margin_m]])).ravel().tolist()
    )
    return west, south, east, north


def drawn(
    summary: Summary, counted: Density, colour: str, label: str = "", opacity: float = 1, pixels: int = 2048
) -> Layer:
    """A density on the scale of the summary's, as a picture of at most so many pixels a side."""
    frame, real = summary.frame, summary.density
    box = np.array([[frame.west_m, frame.south_m], [frame.east_m, frame.north_m]]) / counted.cell_m
    low, high = np.round(box + MARGIN * np.array([[-1], [1]]) * (box[1] - box[0])).astype(np.int64)
    merged = int((high - low).max()) // pixels + 1
    shape = (high - low) // merged + 1
    inside = ((counted.cells >= low) & (counted.cells <= high)).all(axis=1)
    # A root lets quiet streets show beside busy ones.
    top = np.quantile(real.trips, 0.99) / real.drawn_from if len(real.trips) else 1
    strength = np.minimum(1, counted.trips[inside] / counted.drawn_from / top) ** 0.4
    column, row = ((counted.cells[inside] - low) // merged).T
    levels = np.zeros(shape[::-1], dtype=np.uint8)
    np.maximum.at(levels, (row, column), (255 * strength).astype(np.uint8))
    corners = counted.projection.to_lonlat(np.array([low, low + shape * merged]) * counted.cell_m)
    west, south, east, north = corners.ravel().tolist()
    palette = colours.fade(colour, opacity)
    return maps.raster(levels, palette, (west, south, east, north), label, smooth=True)


def _kept(counted: Density, name: str, colour: str, label: str, opacity: float) -> Layer:
    summary = state.city().model.summary
    return state.recall(
        name, (counted, colour, label), lambda: drawn(summary, counted, colour, label, opacity)
    )
