"""Sampling steps: one seed at two settings, and what more steps cost and buy."""

from dataclasses import replace
from typing import Any

import streamlit as st

from trajforge.conditions import Conditions
from trajforge.dashboard import charts, colours, ground, maps, sidebar, state
from trajforge.dashboard.comparison import real_side, scorecard
from trajforge.dashboard.host import HOST, Order, Sample
from trajforge.methods.protocol import Sampling
from trajforge.scores.names import NAMES
from trajforge.scores.scorecard import VERDICT_TRIPS
from trajforge.scores.steps import TOLERANCE, Trial, ladder, recommend, study
from trajforge.trips import Trips


def show() -> None:
    sampling = sidebar.sampling_or_say_why()
    if sampling is None:
        return
    order = state.order()
    left, steps, eta = st.columns([2, 1, 1], vertical_alignment="center")
    left.markdown(
        "One seed at two settings: the sidebar's on the left, these on the right.",
        help=f"Realism ratio: {NAMES['realism_ratio'].help}",
    )
    with steps:
        other = replace(order, steps=sidebar.steps_slider(sampling, "steps_b", _few(sampling)))
    with eta:
        other = replace(other, eta=sidebar.eta_slider(sampling, "eta_b"))
    studied = replace(order, count=min(order.count, VERDICT_TRIPS), steps=None, conditions=Conditions())
    trials: list[Trial] = state.recall("trials", studied, list)
    maps.draw(
        [_panel(state.sample(), "scorecard"), _panel(state.sample(other, "other_sample"), "other_scorecard")],
        key="steps_map",
        pins=ground.ends(),
        spare_px=420 if trials or st.session_state.get("measure") else 215,
    )
    _study(studied, sampling, trials)


def warm(order: Order) -> None:
    if sampling := order.model.sampling(order.method):
        HOST.begin(Order.forge, replace(order, steps=_few(sampling))).result()


def _few(sampling: Sampling) -> int:
    return max(sampling.least_steps, sampling.steps // 4)


def _panel(sample: Sample, name: str) -> maps.Panel:
    trips, order = sample.trips, sample.order
    if sample.points_only:
        layer = maps.dots(trips.lonlat, colours.FORGED, size_px=2, opacity=0.3)
    else:
        layer = maps.lines(trips, colours.FORGED, "Forged", timezone=order.model.city.timezone)
    title = f"{order.steps} steps, η = {order.eta:g} · {sample.seconds:.2f} s"
    card = scorecard(sample, name)
    if real_side().alike and card.realism_ratio:
        title += f" · realism ratio {card.realism_ratio:.2f}, worst {card.worst_ratio:.2f}"
    return maps.Panel([ground.streets(), layer], title)


def _study(order: Order, sampling: Sampling, trials: list[Trial]) -> None:
    """Figure 8 of the paper. It takes a while, so it waits to be asked for, and is then kept."""
    counts = ladder(sampling.least_steps, sampling.steps, sampling.most_steps)
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = st.button("Measure time and quality against steps", type="primary", key="measure")
        advice = st.empty()
    figures = st.empty()
    if asked:
        trials.clear()
        with state.working(f"Forging {order.count:,} trips at each of {len(counts)} settings") as progress:

            def forge(steps: int) -> Trips:
                before = sum(trial.steps for trial in trials) * order.count
                work = sum(counts) * order.count
                return (
                    replace(order, steps=steps)
                    .forge(lambda done, _: progress(before + steps * done, work))
                    .trips
                )

            for trial in study(forge, counts, order.model.summary):
                trials.append(trial)
                with figures.container():
                    _curves(trials)
    elif trials:
        with figures.container():
            _curves(trials)
    if len(trials) < len(counts):
        advice.caption(
            f"Forges {order.count:,} trips of the whole city at {', '.join(map(str, counts))} steps."
        )
        return
    best, longest = recommend(trials), trials[-1]
    with advice.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**Recommended: {best.steps} steps**, "
            f"which take {best.seconds / longest.seconds:.0%} of the time of {longest.steps}.",
            help=f"The fewest steps with a ratio within {TOLERANCE:.0%} of the best.",
        )
        st.button(f"Use {best.steps} steps", on_click=st.session_state.update, kwargs={"steps": best.steps})


def _curves(trials: list[Trial]) -> None:
    steps = [trial.steps for trial in trials]
    curves = {
        "Seconds": ([trial.seconds for trial in trials], None),
        "Realism ratio": ([trial.ratio for trial in trials], 1.0),
        "JS-Traj divergence": (
            [trial.card.scores["js_traj"] for trial in trials],
            (trials[0].card.floor or {}).get("js_traj"),
        ),
    }
    for column, (title, (values, floor)) in zip(st.columns(3), curves.items(), strict=True):
        data: list[dict[str, Any]] = [
            {"x": steps, "y": values, "name": "Forged", "mode": "lines+markers", "line_color": colours.FORGED}
        ]
        if floor is not None:
            line = {"color": colours.REAL, "dash": "dash"}
            data.append(
                {"x": steps, "y": [floor] * len(steps), "name": "Real trips", "mode": "lines", "line": line}
            )
        layout = {
            "xaxis": {"title": "Sampling steps", "type": "log", "tickvals": steps},
            "yaxis": {"title": title, "rangemode": "normal" if title == "Realism ratio" else "tozero"},
            "showlegend": True,
        }
        with column:
            charts.show({"data": data, "layout": layout}, 200, key=f"{title} {len(trials)}")
