"""BiLSTM-DP before any budget is spent: what a release would look like, and its error against ε."""

from dataclasses import replace
from typing import Any

import streamlit as st

from trajforge.dashboard import charts, colours, ground, maps, privacy_page_release, state
from trajforge.dashboard.privacy_page_release import RawTrips
from trajforge.dashboard.sidebar import IN_ADDRESS
from trajforge.privacy.budget import Budget, Guarantee, Order
from trajforge.privacy.raw import split_by_time
from trajforge.privacy.study import errors_by_order, excerpt, mean_error_m, predicted, preview
from trajforge.privacy.weights import shipped_networks
from trajforge.trips import Trips

EPSILONS = (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0)
RADII_M = (25, 50, 100, 200, 500, 1000)
ORDERS: dict[Order, tuple[str, str, str]] = {
    "noise-first": ("Noise first", colours.PURPLE, "solid"),
    "paper": ("Paper's order", colours.GREEN, "dash"),
    "plain": ("Plain noise", colours.GREY, "dot"),
}
MEASURED_TRIPS = 200
SHOWN_TRIPS = (1, 3, 10, 50)


def show() -> None:
    columns = st.columns([3, 3, 3, 2], gap="medium")
    epsilon = columns[0].select_slider(
        "Privacy budget ε",
        EPSILONS,
        2.0,
        "{:g}".format,
        key="epsilon",
        help="Smaller hides more.",
        **IN_ADDRESS,
    )
    about = "Trips this close to each other give any release with probabilities within a factor of e^ε."
    radius_m = columns[1].select_slider("Radius (m)", RADII_M, 100, key="radius_m", help=about, **IN_ADDRESS)
    about = (
        "Noise first: a BiLSTM rebuilds each trip from a few noised waypoints. Paper's order: it predicts "
        "every fix, and then each gets noise. Plain: noise on every fix, and no network."
    )
    order = columns[2].selectbox(
        "Order", ORDERS, format_func=lambda name: ORDERS[name][0], key="mechanism", help=about, **IN_ADDRESS
    )
    shown = columns[3].selectbox("Trips shown", SHOWN_TRIPS, 1, key="shown", **IN_ADDRESS)
    guarantee = Guarantee(epsilon, radius_m)

    top = st.container()
    raw = privacy_page_release.show(guarantee, order)
    trips, origin = _trips(raw)
    budget = Budget(trips, guarantee, order)
    released = state.recall("previewed", budget, lambda: preview(budget))
    top.markdown(
        f":orange-badge[Preview, not for release] Mean error **{mean_error_m(trips, released):,.0f} m** "
        f"on {len(trips):,} {origin}."
    )
    left, right = top.columns([3, 2])
    with left:
        _map(trips.sample(shown), released.sample(shown), own=raw is not None)
    with right:
        _curves(trips, guarantee)


def _trips(raw: RawTrips | None) -> tuple[Trips, str]:
    """A few trips to preview on, and what they are."""
    if raw:
        return state.recall(
            "to_preview", raw, lambda: excerpt(split_by_time(raw.trips), MEASURED_TRIPS)
        ), "of your trips"
    source, origin = state.city().trips, "of the city's real trips, each with a budget of its own"
    if source is None:
        source, origin = state.sample().trips, "forged stand-ins, since no real trips are loaded"
    few = replace(source.sample(MEASURED_TRIPS), people=None, kind="raw")
    return state.recall("to_preview", source, lambda: split_by_time(few)), origin


def _map(trips: Trips, released: Trips, own: bool) -> None:
    guessed = predicted(shipped_networks().two_way, trips)
    layers = [
        maps.lines(trips, colours.REAL, "Original", opacity=0.9, width_px=5),
        maps.lines(guessed, colours.GREEN, "Predicted from neighbours", opacity=1, width_px=2),
        maps.lines(released, colours.PURPLE, "Released", opacity=1, width_px=3),
    ]
    maps.draw(
        # A visitor's own trips may be anywhere, and are not under the city's credit.
        [maps.Panel(layers if own else [ground.streets(), *layers], "Preview, not for release")],
        key="protect_map",
        bounds=ground.bounds_of(trips.lonlat, margin_m=700),
        height=330,
        credit="" if own else None,
    )


def _curves(trips: Trips, guarantee: Guarantee) -> None:
    guarantees = tuple(replace(guarantee, epsilon=epsilon) for epsilon in EPSILONS)
    with st.spinner("Measuring the error at each ε"):
        errors_m = state.recall(
            "error_curves", (trips, guarantees), lambda: errors_by_order(trips, guarantees)
        )
    data: list[dict[str, Any]] = [
        {
            "x": EPSILONS,
            "y": errors_m[order],
            "name": name,
            "mode": "lines+markers",
            "line": {"color": colour, "dash": dash},
            "marker": {"size": [13 if epsilon == guarantee.epsilon else 5 for epsilon in EPSILONS]},
            "hovertemplate": "%{y:,.0f} m at ε = %{x}",
        }
        for order, (name, colour, dash) in ORDERS.items()
    ]
    layout = {
        "xaxis": {"title": "Privacy budget ε", "type": "log", "tickvals": EPSILONS},
        "yaxis": {"title": "Mean error (m)", "type": "log", "dtick": 1, "tickformat": ",d"},
    }
    charts.show({"data": data, "layout": layout}, height=360)
