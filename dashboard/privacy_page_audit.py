"""The leakage audit in words, and the real trips that forged ones come closest to."""

from dataclasses import replace

import streamlit as st

from trajforge.conditions import Conditions
from trajforge.dashboard import colours, ground, maps, state
from trajforge.scores import wording
from trajforge.scores.leakage import SIGNIFICANCE, Leakage, Pairs, audit, closest_pairs
from trajforge.trips import Trips

PAIRS = 5


def show() -> None:
    city, order = state.city(), state.order()
    sides = state.recall("privacy_sides", (city.model, city.trips), _trained_on)
    if order.shaken is not None:
        st.warning("This method shakes real trips, so each of its trips is somebody's. Do not share them.")
    else:
        _audit(sides)
    if city.trips is None:
        st.info(
            "With real trips loaded, a map here shows the ones that forged trips come closest to. "
            "Get Porto's in the sidebar, start with `--trips`, or train on Your data."
        )
    elif sides is None or order.shaken is not None:
        _closest({"Loaded trips": city.trips})
    else:
        # As many on each side, or the larger side would come closer by numbers alone.
        _closest({"Trained on": sides[0].sample(len(sides[1])), "Held out, never seen": sides[1]})


def _trained_on() -> tuple[Trips, Trips] | None:
    """(training, holdout), if the loaded trips are the ones that the model learned from."""
    city = state.city()
    if city.trips is None:
        return None
    train, holdout = city.model.split(city.trips)
    return (train, holdout) if len(holdout) == city.model.summary.holdout_trips else None


def _audit(sides: tuple[Trips, Trips] | None) -> None:
    order = state.order()
    whole_city = replace(order, count=len(sides[0]) if sides else 0, conditions=Conditions())
    audits: list[Leakage] = state.recall("audits", (whole_city, sides), list)
    verdict = st.container()
    if sides and not audits and st.button(f"Audit {whole_city.count:,} new trips at the sidebar's settings"):
        with state.working("Forging trips to audit") as progress:
            audits.append(audit(whole_city.forge(progress).trips, *sides))
        st.rerun()
    saved = order.model.scorecards.get(order.method)
    leakage = audits[0] if audits else saved.leakage if saved else None
    if leakage is None:
        verdict.warning(wording.NO_AUDIT)
        return
    (verdict.success if leakage.passed else verdict.warning)(wording.audit_sentence(leakage))
    table = wording.audit_table(leakage)
    for column, row in zip(verdict.columns(len(table.rows)), table.rows, strict=True):
        trained, held, value, p_value, result = row.cells
        column.markdown(f"**{row.label}** :{'red' if row.alarming else 'green'}-badge[{result}]  \n{value}")
        column.caption(f"{row.help}  \nTrained on: {trained}. Held out: {held}. p:&nbsp;{p_value}")
    verdict.caption(
        f"{'Measured just now.' if audits else wording.SAVED} Brackets hold 95% intervals, and a test fails "
        f"only beyond chance (p < {SIGNIFICANCE}). Forged trips are not differentially private: for a "
        "guarantee, see Release real trips."
    )


def _closest(sides: dict[str, Trips]) -> None:
    sample, city = state.sample(), state.city()
    found: list[Pairs] = state.recall(
        "pairs",
        (sample, city.trips),
        lambda: [closest_pairs(sample.trips, real, PAIRS) for real in sides.values()],
    )
    compare = (
        "Popular routes are close on both sides. A model that copies is much closer on the left."
        if len(found) > 1
        else "The model was not trained on exactly these trips, so a close pair may only be a popular route."
    )
    st.markdown(
        f"**The closest real and forged pairs**, among the {len(sample.trips):,} forged now. {compare}"
    )
    panels = [_panel(title, pairs) for title, pairs in zip(sides, found, strict=True)]
    shown = Trips.concat([pairs.real for pairs in found])
    maps.draw(panels, key="pairs_map", bounds=ground.bounds_of(shown.lonlat), height=420)


def _panel(title: str, pairs: Pairs) -> maps.Panel:
    apart = [maps.Fact("From its pair", pairs.distance_m, "m", 0)]
    layers = [
        ground.streets(),
        maps.lines(pairs.real, colours.REAL, "Real", opacity=0.9, width_px=4, facts=apart),
        maps.lines(pairs.forged, colours.FORGED, "Forged", opacity=1, width_px=2, facts=apart),
    ]
    return maps.Panel(layers, f"{title}: {pairs.distance_m[0]:,.0f} to {pairs.distance_m[-1]:,.0f} m apart")
