"""The release itself. Noise is drawn when the button is pressed, and at no other time."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from trajforge.dashboard import state
from trajforge.dashboard.guard import guarded, plain
from trajforge.dashboard.uploads import read_upload
from trajforge.privacy.budget import Guarantee, Order
from trajforge.privacy.ledger import Ledger, fingerprint
from trajforge.privacy.release import Release, prepare, read_raw, statement_path
from trajforge.trips import Trips
from trajforge.trips.write import FORMATS, to_bytes


@dataclass(frozen=True)
class RawTrips:
    name: str
    trips: Trips
    fingerprint: str

    @classmethod
    def of(cls, name: str, trips: Trips) -> "RawTrips":
        return cls(name, trips, fingerprint(trips))


def show(guarantee: Guarantee, order: Order) -> RawTrips | None:
    """The visitor's raw trips, if they have given any that can be released."""
    ledger, usable = _ledger(state.visitor_id()), None
    with st.container(border=True):
        with guarded():
            if raw := _raw_trips():
                _offer(raw, guarantee, order, ledger)
                usable = raw
        if ledger.latest is not None:
            _downloads(ledger.latest)
    return usable


def _raw_trips() -> RawTrips | None:
    """Read again from the file: the city's own trips are cleaned, which would void the guarantee."""
    left, right = st.columns([3, 2])
    upload = left.file_uploader("Raw trips to release", key="raw_upload")
    with right.expander("How to read the file"):
        columns = st.text_input("Columns", placeholder="id,time,lon,lat", key="raw_columns") or None
        crs = st.text_input("Coordinate system", placeholder="EPSG code, or gcj02", key="raw_crs") or None
        timezone = st.text_input("Time zone", placeholder="UTC", key="raw_timezone") or None
        date_order = st.selectbox("Date order", ("dmy", "mdy", "ymd"), None, key="raw_date_order")
    reader = partial(read_raw, columns=columns, crs=crs, timezone=timezone, date_order=date_order)
    path, how = state.settings().trips, (columns, crs, timezone, date_order)
    with st.spinner("Reading the raw fixes"):
        if upload:
            return state.recall(
                "raw", (upload.file_id, how), lambda: RawTrips.of(upload.name, read_upload(upload, reader))
            )
        if path:
            return state.recall("raw", (path, how), lambda: RawTrips.of(path.name, reader(path)))
    return None


def _offer(raw: RawTrips, guarantee: Guarantee, order: Order, ledger: Ledger) -> None:
    pending = state.recall(
        "pending",
        (raw, guarantee, order),
        lambda: prepare(raw.trips, epsilon=guarantee.epsilon, radius_m=guarantee.radius_m, order=order),
    )
    st.markdown(f"**{plain(raw.name)}**. {plain(' '.join([pending.forecast, *raw.trips.notes]))}")
    spent = ledger.spent(raw.fingerprint, guarantee.radius_m)
    if not ledger.holds(raw.fingerprint, pending):
        label = f"Release again, for ε = {spent + guarantee.epsilon:g} in all" if spent else "Release"
        if st.button(label, type="primary", help="Draws the noise, which spends the budget."):
            with st.spinner("Drawing the noise"):
                ledger.release(raw.fingerprint, pending)
            st.rerun()
    if spent:
        st.caption(f"Spent on these trips here so far: ε = {spent:g} at {guarantee.radius_m:g} m.")


def _downloads(release: Release) -> None:
    left_out = "".join(f" Left out: {count:,} {cause}." for cause, count in release.dropped.items())
    st.success(f"{len(release):,} trips released. Every download is this same release.{left_out}")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Format", list(FORMATS), key="release_format", width=160)
        file = f"released{FORMATS[name].suffix}"
        button = partial(st.download_button, on_click="ignore", icon=":material/download:")
        button("Download the release", partial(to_bytes, release, name), file)
        button("Download its statement", release.statement, statement_path(file).name)
    st.code(release.statement, language=None, wrap_lines=True)


@st.cache_resource(max_entries=state.KEPT_VISITORS, show_spinner=False)
def _ledger(visitor: str) -> Ledger:
    """Kept by the browser's cookie, so that a reload finds the same release."""
    return Ledger()
