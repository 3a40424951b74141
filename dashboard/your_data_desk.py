"""What each visitor has read and is training. It is kept by the server, so that a reload loses nothing."""

import threading
import time
from dataclasses import dataclass, field
from functools import cached_property

from trajforge.dashboard import state
from trajforge.dashboard.training_run import Run
from trajforge.errors import RequestError
from trajforge.trips import Trips
from trajforge.trips.overview import Overview, overview

KEPT_DESKS = 16
SHOWN_TRIPS = 1000


@dataclass(eq=False)
class Desk:
    name: str
    trips: Trips
    run: Run | None = None
    adopted: bool = False
    """Whether the run's model has been made the visitor's city."""
    seen: float = field(default_factory=time.monotonic)

    @cached_property
    def overview(self) -> Overview:
        return overview(self.trips)

    @cached_property
    def shown(self) -> Trips:
        return self.trips.sample(SHOWN_TRIPS)

    @property
    def training(self) -> bool:
        return self.run is not None and self.run.running

    def discard_run(self) -> None:
        run, self.run, self.adopted = self.run, None, False
        if run:
            run.discard()


_DESKS: dict[str, Desk] = {}
_LOCK = threading.Lock()


def mine() -> Desk | None:
    if desk := _DESKS.get(state.visitor_id()):
        desk.seen = time.monotonic()
    return desk


def put(name: str, trips: Trips) -> None:
    """Give this visitor newly read trips. If there are too many desks, the least used makes room."""
    with _LOCK:
        idle = [visitor for visitor, desk in _DESKS.items() if not desk.training]
        # A desk with a trained model on it goes last.
        idle.sort(key=lambda visitor: (_DESKS[visitor].run is not None, _DESKS[visitor].seen))
        if state.visitor_id() in _DESKS:
            _DESKS.pop(state.visitor_id()).discard_run()
        elif len(_DESKS) >= KEPT_DESKS:
            _DESKS.pop(idle[0]).discard_run()
        _DESKS[state.visitor_id()] = Desk(name, trips)


def clear() -> None:
    with _LOCK:
        if desk := _DESKS.pop(state.visitor_id(), None):
            desk.discard_run()


def start_training(desk: Desk, minutes: float) -> None:
    """One run at a time: two would share the processor, and each would learn half as much in its minutes."""
    with _LOCK:
        if not state.settings().allow_training:
            raise RequestError("Training is off on this server.")
        if any(each.training for each in _DESKS.values()):
            raise RequestError("This server is already training a model. Try again when that has finished.")
        desk.discard_run()
        desk.run = Run(desk.trips, minutes)
