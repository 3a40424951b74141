"""Methods: Table 1 and Figure 5 of the Diff-Traj paper, for this city."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from pydeck import Layer

from trajforge import methods
from trajforge.dashboard import colours, ground, maps, state
from trajforge.dashboard.host import HOST, City, Order, Progress
from trajforge.saved import SAMPLE_TRIPS
from trajforge.scores.density import Density
from trajforge.scores.evaluation import evaluate
from trajforge.scores.names import NAMES
from trajforge.scores.scorecard import VERDICT_TRIPS, Scorecard, verdict_size
from trajforge.scores.summary import Summary
from trajforge.scores.wording import SAVED
from trajforge.trips import Trips

COLUMNS = {"js_traj": "JS-Traj", "js_origin": "JS-O", "js_destination": "JS-D", "js_distance": "JS-Dis"}
FLOOR = "real trips (floor)"
ROW_PX = 28
MAP_PIXELS = 1024


@dataclass(frozen=True)
class Entry:
    card: Scorecard
    trips_per_s: float
    measured: str


def show() -> None:
    city = state.city()
    entries = state.recall("table_1", (city.model, city.trips, city.roads), partial(_saved, city))
    text, button = st.columns([4, 1], vertical_alignment="center")
    text.markdown("Each method against held-out real trips. The nearer to the floor, the better.")
    again = button.button(
        "Recompute",
        width="stretch",
        help="Forges and scores every method on this machine, with the sidebar's seed and any roads loaded.",
    )
    table = st.empty()
    table.dataframe(**_table(city, entries))
    _maps(city)
    _absent(city)
    for method in available(city):
        if again or method not in entries:
            entries[method] = _measured(city, method)
            table.dataframe(**_table(city, entries))


def warm(order: Order) -> None:
    if HOST.city.trips is not None:
        return  # the maps are then lines, which are quick to draw
    samples = [
        record.sample
        for method, record in order.model.records.items()
        if not methods.method_named(method).points_only and record.sample
    ]
    for trips in [None, *samples]:
        HOST.begin(_draw_density, order.model.summary, trips).result()


def _saved(city: City) -> dict[str, Entry]:
    return {
        method: Entry(record.scorecard, record.trips_per_s, "at training")
        for method, record in city.model.records.items()
    }


def plain_order(city: City, method: str, count: int) -> Order:
    """The method at its own defaults, over the whole city."""
    shaken = None if method in city.model.methods else city.trips
    return Order(city.model, method, count, seed=state.order().seed, shaken=shaken)


def available(city: City) -> list[str]:
    """The trained methods and, where real trips are loaded, those that shake them."""
    return [*city.model.methods, *(("rp", "gp") if city.trips else ())]


def _measured(city: City, method: str) -> Entry:
    order = plain_order(city, method, verdict_size(city.model.summary.training_trips))
    with state.working(f"Forging and scoring {order.count:,} trips of {method}") as progress:
        sample = order.forge(progress)
        card = evaluate(sample.trips, model=city.model, roads=city.roads, points_only=sample.points_only)
        if city.roads and city.trips:
            card = replace(card, real_road_scores=_real_on_roads(city))
    return Entry(card, order.count / sample.seconds, f"here, seed {order.seed}")


def _real_on_roads(city: City) -> dict[str, float] | None:
    from trajforge.scores.roads import road_scores

    if city.trips is None or city.roads is None:
        return None
    job = partial(road_scores, city.trips.sample(VERDICT_TRIPS), city.roads)
    return state.recall("real_on_roads", (city.trips, city.roads), job)


def _table(city: City, entries: dict[str, Entry]) -> dict[str, Any]:
    cards = [*(entry.card for entry in entries.values()), *city.model.scorecards.values()]
    whole = next((card for card in cards if card.realism_ratio), cards[0])
    on_roads = next((card.real_road_scores for card in cards if card.real_road_scores), {})
    rows: dict[str, dict[str, Any]] = {
        FLOOR: {**((whole.judged or whole).floor or {}), **on_roads, "realism_ratio": 1, "worst_ratio": 1}
    }
    for method, entry in entries.items():
        card, record = entry.card.judged or entry.card, city.model.records.get(method)
        rows[method] = {**entry.card.scores, **card.scores} | {
            "realism_ratio": card.realism_ratio,
            "worst_ratio": card.worst_ratio,
            "audit": _audit(city, method),
            "trips_per_s": entry.trips_per_s,
            "minutes": record.minutes if record else None,
            "measured": entry.measured,
        }
    number = st.column_config.NumberColumn
    columns = {
        "match_rate": number("MMR", format="%.1f%%", help=NAMES["match_rate"].help),
        **{key: number(label, format="%.4f", help=NAMES[key].help) for key, label in COLUMNS.items()},
        **{
            key: number(NAMES[key].label, format="%.2f", help=NAMES[key].help)
            for key in ("realism_ratio", "worst_ratio")
        },
        "audit": st.column_config.TextColumn("Leak audit", help=f"{SAVED} See the Privacy page."),
        "trips_per_s": number("Trips/s", format="%,.0f"),
        "minutes": number("Minutes", format="%.1f", help="Of training, with scoring."),
        "measured": "Measured",
    }
    frame = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=list(columns))
    frame["match_rate"] *= 100
    return {
        "data": frame.dropna(axis=1, how="all"),
        "column_config": columns,
        "placeholder": "–",
        "row_height": ROW_PX,
    }


def _audit(city: City, method: str) -> str | None:
    if method not in city.model.methods:
        return "real trips"
    leakage = city.model.scorecards[method].leakage
    if leakage is None:
        return None
    return "passed" if leakage.passed else "FAILED"


def _maps(city: City) -> None:
    if city.trips is None:
        real = _density(city, "real", None)
    else:
        real = maps.lines(city.trips.sample(SAMPLE_TRIPS, state.order().seed), colours.REAL)
    panels = [maps.Panel([real], "Real"), *(_panel(city, method) for method in available(city))]
    columns = len(panels) if len(panels) <= 4 else -(-len(panels) // 2)
    maps.draw(panels, key="methods_map", columns=columns, spare_px=165 + ROW_PX * len(panels))
    drawn = "as densities, like the model's summary of the real ones" if city.trips is None else "as lines"
    st.caption(f"{SAMPLE_TRIPS} trips of each method, {drawn}. The maps pan and zoom together.")


def _panel(city: City, method: str) -> maps.Panel:
    """The sample that was saved with the method, until the visitor moves the seed."""
    order, record = plain_order(city, method, SAMPLE_TRIPS), city.model.records.get(method)
    saved = record.sample if record and order.seed == 0 else None
    trips = saved or state.sample(order, f"small_{method}").trips
    if methods.method_named(method).points_only:
        layer = maps.dots(trips.lonlat, colours.FORGED, size_px=1.5, opacity=0.3)
    elif city.trips is None:
        layer = _density(city, method, trips)
    else:
        layer = maps.lines(trips, colours.FORGED)
    return maps.Panel([layer], method)


def _density(city: City, name: str, trips: Trips | None) -> Layer:
    key = city.model.summary, trips
    return state.recall(
        f"density_{name}", key, lambda: state.awaited("Drawing the maps", _draw_density, *key)
    )


def _draw_density(summary: Summary, trips: Trips | None, _: Progress) -> Layer:
    """Of forged trips, or with none of the real ones."""
    real = summary.density
    if trips is None:
        return ground.drawn(summary, real, colours.REAL, pixels=MAP_PIXELS)
    counted = Density.of(trips, real.projection, real.cell_m)
    return ground.drawn(summary, counted, colours.FORGED, pixels=MAP_PIXELS)


def _absent(city: City) -> None:
    absent = [method for method in methods.NAMES if method not in available(city)]
    lines = [
        f"- **{method}** is not trained for this city: `trajforge train TRIPS --out CITY --method {method}`"
        for method in absent
        if methods.method_named(method).learned
    ]
    if city.trips is None:
        lines.append(
            "- **rp** and **gp** shake real trips, so they need some: `trajforge dashboard --trips FILE`"
        )
    st.caption("\n".join(lines))
