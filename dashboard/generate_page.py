"""Generate: forged trips on the map beside the real city, what they score, and their export."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st
from pydeck import Layer

from trajforge.conditions import Conditions
from trajforge.dashboard import charts, colours, ground, maps, sidebar, state
from trajforge.dashboard.comparison import RealSide, real_side, scorecard
from trajforge.dashboard.guard import guarded
from trajforge.dashboard.host import Sample
from trajforge.scores.names import NAMES
from trajforge.trips import Trips
from trajforge.trips.projection import ground_m
from trajforge.trips.write import FORMATS, to_bytes

VIEWS = ("Overlay", "Side by side")


def show() -> None:
    left, right = st.columns([3.5, 1])
    with left.container(horizontal=True, vertical_alignment="center", gap="medium"):
        view = sidebar.choice("View", VIEWS, "view")
        playing = st.toggle("Play the day", key="day", **sidebar.IN_ADDRESS)
        placing = st.toggle(
            "Place the ends by clicking", key="placing", help="Their radius is under Conditions, on the left."
        )
    sample, real = None, real_side()
    # A request that cannot be met keeps its map, so that its ends can be moved.
    with right, guarded():
        sample = state.sample()
    panels = _panels(sample, real, view == "Side by side", playing)
    if placing:
        panels[0] = replace(panels[0], title=_next_click(state.order().conditions))
    with left:
        maps.draw(
            panels,
            key="generate_map",
            spare_px=125,
            pins=ground.ends(),
            playback=_day(sample.trips) if sample and playing else None,
            on_click=_place if placing else None,
        )
    if sample:
        with right:
            _report(sample, real)
            _export(sample)


def _panels(sample: Sample | None, real: RealSide, side_by_side: bool, playing: bool) -> list[maps.Panel]:
    if sample is None:
        return [maps.Panel([ground.density()])]
    forged = state.recall(
        "forged_layers", sample, lambda: _layers(sample.trips, colours.FORGED, "Forged", sample.points_only)
    )
    if real.trips is None:
        if not side_by_side:
            return [
                maps.Panel([ground.streets() if playing or not real.alike else ground.density(), *forged])
            ]
        if playing or not real.alike:
            return [
                maps.Panel([ground.density()], "Real: the whole city"),
                maps.Panel([ground.streets(), *forged], "Forged"),
            ]
        # Lines beside a density would look different whatever the model did.
        density = ground.density_of(sample.trips, colours.FORGED, "Forged density")
        return [maps.Panel([ground.density()], "Real"), maps.Panel([density], "Forged")]
    shown = real.trips.sample(len(sample.trips))
    true = state.recall(
        "real_layers", (real, sample), lambda: _layers(shown, colours.REAL, "Real", sample.points_only)
    )
    if side_by_side:
        return [
            maps.Panel([ground.streets(), *true], f"{len(shown):,} real"),
            maps.Panel([ground.streets(), *forged], f"{len(sample.trips):,} forged"),
        ]
    return [
        maps.Panel([ground.streets(), true[0], *forged, *true[1:]] if true else [ground.streets(), *forged])
    ]


def _layers(trips: Trips, colour: str, label: str, points_only: bool) -> list[Layer]:
    if not len(trips):
        return []
    if points_only:
        return [maps.dots(trips.lonlat, colour, label, size_px=2, opacity=0.3)]
    # Trips that share an end share their streets too, and would hide which of them is the usual way.
    conditions = state.order().conditions
    opacity = maps.faintness(4 * len(trips)) if conditions.origin or conditions.destination else None
    return [
        maps.lines(trips, colour, label, timezone=state.city().model.city.timezone, opacity=opacity),
        maps.dots(trips.origins, colours.GREEN, "Origins", visible=False),
        maps.dots(trips.destinations, colours.PURPLE, "Destinations", visible=False),
    ]


def _day(trips: Trips) -> maps.Playback:
    counts = np.histogram(trips.departure_hour(state.city().model.city.timezone), 48, (0, 24))[0].tolist()
    return maps.Playback("day", [*counts, counts[0]], "Departures through the day, city time")


def _next_click(conditions: Conditions) -> str:
    if conditions.origin and conditions.destination:
        return "Click to move the nearer end"
    return f"Click where trips {'end' if conditions.origin else 'start'}"


def _place(lon: float, lat: float) -> None:
    conditions = state.order().conditions
    ends = {"from": conditions.origin, "to": conditions.destination}
    # An end that is not placed yet comes first, and then the one that is nearer.
    away_m = {
        key: float(ground_m(np.array([area.lon, area.lat]), np.array([lon, lat]))) if area else -1
        for key, area in ends.items()
    }
    st.session_state[min(away_m, key=away_m.__getitem__)] = f"{lon:.5f}, {lat:.5f}"


def _report(sample: Sample, real: RealSide) -> None:
    st.markdown(f"**{len(sample.trips):,} trips** forged in {sample.seconds:.1f} s")
    if real.alike and real.reference.training_trips:
        _realism(sample)
    if sample.order.conditions:
        _travel_times(sample.trips, real.trips)
        st.caption(real.note)
    elif real.trips is None:
        st.caption("No real trips are loaded, so “real” is the model's summary of them.")


def _realism(sample: Sample) -> None:
    card, conditioned = scorecard(sample), bool(sample.order.conditions)
    judged = card.judged or card
    if judged.realism_ratio is None or judged.worst_score is None:
        st.caption("This method forges points, not trips, so it has no realism ratio.")
        return
    with st.container(horizontal=True):
        st.metric(
            "Realism ratio", f"{judged.realism_ratio:.2f}", help=NAMES["realism_ratio"].help, width="content"
        )
        worst = f"{NAMES['worst_ratio'].help} Here it is: {NAMES[judged.worst_score].label.lower()}."
        st.metric("Worst", f"{judged.worst_ratio:.2f}", help=worst, width="content")
    if conditioned:
        return
    verdict = (
        f"**{card.verdict}.**"
        if card.verdict
        else f"Small samples flatter: a verdict takes {card.verdict_trips:,} trips or more."
    )
    st.caption(f"1.00 is as close to held-out real trips as other real trips are. {verdict}")
    saved = state.city().model.scorecards.get(sample.order.method)
    if saved and saved.leakage:
        about = f"{NAMES['membership_auc'].help} Measured at the end of training; a test, not a guarantee."
        st.metric("Leakage audit", "Passed" if saved.leakage.passed else "Failed", help=about)
        st.caption(
            f"Trips trained on are told from others {saved.leakage.membership_auc.value:.0%} of the time; "
            "50% is a coin toss."
        )


def _travel_times(forged: Trips, real: Trips | None) -> None:
    sides = [("Forged", forged, colours.FORGED)] + ([("Real", real, colours.REAL)] if real else [])
    edges = np.histogram_bin_edges([0, np.quantile(forged.duration_s / 60, 0.99) + 1], 20)
    bars = []
    for name, trips, colour in sides:
        low, median, high = np.quantile(trips.duration_s / 60, [0.1, 0.5, 0.9])
        st.markdown(
            f"{name}, median: **{median:.1f} min**, {np.median(trips.distance_m) / 1000:.1f} km  \n"
            f":small[8 in 10 take {low:.0f} to {high:.0f} min]"
        )
        shares = np.histogram(trips.duration_s / 60, edges)[0] / len(trips)
        bars.append(
            {
                "type": "bar",
                "name": name,
                "x": (edges[1:] + edges[:-1]) / 2,
                "y": shares,
                "marker_color": colour,
            }
        )
    layout = {
        "xaxis_title": "Travel time (minutes)",
        "yaxis_tickformat": ".0%",
        "bargap": 0.05,
        "showlegend": len(sides) > 1,
    }
    charts.show({"data": bars, "layout": layout}, height=130 + 20 * len(sides))


def _export(sample: Sample) -> None:
    labels = {name: known.label for name, known in FORMATS.items()}
    name = st.selectbox(
        "Export as", list(labels), format_func=labels.__getitem__, key="format", persist_state="session"
    )
    st.download_button(
        "Download",
        partial(to_bytes, sample.trips, name),
        f"forged-{len(sample.trips)}-seed{sample.order.seed}{FORMATS[name].suffix}",
        FORMATS[name].mime,
        on_click="ignore",
        type="primary",
        icon=":material/download:",
        width="stretch",
    )
