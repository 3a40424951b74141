"""Pictures of trips dissolving into noise or condensing from it: a film strip, and a GIF."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints, group_totals
from trajforge.trips.projection import ground_m

SHADES = 32
"""Few enough that a GIF of noise stays small."""
_GLOW = np.array([[13, 17, 23], [150, 72, 16], [232, 115, 12], [255, 190, 90], [255, 245, 215]])
_MOST_DOTS = 600_000
FRAME_MS = 220
LAST_FRAME_MS = 2000


def evenly(frames: int, most: int) -> Ints:
    """At most `most` frame numbers, evenly spread, with the first and the last among them."""
    return np.linspace(0, frames - 1, min(frames, most)).round().astype(np.int64)


def noise_label(sigma_m: float) -> str:
    if sigma_m < 0.5:
        return "no noise"
    return f"noise {sigma_m / 1000:.1f} km" if sigma_m >= 1000 else f"noise {sigma_m:.0f} m"


def shrunk(states: Floats, sigma_m: Floats, bounds: tuple[float, float, float, float]) -> Floats:
    """States drawn towards the middle of `bounds`, so that even the widest noise fills it and no more.

    The factor has the form of √ᾱₜ in the Diff-Traj paper's Eq. 7, and is 1 where there is no noise.
    """
    middle, sides_m = _box(bounds)
    factor = (1 + (4 * sigma_m / sides_m.mean()) ** 2) ** -0.5
    return middle.to_lonlat(middle.to_xy(states) * factor[:, None, None])


def line_share(states: Floats, clean: Trips, points_only: bool = False) -> Floats:
    """(frames,) how strongly to draw the lines between fixes, from 0 to 1.

    Lines through noisy fixes are so long that they would cover the city, so they fade in as they shorten.
    """
    if points_only:
        return np.zeros(len(states))
    joined = _joined(clean)
    length_m = ground_m(states[:, :-1], states[:, 1:])[:, joined].sum(axis=1)
    share: Floats = np.minimum(1, clean.distance_m.sum() / np.maximum(length_m, 1e-9)) ** 1.5
    return share


def pictures(
    states: Floats,
    clean: Trips,
    bounds: tuple[float, float, float, float],
    size: tuple[int, int],
    points_only: bool = False,
) -> list[Image.Image]:
    """A picture of each of (frames, fixes, 2) states of the `clean` trips, showing all of `bounds`."""
    middle, sides_m = _box(bounds)
    pixel_m = max(sides_m / size)
    steps = np.array([np.interp(np.linspace(0, 4, SHADES), range(5), channel) for channel in _GLOW.T])
    # As on the map, the more trips there are, the fainter and the finer each is.
    brush = max(1, 3 * len(clean) ** -0.2)
    strength = 2.5 * len(clean) ** -0.4 * brush * size[0] / 640
    found = []
    for state, share in zip(states, line_share(states, clean, points_only), strict=True):
        xy_px = middle.to_xy(state) / pixel_m * (1, -1) + np.divide(size, 2)
        ink = strength * _ink(xy_px, _joined(clean), share, size, brush)
        shade = np.round((SHADES - 1) * ink / (ink + 1.2)).astype(np.uint8)
        picture = Image.fromarray(shade)
        picture.putpalette(steps.T.astype(np.uint8).tobytes())
        found.append(picture)
    return found


def to_gif(frames: Sequence[Image.Image], captions: Sequence[str], credit: str = "") -> bytes:
    """A looping GIF of `pictures`, which rests on the last."""
    captioned = [frame.copy() for frame in frames]
    for frame, caption in zip(captioned, captions, strict=True):
        pen = ImageDraw.Draw(frame)
        for text, at, points in ((caption, (12, 10), 18), (credit, (12, frame.height - 18), 11)):
            pen.text(at, text, SHADES - 1, ImageFont.load_default(points), stroke_width=2, stroke_fill=0)
    file = io.BytesIO()
    durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
    captioned[0].save(file, "GIF", save_all=True, append_images=captioned[1:], duration=durations, loop=0)
    return file.getvalue()


def _box(bounds: tuple[float, float, float, float]) -> tuple[Projection, Floats]:
    """A plane about the middle of the bounds, and their width and height in metres."""
    west, south, east, north = bounds
    middle = Projection(west + (east - west) % 360 / 2, (south + north) / 2)
    return middle, 2 * middle.to_xy(np.array([east, north]))


def _joined(trips: Trips) -> Bools:
    """For each fix but the last, whether the next belongs to the same trip."""
    joined: Bools = np.diff(trips.trip_of_fix) == 0
    return joined


def _ink(xy_px: Floats, joined: Bools, share: float, size: tuple[int, int], brush: float) -> Floats:
    """(height, width) how much line and dot falls on each pixel."""
    width, height = size
    starts, moves = xy_px[:-1][joined], np.diff(xy_px, axis=0)[joined]
    dots = int(np.clip(_MOST_DOTS * share // len(xy_px), 1, 400))
    along = starts[:, None] + moves[:, None] * ((np.arange(dots) + 0.5) / dots)[:, None]
    weights = np.repeat(np.hypot(*moves.T) * share / dots, dots)
    x, y = np.floor(np.concatenate([along.reshape(-1, 2), xy_px])).astype(np.int64).T
    weights = np.concatenate([weights, np.full(len(xy_px), 3 * brush * (1 - share))])
    seen = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    ink = group_totals((y * width + x)[seen], weights[seen], width * height)
    return brush * gaussian_filter(ink.reshape(height, width), 0.5 * brush)
