"""One visitor's city, settings and sample. They carry from page to page, and nobody else sees them."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast
from uuid import uuid4

import streamlit as st

from trajforge.dashboard.host import COOKIE, HOST, City, Order, Progress, Sample, Settings, shipped_city
from trajforge.trips import Trips

if TYPE_CHECKING:
    from trajforge.model import Model
    from trajforge.roads.network import Roads

T = TypeVar("T")

REPORT_EVERY_S = 0.4
KEPT_VISITORS = 16
"""So many of the latest visitors with belongings find them again after a reload."""


@dataclass
class _Belongings:
    """What a visitor trained, uploaded or fetched. It outlives a reload of the page."""

    cities: dict[str, City] = field(default_factory=dict)
    own: str | None = None
    """The name of the city that they trained."""


_remembered: dict[str, _Belongings] = {}
_remembering = threading.Lock()


def settings() -> Settings:
    return HOST.settings


def visitor_id() -> str:
    """A secret that stays with one browser through reloads. It is in a cookie, never in the address."""
    if "visitor" not in st.session_state:
        st.session_state["visitor"] = st.context.cookies.get(COOKIE) or uuid4().hex
    return str(st.session_state["visitor"])


def cities() -> dict[str, Callable[[], City]]:
    """The cities that this visitor can choose, by name, the default first. No name is ever a path."""
    from trajforge.model import shipped

    first = HOST.city
    found: dict[str, Callable[[], City]] = {first.name: lambda: first}
    for name in shipped():
        found.setdefault(name, partial(shipped_city, name))
    return found | {name: partial(_belongings().cities.__getitem__, name) for name in _belongings().cities}


def city() -> City:
    """The chosen city, with the real trips and the roads that this visitor has for it, if any."""
    known = cities()
    chosen = known.get(st.session_state.get("city", ""), next(iter(known.values())))()
    if chosen.trips is None and chosen.name == "porto":
        return replace(chosen, trips=HOST.porto_trips)
    return chosen


def adopt(model: "Model", trips: Trips | None = None, name: str = "your city") -> None:
    """Make a newly trained model this visitor's city, in place of their last. Rerun to show it."""
    mine = _belongings()
    mine.cities.pop(mine.own or "", None)
    mine.own = f"{name} (yours)" if name in cities() else name
    _keep(City(mine.own, model, trips))
    st.session_state["next_city"] = mine.own


def set_roads(roads: "Roads") -> None:
    """Give this visitor's city its roads."""
    _keep(replace(city(), roads=roads))


def order() -> Order:
    """The method, count, steps, seed and conditions in the sidebar."""
    return cast(Order, st.session_state["order"])


def sample(wanted: Order | None = None, name: str = "sample") -> Sample:
    """The current forged trips; or those of another order, kept under another name."""
    wanted = wanted or order()
    return recall(name, wanted, lambda: awaited(f"Forging {wanted.count:,} trips", Order.forge, wanted))


def awaited(text: str, work: Callable[..., T], *arguments: Hashable) -> T:
    """`work(*arguments, progress)` under a progress bar, unless the server has begun just that already."""
    with working(text) as progress:
        if (chore := HOST.begun.get((work, *arguments))) is None:
            return work(*arguments, progress)
        while not wait([chore.future], timeout=0.5).done:
            progress(*chore.progress)
        return cast(T, chore.future.result())


def recall(name: str, key: Hashable, compute: Callable[[], T]) -> T:
    """This visitor's last result under `name`, computed again only when `key` changes.

    Models, trips and samples may be part of a key: they compare by identity.
    """
    kept: dict[str, tuple[Hashable, Any]] = st.session_state.setdefault("kept", {})
    if name not in kept or kept[name][0] != key:
        kept[name] = (key, compute())
    return cast(T, kept[name][1])


@contextmanager
def working(text: str) -> Iterator[Progress]:
    """A progress bar that floats over the page. Moving a control stops the work at its next report."""
    # It has a place of its own, so that it displaces nothing and the map stays where it is.
    slot = st.session_state["progress_slot"]
    slot.progress(0.0, text)
    shown = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > REPORT_EVERY_S:
            shown = time.monotonic()
            slot.progress(min(1.0, done / max(total, 1)), text)

    try:
        yield report
    finally:
        slot.empty()


def _belongings() -> _Belongings:
    if "belongings" not in st.session_state:
        st.session_state["belongings"] = _remembered.get(visitor_id()) or _Belongings()
    return cast(_Belongings, st.session_state["belongings"])


def _keep(changed: City) -> None:
    mine, visitor = _belongings(), visitor_id()
    mine.cities[changed.name] = changed
    with _remembering:
        _remembered.pop(visitor, None)
        _remembered[visitor] = mine
        if len(_remembered) > KEPT_VISITORS:
            del _remembered[next(iter(_remembered))]
