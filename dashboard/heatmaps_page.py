"""Heatmaps: real, forged and their difference on a grid, and four distributions."""

import time
from dataclasses import dataclass

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from pydeck import Layer

from trajforge.dashboard import charts, colours, ground, maps, state
from trajforge.dashboard.comparison import real_side
from trajforge.dashboard.host import Order
from trajforge.dashboard.sidebar import IN_ADDRESS, choice
from trajforge.scores.bins import GRID_SIZES
from trajforge.scores.distributions import Distribution, distributions
from trajforge.scores.heatmaps import Heatmap, heatmap
from trajforge.scores.names import NAMES
from trajforge.scores.scorecard import ratio_of
from trajforge.trips.arrays import Floats

SUBJECTS = {"All points": "points", "Origins": "origins", "Destinations": "destinations"}
ROW = "Row of three"
# Viridis, fading out where there is next to nothing. The differences go from the real colour to the forged.
SHARES = colours.ramp(["#44015420", "#3b528bb0", "#21918cd8", "#5ec962e8", "#fde725f0"])
GAPS = colours.ramp(
    [
        f"{colours.REAL}f0",
        f"{colours.REAL}90",
        f"{colours.GREY}10",
        f"{colours.FORGED}90",
        f"{colours.FORGED}f0",
    ]
)
CALM = 0.12
"""How far along the colour scale a difference within sampling noise may go."""
HEAD_START_S = 0.5
"""For the map, when the page opens: Plotly holds up the whole browser while it sets up its charts."""
MEANING = f"{NAMES['divergence'].help} Floor: {NAMES['floor'].help} Ratio: {NAMES['ratio'].help}"


@dataclass(frozen=True)
class _Painted:
    layers: dict[str, Layer]
    scales: dict[str, maps.Scale]


def show() -> None:
    opening = "heatmaps_map" not in st.session_state
    with st.container(horizontal=True, vertical_alignment="center"):
        subject = SUBJECTS[choice("Of", list(SUBJECTS), "of")]
        size = int(choice("Grid", [f"{size}×{size}" for size in GRID_SIZES], "grid", default=1).split("×")[0])
        shown = st.selectbox(
            "Show",
            [ROW, "Real", "Forged", "Difference"],
            key="show",
            label_visibility="collapsed",
            width=150,
            **IN_ADDRESS,
        )
    sample, real = state.sample(), real_side()
    grid = heatmap(sample.trips, real.reference, subject, size)
    painted = _paint(grid)
    names = list(painted.layers) if shown == ROW else [shown]
    kind = "held-out trips" if real.reference.training_trips else "trips"
    titles = {
        "Real": f"Real: {real.reference.holdout_trips:,} {kind}" if real.alike else "Real: the whole city",
        "Forged": f"Forged: {len(sample.trips):,} trips",
        "Difference": "Difference",
    }
    maps.draw(
        [maps.Panel([ground.streets(), painted.layers[name]], titles[name]) for name in names],
        key="heatmaps_map",
        bounds=grid.frame.bounds,
        pins=ground.ends(),
        spare_px=(360 if shown == ROW else 230) + 30 * bool(real.note),
        scales=list({painted.scales[name].title: painted.scales[name] for name in names}.values()),
    )
    if real.note:
        st.caption(real.note)
    left, right = st.columns(2)
    with left:
        _scores(grid)
    with right:
        _worst(grid)
    if not sample.points_only:
        found = state.recall(
            "distributions", (sample, real), lambda: distributions(sample.trips, real.reference)
        )
        if opening:
            time.sleep(HEAD_START_S)
        for pair in (found[:2], found[2:]):
            for column, distribution in zip(st.columns(2), pair, strict=True):
                with column:
                    _histogram(distribution)


def warm(_: Order) -> None:
    charts.load_schema()


def _paint(grid: Heatmap) -> _Painted:
    bounds = grid.frame.bounds
    facts = [
        maps.Fact(label, np.where(grid.pooled, np.nan, 100 * shares), "%", 2 if grid.size < 64 else 3)
        for label, shares in (("Real", grid.real), ("Forged", grid.forged), ("Difference", grid.difference))
    ]
    # A square root keeps the suburbs from vanishing beside the centre.
    top = max(grid.top, 1e-9)
    levels = {"Real": np.sqrt(grid.real / top), "Forged": np.sqrt(grid.forged / top)}
    layers = {
        name: maps.raster(_levels(level), SHARES, bounds, facts=facts) for name, level in levels.items()
    }
    widest = max(float(np.abs(grid.difference).max()), 1e-9)
    strength = np.sqrt(np.abs(grid.difference) / widest) * np.where(grid.differs, 1, CALM)
    gaps = np.where(grid.real + grid.forged > 0, 0.502 + np.sign(grid.difference) * strength / 2, 0)
    layers["Difference"] = maps.raster(_levels(gaps), GAPS, bounds, facts=facts)
    shares = maps.Scale("Share", SHARES, ["0", _percent(top / 4), _percent(top)])
    gap = maps.Scale("Forged − real", GAPS, [f"−{_percent(widest)}", "noise", f"+{_percent(widest)}"])
    return _Painted(layers, {"Real": shares, "Forged": shares, "Difference": gap})


def _levels(fractions: Floats) -> NDArray[np.uint8]:
    return np.asarray(np.ceil(255 * fractions.clip(0, 1)), dtype=np.uint8)


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def _scores(grid: Heatmap) -> None:
    values = {"divergence": (grid.divergence, 4), "floor": (grid.floor, 4), "ratio": (grid.ratio, 2)}
    for column, (key, (value, digits)) in zip(st.columns(3), values.items(), strict=True):
        column.metric(NAMES[key].label, "–" if value is None else f"{value:.{digits}f}", help=NAMES[key].help)
    width_m, height_m = grid.frame.cell_m(grid.size)
    note = f"Cells are {width_m:,.0f} × {height_m:,.0f} m."
    note += f" Outside the grid: {grid.real_outside:.1%} of real, {grid.forged_outside:.1%} of forged."
    if grid.pooled.any():
        note += f" In cells blank for privacy: {grid.real_pooled:.1%} and {grid.forged_pooled:.1%}."
    st.caption(note)


def _worst(grid: Heatmap) -> None:
    differing = int(grid.differs.sum())
    if not differing:
        st.markdown("**No cell differs by more than sampling noise.**")
        st.caption("More trips would show smaller differences.")
        return
    st.markdown(f"**Cells that differ by more than sampling noise: {differing}.** The worst:")
    cells = grid.worst(5)
    table = {
        "Centre (longitude, latitude)": [f"{cell.lon:.4f}, {cell.lat:.4f}" for cell in cells],
        "Real": [f"{cell.real:.2%}" for cell in cells],
        "Forged": [f"{cell.forged:.2%}" for cell in cells],
    }
    st.table(table, border="horizontal")


def _histogram(found: Distribution) -> None:
    floor = (
        ""
        if found.floor is None
        else f", floor {found.floor:.4f}, ratio {ratio_of(found.divergence, found.floor):.2f}"
    )
    st.markdown(
        f"**{found.label}** :small[divergence {found.divergence:.4f}{floor}]",
        help=f"{NAMES[found.key].help} {MEANING}",
    )
    real = {"type": "bar", "name": "Real", "y": found.real, "marker_color": colours.REAL, "opacity": 0.6}
    forged = {
        "type": "scatter",
        "name": "Forged",
        "y": found.forged,
        "line": {"color": colours.FORGED, "shape": "hvh"},
        "mode": "lines",
    }
    layout = {
        "xaxis": {"title": found.unit, "hoverformat": ".1f"},
        "yaxis": {"title": "share", "tickformat": ".0%", "hoverformat": ".1%"},
        "bargap": 0.05,
        "hovermode": "x unified",
    }
    charts.show(
        {"data": [side | {"x": found.centres} for side in (real, forged)], "layout": layout}, 220, found.key
    )
