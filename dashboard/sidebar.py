"""The controls beside every page: the city, the method and the sample. The address holds their values."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from trajforge.conditions import LEAST_RADIUS_M, Area, Conditions
from trajforge.dashboard import state
from trajforge.dashboard.guard import guarded
from trajforge.dashboard.host import HOST, OPENING_TRIPS, Chore, City, Order
from trajforge.errors import RequestError
from trajforge.methods.protocol import Sampling

IN_ADDRESS: dict[str, Any] = {"bind": "query-params", "persist_state": "session"}
"""For a widget whose value the address restores, and that keeps it while the visitor is on another page."""

COUNTS = (100, 300, 1000, 2000, 4000, 10_000, 20_000)
LONGEST_KM = 30
ENDS = {"from": "From", "to": "To"}
WINDOW = {"after": "Leaving after", "before": "Leaving before"}
_SAMPLING = ("steps", "eta", "steps_b", "eta_b")


def show() -> None:
    if "next_city" in st.session_state:
        st.session_state["city"] = st.session_state.pop("next_city")
        _change_city()
    with st.sidebar:
        st.selectbox("City", state.cities(), key="city", on_change=_change_city, **IN_ADDRESS)
        city = state.city()
        order = _order(city)
        # Not a popover: while one is shut, its controls keep stale values and drop out of the address.
        with st.expander("Conditions", icon=":material/tune:"):
            controls = _condition_controls()
        # A condition that makes no sense is named here, and the pages go on without it.
        with guarded():
            order = replace(order, conditions=_conditions(*controls))
        if order.conditions:
            st.caption(_in_words(order.conditions))
            st.button("Clear conditions", on_click=_clear_conditions, width="stretch")
        st.toggle(
            "Street tiles", key="tiles", help="From OpenStreetMap, whose server then sees where you look."
        )
        _real_trips(city)
    st.session_state["order"] = order


def choice(label: str, options: Sequence[str], key: str, default: int = 0) -> str:
    """A row of buttons for a page's own setting, of which one is always down."""
    return str(
        st.segmented_control(
            label,
            options,
            default=options[default],
            required=True,
            key=key,
            label_visibility="collapsed",
            **IN_ADDRESS,
        )
    )


def sampling_or_say_why() -> Sampling | None:
    """The chosen method's ranges. For a method without steps, a line that says what to choose instead."""
    model, method = state.order().model, state.order().method
    if sampling := model.sampling(method):
        return sampling
    other = next((name for name in model.methods if model.sampling(name)), None)
    lacking = "" if other else " This city has no method that is."
    st.info(f"This page is about diffusion, and {method} is not a diffusion model.{lacking}")
    if other:
        st.button(f"Switch to {other}", on_click=_use_method, args=[other], type="primary")
    return None


def steps_slider(sampling: Sampling, key: str, default: int) -> int:
    help_text = "How many times the network refines each trip. More steps take longer."
    least, most = sampling.least_steps, sampling.most_steps
    return int(st.slider("Sampling steps", least, most, default, key=key, help=help_text, **IN_ADDRESS))


def eta_slider(sampling: Sampling, key: str) -> float:
    help_text = "Fresh noise added at each step. At 0 the starting noise alone decides the trip."
    most, default = float(sampling.most_eta), float(sampling.eta)
    return float(
        st.slider("Randomness η", 0.0, most, default, 0.1, "%.1f", key=key, help=help_text, **IN_ADDRESS)
    )


def _clear_conditions() -> None:
    st.session_state.update({"from": "", "to": "", "after": None, "before": None, "km": (0, LONGEST_KM)})


def _order(city: City) -> Order:
    shakers = () if city.trips is None else ("rp", "gp")
    method = st.selectbox(
        "Method", [*city.model.methods, *shakers], key="method", on_change=_change_method, **IN_ADDRESS
    )
    left, right = st.columns([5, 4], gap="xsmall")
    count = left.selectbox("Trips", COUNTS, COUNTS.index(OPENING_TRIPS), key="trips", **IN_ADDRESS)
    seed = right.number_input("Seed", 0, 2**31 - 1, 0, key="seed", **IN_ADDRESS)
    order = Order(city.model, method, count, seed=int(seed), shaken=city.trips if method in shakers else None)
    if sampling := city.model.sampling(method):
        return replace(
            order, steps=steps_slider(sampling, "steps", sampling.steps), eta=eta_slider(sampling, "eta")
        )
    return order


def _condition_controls() -> tuple[list[str], int, list[dt.time | None], tuple[int, int]]:
    ends = [
        st.text_input(label, key=key, placeholder="longitude, latitude", **IN_ADDRESS) or ""
        for key, label in ENDS.items()
    ]
    radius_m = st.slider(
        "Radius of each end (m)", int(LEAST_RADIUS_M), 3000, 400, 50, key="radius", **IN_ADDRESS
    )
    window = [st.time_input(label, None, key=key, step=1800, **IN_ADDRESS) for key, label in WINDOW.items()]
    open_ended = f"{LONGEST_KM} sets no upper limit."
    km = st.slider("Distance (km)", 0, LONGEST_KM, (0, LONGEST_KM), key="km", help=open_ended, **IN_ADDRESS)
    return ends, radius_m, window, km


def _in_words(conditions: Conditions) -> str:
    ends = {"starting": conditions.origin, "ending": conditions.destination}
    placed = [word for word, area in ends.items() if area]
    parts = [f"{' and '.join(placed)} as marked"] if placed else []
    if conditions.depart:
        parts.append(
            "leaving " + "–".join(f"{int(hour):02}:{round(hour % 1 * 60):02}" for hour in conditions.depart)
        )
    if conditions.distance_km:
        shortest, longest = conditions.distance_km
        parts.append(f"of {shortest:g}–{longest:g} km" if longest < LONGEST_KM else f"over {shortest:g} km")
    return f"Only trips {', '.join(parts)}."


def _conditions(
    ends: list[str], radius_m: int, window: list[dt.time | None], km: tuple[int, int]
) -> Conditions:
    for end in ends:
        if end.strip() and end.count(",") != 1:
            raise RequestError(f"Write a place as longitude, latitude, like -8.585, 41.149; got {end!r}.")
    origin, destination = (Area.parse(f"{end},{radius_m}") if end.strip() else None for end in ends)
    after, before = (None if time is None else time.hour + time.minute / 60 for time in window)
    return Conditions(
        origin,
        destination,
        None if after is None and before is None else (after or 0, before or 24),
        None if tuple(km) == (0, LONGEST_KM) else (km[0], km[1] if km[1] < LONGEST_KM else float("inf")),
    )


def _real_trips(city: City) -> None:
    real = "no real trips loaded" if city.trips is None else f"{len(city.trips):,} real trips loaded"
    st.caption(f"Forging on {city.model.device_name}; {real}.")
    if city.trips is not None or city.name != "porto":
        return
    if HOST.download and not HOST.download.future.done():
        _downloading(HOST.download)
        return
    about = "534 MB from the publisher, once. Until then, “real” is the model's summary of the real trips."
    st.button(
        "Get Porto's real trips",
        help=about,
        on_click=HOST.download_porto,
        icon=":material/download:",
        width="stretch",
    )
    if HOST.download:
        with guarded():
            HOST.download.future.result()


@st.fragment(run_every=1)
def _downloading(download: Chore[None]) -> None:
    if download.future.done():
        st.rerun()
    done, total = download.progress
    st.progress(done / total, "Downloading Porto's trips")


def _change_method() -> None:
    """Each method has its own range and default for the steps and for η."""
    for key in _SAMPLING:
        st.session_state.pop(key, None)


def _use_method(method: str) -> None:
    st.session_state["method"] = method
    _change_method()


def _change_city() -> None:
    _use_method(state.city().model.methods[0])
    _clear_conditions()
