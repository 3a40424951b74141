"""Usefulness: do forged trips teach a model as well as real ones, and is the rush hour there?"""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from trajforge.conditions import Conditions
from trajforge.dashboard import charts, colours, state
from trajforge.dashboard.guard import plain
from trajforge.dashboard.host import City, Sample
from trajforge.scores import wording
from trajforge.scores.evaluation import evaluate
from trajforge.scores.hourly import Hourly
from trajforge.scores.names import NAMES
from trajforge.scores.scorecard import Task, verdict_size
from trajforge.trips.arrays import Floats

GOOD_RATIO = 1.1


def show() -> None:
    city, order = state.city(), state.order()
    whole_city = replace(order, conditions=Conditions())
    sample = state.sample(whole_city, "unconditioned") if order.conditions else state.sample()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            "Can forged trips replace real ones in later work?"
            + " This page is about the whole city, whatever the conditions." * bool(order.conditions),
            width="stretch",
        )
        _report_button(city, sample)
    if sample.points_only:
        st.info("This method makes points, not trips, so there is nothing to learn from. Choose another.")
        return
    # The tasks take a few seconds, so the day below them is drawn first.
    tasks = st.container()
    _day(city, sample)
    with tasks:
        _tasks(city, sample)


def _tasks(city: City, sample: Sample) -> None:
    saved = city.model.scorecards.get(sample.order.method)
    tasks, source = (
        saved.usefulness if saved else None,
        f"{wording.SAVED} Load real trips to test this sample.",
    )
    if city.trips is not None:
        with st.spinner("Training on forged trips and on real ones"):
            card = state.recall(
                "usefulness",
                (sample, city.trips),
                lambda: evaluate(sample.trips, city.trips, model=city.model, usefulness=True),
            )
        tasks, source = card.usefulness, "" if card.usefulness else card.notes[-1]
    if not tasks:
        st.info(source if city.trips else "The two tasks need real trips to test on. Load some to run them.")
        return
    for column, (key, task) in zip(st.columns(2), tasks.items(), strict=True):
        with column:
            _task(key, task)
    trained_on = next(iter(tasks.values())).trained_on
    st.caption(f"Gradient-boosted trees, trained on {trained_on:,} trips of each kind. {source}")


def _task(key: str, task: Task) -> None:
    colour = "green" if task.ratio <= GOOD_RATIO else "red"
    st.markdown(
        f"**{NAMES[key].label}** :{colour}-badge[{task.ratio:.2f} times the error of training on real trips]",
        help=NAMES[key].help,
    )
    errors = [task.constant, task.real, task.forged]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": errors,
        "y": ["A constant guess", "Trained on real", "Trained on forged"],
        "text": [f"{error:,.0f} {task.unit}" for error in errors],
        "marker_color": [colours.GREY, colours.REAL, colours.FORGED],
        "hoverinfo": "skip",
        "textposition": "outside",
    }
    axis = {"title": f"mean error on held-out real trips, {task.unit}", "range": [0, 1.2 * max(errors)]}
    charts.show({"data": [bars], "layout": {"xaxis": axis}}, 170, key)


def _day(city: City, sample: Sample) -> None:
    timezone = city.model.summary.frame.timezone
    sides = city.model.summary.hourly, Hourly.of(sample.trips, timezone)
    left, right = st.columns(2)
    with left:
        st.markdown("**Trips by hour**", help="Each hour's share of the day's departures.")
        _by_hour("% of the day's trips", [(100 * side.share, 100 * side.share_error) for side in sides])
    with right:
        st.markdown("**Speed by hour**", help="Distance over time, of all the trips that leave in each hour.")
        _by_hour("km/h", [(side.speed_km_h, side.speed_error_km_h) for side in sides])
    st.caption(f"Real is the holdout, on the clocks of {plain(timezone)}. Whiskers are 95% intervals.")


def _by_hour(unit: str, sides: list[tuple[Floats, Floats]]) -> None:
    styles = ("Real", colours.REAL, "solid"), ("Forged", colours.FORGED, "dash")
    lines = [
        {
            "name": name,
            "x": np.arange(24) + 0.5,
            "y": values,
            "error_y": {"array": 1.96 * error, "thickness": 1, "width": 0},
            "line": {"color": colour, "dash": dash},
        }
        for (name, colour, dash), (values, error) in zip(styles, sides, strict=True)
    ]
    layout = {
        "xaxis": {"title": "hour of departure", "dtick": 3, "range": [0, 24]},
        "yaxis": {"title": unit, "rangemode": "tozero", "hoverformat": ".1f"},
        "hovermode": "x unified",
    }
    charts.show({"data": lines, "layout": layout}, 250, unit)


def _report_button(city: City, sample: Sample) -> None:
    st.download_button(
        "Download the report",
        partial(_report, city, sample),
        "trajforge-report.html",
        "text/html",
        on_click="ignore",
        icon=":material/download:",
        help="One HTML file for a data owner: scores, heatmaps, leakage, usefulness and no real trip. "
        f"For a verdict, forge {verdict_size(city.model.summary.training_trips):,} trips or more.",
    )


def _report(city: City, sample: Sample) -> str:
    from trajforge.scores.report import report_html  # Matplotlib loads only for those who ask.

    model, method, forged = city.model, sample.order.method, sample.trips
    card = evaluate(
        forged, city.trips, model=model, roads=city.roads, usefulness=True, points_only=sample.points_only
    )
    return report_html(
        card,
        forged,
        city.trips,
        model=model,
        saved=model.scorecards.get(method),
        title=f"Forged trips of {city.name}, by {method}",
        credit=model.city.credit,
    )
