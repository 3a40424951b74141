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
