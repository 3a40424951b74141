"""Plotly figures, shown the same way on every page."""

from typing import Any

import streamlit as st
from plotly.graph_objects import Figure


def show(figure: Figure | dict[str, Any], height: int = 260, key: str | None = None) -> None:
    """Show a figure with tight margins, its legend on top and no tool bar."""
    figure = figure if isinstance(figure, Figure) else Figure(figure)
    has_legend = len(figure.data) > 1 or figure.layout.showlegend
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 8, "t": 28 if has_legend else 8, "b": 0},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    )
    st.plotly_chart(figure, key=key, config={"displayModeBar": False})


def load_schema() -> None:
    """Plotly loads each part of it on first use, for which the first chart would wait."""
    traces = [{"type": kind, "marker_color": "red"} for kind in ("bar", "scatter")]
    Figure(traces, {"xaxis_title": "", "yaxis_title": "", "legend_x": 0, "margin_l": 0}).to_json()
