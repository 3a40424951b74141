"""The report's pictures, drawn with Matplotlib and no global state, so that threads may share it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from trajforge.scores.density import Density
from trajforge.scores.distributions import Distribution
from trajforge.scores.heatmaps import Heatmap
from trajforge.scores.hourly import Hourly

REAL, FORGED = "#2b8cd6", "#e8730c"
WIDTH_INCHES = 10
STREET_PIXELS = 750


def _percent(share: float, _: int | None) -> str:
    return f"{round(100 * share, 6):g}%"


def streets(real: Density, forged: Density) -> Figure:
    """The two densities in the square that holds most of the real traffic, on one scale of shares."""
    figure = Figure((WIDTH_INCHES, WIDTH_INCHES / 2 + 0.3), layout="constrained")
    low, high = np.quantile(real.cells, [0.04, 0.96], axis=0, weights=real.trips, method="inverted_cdf")
    side = int(1.2 * (high - low).max()) + 1
    cells_a_pixel = -(-side // STREET_PIXELS)
    pixels, corner = side // cells_a_pixel + 1, (low + high - side) // 2
    top = np.quantile(real.trips, 0.995) / real.drawn_from
    scale = LogNorm(min(1 / real.drawn_from, top / 10), top, clip=True)
    sides = ("Real", real, REAL, "#06213a"), ("Forged", forged, FORGED, "#3f1a00")
    for axes, (title, density, colour, darkest) in zip(figure.subplots(1, 2), sides, strict=True):
        at = (density.cells - corner) // cells_a_pixel
        seen = ((at >= 0) & (at < pixels)).all(axis=1)
        image = np.zeros((pixels, pixels))
        np.maximum.at(image, (at[seen, 1], at[seen, 0]), density.trips[seen] / density.drawn_from)
        colours = LinearSegmentedColormap.from_list(title, ["white", colour, darkest])
        axes.imshow(np.ma.masked_equal(image, 0), colours, scale, origin="lower", interpolation_stage="rgba")
        _as_map(axes, f"{title}: {density.drawn_from:,} trips, {side * real.cell_m / 1000:.1f} km across")
    return figure


def row_of_three(heatmap: Heatmap) -> Figure:
    """Real, forged and their difference, which is pale where sampling noise explains it."""
    width_m, height_m = heatmap.frame.cell_m(heatmap.size)
    aspect = float(np.clip(height_m / width_m, 0.3, 1.3))
    figure = Figure((WIDTH_INCHES, 2.7 * aspect + 0.5), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    scale = PowerNorm(0.5, 0, heatmap.top or 1)
    for axes, title, shares in ((left, "Real", heatmap.real), (middle, "Forged", heatmap.forged)):
        image = axes.imshow(shares, "YlGnBu", scale, aspect=aspect, origin="lower")
        _as_map(axes, title)
    figure.colorbar(image, ax=middle, format=FuncFormatter(_percent), shrink=0.85)
    reach = float(np.abs(heatmap.difference).max()) or 1
    colours = LinearSegmentedColormap.from_list("difference", [REAL, "white", FORGED])
    image = right.imshow(
        heatmap.difference,
        colours,
        aspect=aspect,
        origin="lower",
        vmin=-reach,
        vmax=reach,
        alpha=0.3 + 0.7 * heatmap.differs,
    )
    right.scatter(*np.nonzero(heatmap.differs)[::-1], s=4, color="black")
    _as_map(right, "Forged less real")
    figure.colorbar(image, ax=right, format=FuncFormatter(_percent), shrink=0.85)
    return figure


def histograms(distributions: Sequence[Distribution]) -> Figure:
    figure = Figure((WIDTH_INCHES, 5), layout="constrained")
    for axes, each in zip(figure.subplots(2, 2).flat, distributions, strict=True):
        axes.stairs(each.real, each.edges, fill=True, color=REAL, alpha=0.35, label="Real")
        axes.stairs(each.forged, each.edges, color=FORGED, linewidth=1.8, label="Forged")
        axes.yaxis.set_major_formatter(_percent)
        _as_chart(axes, each.label, each.unit)
    figure.axes[0].legend(frameon=False)
    return figure


def day(real: Hourly, forged: Hourly) -> Figure:
    """Volume and speed by hour. Bands are 95% intervals."""
    figure = Figure((WIDTH_INCHES, 2.8), layout="constrained")
    volume, speed = figure.subplots(1, 2)
    hours = np.arange(24) + 0.5
    for label, side, colour, dashes in (("Real", real, REAL, "-"), ("Forged", forged, FORGED, "--")):
        lines = (volume, side.share, side.share_error), (speed, side.speed_km_h, side.speed_error_km_h)
        for axes, values, error in lines:
            axes.plot(hours, values, dashes, color=colour, marker=".", label=label)
            axes.fill_between(
                hours, values - 1.96 * error, values + 1.96 * error, color=colour, alpha=0.15, lw=0
            )
    volume.yaxis.set_major_formatter(_percent)
    volume.legend(frameon=False)
    for axes, title in ((volume, "Share of the day's trips"), (speed, "Mean speed, km/h")):
        axes.set(xlim=(0, 24), xticks=range(0, 25, 3), ylim=(0, None))
        _as_chart(axes, title, "hour of departure, city time")
    return figure


def _as_map(axes: Axes, title: str) -> None:
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=11)
    axes.spines[:].set_color("#c9ced6")


def _as_chart(axes: Axes, title: str, unit: str) -> None:
    axes.set_title(title, fontsize=11, loc="left")
    axes.set_xlabel(unit)
    axes.spines[["top", "right"]].set_visible(False)
