"""Colours that keep apart under colour blindness, and that read on a light and on a dark ground."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Palette = NDArray[np.uint8]
"""(256, 4) RGBA, a row a level."""

REAL = "#2b8cd6"
FORGED = "#e8730c"
GREEN = "#00a47a"
PURPLE = "#c463a5"
GREY = "#808a99"


def ramp(stops: Sequence[str]) -> Palette:
    """A palette through evenly spaced `#rrggbbaa` stops."""
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    at = np.linspace(0, len(stops) - 1, 256)
    levels = [np.interp(at, np.arange(len(stops)), channel) for channel in channels]
    return np.stack(levels, axis=1).round().astype(np.uint8)


def fade(colour: str, most_opacity: float = 1) -> Palette:
    """From transparent up to one colour."""
    return ramp([f"{colour}00", f"{colour}{round(255 * most_opacity):02x}"])
