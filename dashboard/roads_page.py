"""Roads: trips against the routes that they are matched to, as in Figure 9 of the Diff-Traj paper."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import streamlit as st

from trajforge.dashboard import colours, ground, maps, state
from trajforge.dashboard.guard import guarded
from trajforge.dashboard.host import City, Order
from trajforge.dashboard.methods_page import available, plain_order
from trajforge.methods import method_named
from trajforge.roads.fetch import cached_roads, fetch_roads
from trajforge.roads.matching import Matches, Outcome, match
from trajforge.roads.network import Roads, read_roads
from trajforge.scores.names import NAMES
from trajforge.scores.roads import road_scores
from trajforge.trips import Trips
from trajforge.trips.arrays import Ints

MOST_TRIPS = 2000
REAL = "real"
FAILURES = (Outcome.OFF_ROAD, Outcome.NO_ROUTE, Outcome.DETOUR)
UPLOADS = ["geojson", "json", "gpkg", "zip", "fgb", "parquet", "graphml", "osm", "pbf", "csv"]


@dataclass(frozen=True)
class Side:
    """The real trips, or one method's, on the roads."""

    name: str
    trips: Trips
    matches: Matches
    shares: dict[str, float]

    @property
    def failed(self) -> Ints:
        return np.flatnonzero(np.isin(self.matches.outcomes, FAILURES))


def show() -> None:
    city = state.city()
    roads = city.roads or state.recall(
        "cached_roads", city.model, lambda: cached_roads(city.model.summary.frame.bounds)
    )
    if roads is None:
        st.markdown("Could these trips be driven? Map matching tells, once it has the city's roads.")
        _offer(city)
        return
    if city.roads is None:
        state.set_roads(roads)
    text, picker, other = st.columns([3, 3, 1.2], vertical_alignment="center")
    text.markdown("Each trip beside the route that map matching finds for it. A dot marks where one fails.")
    order = state.order()
    options = [method for method in available(city) if not method_named(method).points_only]
    default = [order.method] if order.method in options else options[:1]
    names = picker.multiselect("Methods", options, default, max_selections=3, label_visibility="collapsed")
    with other.popover("Other roads", width="stretch"):
        _offer(city)
    sides = [_side(name, city, order, roads) for name in ([REAL] if city.trips else []) + names]
    if not sides:
        st.info("Choose a method to match its trips.")
        return
    credit = " · ".join(filter(None, [city.model.city.credit, roads.credit]))
    _rates(sides)
    maps.draw([_panel(side, roads) for side in sides], key="roads_map", spare_px=290, credit=credit)
    _breakdown(sides)
    _failures(sides, roads, credit)


def _offer(city: City) -> None:
    about = (
        "The server is told the city's extent, to a hundredth of a degree. The roads are kept for next time."
    )
    with guarded():
        if st.button(
            "Fetch roads from OpenStreetMap", type="primary", icon=":material/download:", help=about
        ):
            with state.working("Fetching roads"):
                state.set_roads(fetch_roads(city.model.summary.frame.bounds))
            st.rerun()
    # Some geographic formats can point at other files, which on a public server would be the server's.
    if state.settings().public:
        return
    uploads = st.session_state.setdefault("road_uploads", 0)
    upload = st.file_uploader("Or upload a file of streets", UPLOADS, key=f"road_upload_{uploads}")
    if upload:
        with guarded(), TemporaryDirectory() as folder:
            path = Path(folder) / f"roads{Path(upload.name).suffix}"
            path.write_bytes(upload.getvalue())
            state.set_roads(read_roads(path))
            st.session_state["road_uploads"] += 1
            st.rerun()


def _side(name: str, city: City, order: Order, roads: Roads) -> Side:
    count = min(order.count, MOST_TRIPS)
    if city.trips and name == REAL:
        real, zone = city.trips, city.model.city.timezone
        key = (real, order.conditions, count, order.seed)
        trips = state.recall(
            "roads_real", key, lambda: real[order.conditions.met_by(real, zone)].sample(count, order.seed)
        )
    elif name == order.method and count == order.count:
        trips = state.sample().trips
    else:
        wanted = order if name == order.method else plain_order(city, name, count)
        trips = state.sample(replace(wanted, count=count, conditions=order.conditions), f"roads_{name}").trips

    def measure() -> Side:
        with state.working(f"Matching {len(trips):,} {name} trips"):
            shares = road_scores(trips, roads, match=False)
            matches = match(trips, roads)
        return Side(name, trips, matches, shares | {"match_rate": matches.rate})

    return state.recall(f"matched_{name}", (trips, roads), measure)


def _rates(sides: list[Side]) -> None:
    with st.container(horizontal=True):
        for side in sides:
            st.metric(f"Match rate, {side.name}", f"{side.matches.rate:.1%}", help=NAMES["match_rate"].help)
        if sides[0].name != REAL:
            st.caption("Real trips do not all match either. Load some to see their rate beside this one.")


def _panel(side: Side, roads: Roads) -> maps.Panel:
    colour, label = (colours.REAL, "Real") if side.name == REAL else (colours.FORGED, "Forged")
    layers = [
        maps.segments(roads.streets, colours.GREY, "Roads", opacity=0.3),
        maps.lines(side.trips, colour, label),
    ]
    if side.matches.routes:
        layers.append(maps.lines(side.matches.routes, colours.GREEN, "Matched route"))
    if len(side.failed):
        trip = maps.Fact("Trip", side.failed + 1, digits=0)
        layers.append(
            maps.dots(
                side.matches.trouble[side.failed], colours.PURPLE, "Fails here", opacity=1, facts=[trip]
            )
        )
    return maps.Panel(layers, side.name)


def _one(side: Side, trip: int, roads: Roads) -> maps.Panel:
    colour, alone = colours.REAL if side.name == REAL else colours.FORGED, side.trips[trip : trip + 1]
    layers = [
        maps.segments(roads.streets, colours.GREY, "Roads", opacity=0.7),
        maps.lines(alone, colour, width_px=2),
        maps.dots(alone.lonlat, colour),
        maps.dots(side.matches.trouble[[trip]], colours.PURPLE, "Fails here", size_px=14, opacity=1),
    ]
    return maps.Panel(
        layers, f"{side.name}, trip {trip + 1}: {Outcome(side.matches.outcomes[trip]).words.lower()}"
    )


def _breakdown(sides: list[Side]) -> None:
    rows = {
        side.name: {
            NAMES[key].label: f"{side.shares[key]:.1%}" for key in ("on_road_points", "on_road_trips")
        }
        | {outcome.words: f"{(side.matches.outcomes == outcome).sum():,}" for outcome in Outcome}
        for side in sides
    }
    st.table(pd.DataFrame.from_dict(rows, orient="index"))
    st.caption("Shares and match rates are of the trips within the roads' extent. No trip here was snapped.")


def _failures(sides: list[Side], roads: Roads, credit: str) -> None:
    """A table of the trips that failed, beside a map of the one that is ticked, or else the first."""
    failed = [(side, int(trip)) for side in sides for trip in side.failed]
    if not failed:
        return
    st.markdown("**The trips that failed.** Tick one to see where.")
    rows = [
        (
            side.name,
            trip + 1,
            Outcome(side.matches.outcomes[trip]).words,
            *side.matches.trouble[trip].round(5),
        )
        for side, trip in failed
    ]
    table = pd.DataFrame(rows, columns=["Of", "Trip", "Why", "Longitude", "Latitude"])
    left, right = st.columns(2)
    ticked = left.dataframe(
        table, hide_index=True, height=380, on_select="rerun", selection_mode="single-row"
    )
    side, trip = failed[next(iter(ticked["selection"]["rows"]), 0)]
    with right:
        bounds = ground.bounds_of(side.matches.trouble[[trip]], 500)
        maps.draw([_one(side, trip, roads)], key="failure_map", bounds=bounds, height=350, credit=credit)
