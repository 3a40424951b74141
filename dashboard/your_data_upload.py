"""Your data, first step: upload a file and confirm its columns."""

from typing import Any
from zoneinfo import available_timezones

import pandas as pd
import streamlit as st

from trajforge.dashboard import state, your_data_desk
from trajforge.dashboard.guard import guarded
from trajforge.dashboard.uploads import PUBLIC_LIMITS, read_upload
from trajforge.trips.peek import Peek, peek
from trajforge.trips.read import read_trips

ROLES = {
    "id": ("Trip id", "Optional. Tracks are also split at gaps and long stops."),
    "person": ("Person or vehicle", "Optional. It lets the model leave out places that few people visit."),
    "time": ("Time", "Of each fix, or each line's departure."),
    "lon": ("Longitude", "Or x, with a coordinate system."),
    "lat": ("Latitude", "Or y, with a coordinate system."),
}
RARER_ROLES = {
    "date": ("Date", "If the time column holds only the time of day."),
    "line": ("Line", "A row a trip: WKT, a polyline or a list of [longitude, latitude]."),
    "times": ("List of times", "One for each vertex of the line."),
    "end": ("Arrival time", "For lines with no list of times."),
    "duration": ("Duration (s)", "For lines with no list of times."),
}
DATE_ORDERS = {None: "Find out", "dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}
NONE = "(none)"


def show() -> None:
    most = f" Up to {PUBLIC_LIMITS['most_fixes']:,} fixes on this server." if state.settings().public else ""
    files = st.file_uploader(
        "CSV, TSV, Parquet, Excel, GeoJSON, GeoPackage, shapefile, GPX or GeoLife; plain, zipped or gzipped."
        + most,
        accept_multiple_files=True,
    )
    if not files:
        return
    upload = tuple(file.file_id for file in files)
    with st.spinner("Looking at the file"):
        first = state.recall("peek", upload, lambda: read_upload(files, peek))
    # Columns are named by their place too, as a header may use a name twice.
    labels = [
        name if first.names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(first.names, 1)
    ]
    st.dataframe(pd.DataFrame(first.rows, columns=labels), hide_index=True, row_height=26)
    with st.form(f"columns-{upload[-1]}", border=False):
        options = _options(first)
        if not st.form_submit_button("Read the trips", type="primary", on_click=_hide_tiles):
            return
    with guarded(), st.spinner("Reading and cleaning"):
        your_data_desk.put(
            files[0].name.split(".")[0][:30] or "yours", read_upload(files, read_trips, **options)
        )
        st.rerun()


def _hide_tiles() -> None:
    """Their server would see where these trips are, so the visitor must ask for them again."""
    st.session_state["tiles"] = False


def _options(first: Peek) -> dict[str, Any]:
    """Keywords for `read_trips`. Each label has its command-line option, by which messages name it."""
    st.markdown("Are these the right columns? Messages call this choice `--columns`.")
    changes = _roles(first, ROLES)
    with st.expander("Other columns, time zone, coordinate system and area", expanded="line" in first.roles):
        changes += _roles(first, RARER_ROLES)
        zone, order, crs, interval, bbox = st.columns(5, vertical_alignment="bottom")
        return {
            "columns": changes or None,
            "timezone": zone.selectbox(
                "Time zone `--timezone`",
                sorted(available_timezones()),
                None,
                placeholder="UTC",
                help="Of times that are written without one.",
            ),
            "date_order": order.selectbox(
                "Dates `--date-order`", DATE_ORDERS, format_func=DATE_ORDERS.__getitem__
            ),
            "crs": crs.text_input("System `--crs`", placeholder="EPSG code or gcj02").strip() or None,
            "interval_s": interval.number_input(
                "Seconds `--interval-s`", 0.1, 330.0, None, 1.0, help="Between the vertices of a line."
            ),
            "bbox": bbox.text_input("Area `--bbox`", placeholder="west,south,east,north").strip() or None,
        }


def _roles(first: Peek, roles: dict[str, tuple[str, str]]) -> list[str]:
    """What the visitor changed, as `--columns` takes it."""
    changes, choices = [], [NONE, *first.names]
    for place, (role, (label, about)) in zip(st.columns(len(roles)), roles.items(), strict=True):
        found = first.roles.get(role, NONE)
        chosen = place.selectbox(label, choices, choices.index(found), help=about)
        if chosen != found:
            changes.append(f"{role}={'-' if chosen == NONE else chosen}")
    return changes
