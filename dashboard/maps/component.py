"""The Streamlit component that shows panels of layers, all panning and zooming together."""

import json
import os
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import streamlit as st
from pydeck import Layer

from trajforge.conditions import Area
from trajforge.dashboard import state
from trajforge.dashboard.colours import Palette
from trajforge.dashboard.maps.layers import Bounds

WEB = Path(__file__).with_name("web")
"""The component's scripts, which the launcher serves under /maps."""

OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"

# Streamlit takes a script of one line for a file's name.
_LOAD = "\nimport(new URL('maps/mount.js', document.baseURI))"
_map = st.components.v2.component(
    "trajforge_map",
    js=f"export default (component) => {{ {_LOAD}.then((script) => script.mount(component)); }}",
    css=(WEB / "map.css").read_text(encoding="utf-8"),
    isolate_styles=False,
)
preload = st.components.v2.component("trajforge_preload", js=f"export default () => {{ {_LOAD}; }}")
"""Has the browser fetch deck.gl while the server is still busy."""


@dataclass(frozen=True)
class Panel:
    """One view of the map. Its first layer is at the bottom."""

    layers: Sequence[Layer]
    title: str = ""


@dataclass(frozen=True)
class Pin:
    """A named circle, drawn on every panel."""

    area: Area
    text: str


@dataclass(frozen=True)
class Scale:
    """A colour bar for the legend, with its labels at even spaces."""

    title: str
    palette: Palette
    ticks: Sequence[str]


@dataclass(frozen=True)
class Playback:
    """Play, pause, scrub and speed, under the map and in the browser alone."""

    of: Literal["day", "film"]
    curve: Sequence[float]
    """Drawn over the slider, with a marker: a value a frame, or values that span the day."""
    curve_title: str
    captions: Sequence[str] = field(default_factory=list)
    """A caption for each frame of a film."""


def draw(
    panels: Sequence[Panel],
    *,
    key: str,
    bounds: Bounds | None = None,
    columns: int | None = None,
    height: int | None = None,
    spare_px: int = 250,
    pins: Sequence[Pin] = (),
    scales: Sequence[Scale] = (),
    playback: Playback | None = None,
    on_click: Callable[[float, float], None] | None = None,
    credit: str | None = None,
) -> None:
    """Show the panels in rows of `columns`, one row by default.

    The map opens on `bounds`, by default the city's, and keeps the visitor's view for as long as they are
    the same. Without a `height` in pixels it is as tall as the window, less `spare_px`. Layers with a label
    get a switch in the legend. `on_click(lon, lat)` runs before the rerun. `credit` replaces the city's.
    """
    city = state.city()

    def clicked() -> None:
        if on_click and (place := st.session_state[key].get("click")):
            on_click(float(place[0]), float(place[1]))

    scene = {
        "key": key,
        "panels": panels,
        "columns": columns or len(panels),
        "bounds": [float(edge) for edge in bounds or city.bounds],
        "loose": bounds is None,
        "height": f"{height}px" if height else f"max(300px, 100vh - {spare_px}px)",
        "pins": pins,
        "scales": scales,
        "playback": playback,
        "clickable": on_click is not None,
        "credit": city.model.city.credit if credit is None else credit,
        "tiles": os.environ.get("TRAJFORGE_TILES", OPENSTREETMAP) if st.session_state.get("tiles") else None,
    }
    _map(key=key, data=pack(scene), on_click_change=clicked)


def pack(scene: object) -> bytes:
    """The length of a JSON header, the header, and then the arrays that it points to, each sent once."""
    places: dict[int, dict[str, Any]] = {}
    chunks: list[bytes] = []

    def describe(thing: Any) -> Any:
        if not isinstance(thing, np.ndarray):
            return {name: value for name, value in vars(thing).items() if not name.startswith("_")}
        if id(thing) not in places:
            places[id(thing)] = {
                "@@array": thing.dtype.name,
                "at": sum(map(len, chunks)),
                "bytes": thing.nbytes,
            }
            chunks.append(thing.tobytes())
        return places[id(thing)]

    header = json.dumps(scene, default=describe).encode()
    return b"".join([struct.pack("<I", len(header)), header, *chunks])
