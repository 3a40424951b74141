"""What one server shares between its visitors: its settings, and the cities that it was started with."""

import gc
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

import trajforge
from trajforge.conditions import Conditions
from trajforge.methods import method_named
from trajforge.trips import Trips

if TYPE_CHECKING:
    from trajforge.model import Model
    from trajforge.roads.network import Roads
    from trajforge.scores.summary import Summary

OPENING_TRIPS = 1000
COOKIE = "trajforge_visitor"
QUIET_S = 1.0
"""Pages are warmed only so long after a visitor's script, whose result is then on screen."""

T = TypeVar("T")
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Settings:
    model: str = "porto"
    trips: Path | None = None
    roads: Path | None = None
    public: bool = False
    """Anyone may visit, so no visitor may name a path on the server."""
    allow_training: bool = True
    reading: dict[str, Any] = field(default_factory=dict)
    """Options of `read_trips` for `trips`."""


@dataclass(frozen=True)
class City:
    """A model, and the real trips and roads that are at hand for it."""

    name: str
    model: "Model"
    trips: Trips | None = None
    roads: "Roads | None" = None

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north of where most of the traffic is: what a map opens on."""
        return _busy_bounds(self.model.summary)


@dataclass(frozen=True)
class Order:
    """Everything that decides which trips are forged."""

    model: "Model"
    method: str
    count: int = OPENING_TRIPS
    steps: int | None = None
    eta: float | None = None
    seed: int = 0
    conditions: Conditions = field(default_factory=Conditions)
    shaken: Trips | None = None
    """The real trips, for a method that shakes them."""

    @classmethod
    def opening(cls, model: "Model") -> "Order":
        """What the sidebar asks for before anything in it is moved."""
        method = model.methods[0]
        sampling = model.sampling(method)
        return cls(model, method, steps=sampling.steps, eta=sampling.eta) if sampling else cls(model, method)

    def forge(self, progress: Progress | None = None) -> "Sample":
        # An unread stream sets the method up, which happens once and is no part of the time to forge.
        self.model.stream(1, method=self.method, trips=self.shaken)
        start = time.perf_counter()
        trips = self.model.generate(
            self.count,
            method=self.method,
            steps=self.steps,
            eta=self.eta,
            seed=self.seed,
            trips=self.shaken,
            progress=progress,
            **vars(self.conditions),
        )
        return Sample(self, trips, time.perf_counter() - start)


@dataclass(frozen=True, eq=False)
class Sample:
    order: Order
    trips: Trips
    seconds: float

    @property
    def points_only(self) -> bool:
        return method_named(self.order.method).points_only


class Chore(Generic[T]):
    """Work in a thread of its own, which goes on whatever its visitor does next."""

    def __init__(self) -> None:
        self.future: Future[T] = Future()
        self.progress = (0, 1)

    def start(self, work: Callable[[Progress], T]) -> Self:
        def run() -> None:
            try:
                self.future.set_result(work(self._note))
            except Exception as error:  # noqa: BLE001  (it is raised again for whoever waits)
                self.future.set_exception(error)

        # Unlike an executor's, a daemon thread does not hold up Ctrl-C.
        threading.Thread(target=run, daemon=True).start()
        return self

    def _note(self, done: int, total: int) -> None:
        self.progress = (done, total)


class Host:
    def __init__(self) -> None:
        self.settings = Settings()
        self.loading: Chore[City] = Chore()
        self.begun: dict[tuple[Hashable, ...], Chore[Any]] = {}
        """What pages open with, by the function and its arguments. It comes from the model alone."""
        self.download: Chore[None] | None = None
        self.last_visited = time.monotonic()
        self._pages: Chore[None] | None = None
        self._starting = threading.Lock()

    @property
    def city(self) -> City:
        """The city that the server was started with, once it has loaded."""
        return self.loading.future.result()

    def warm(self) -> None:
        """Open the city, and forge the first page's trips while the browser starts."""

        def load(_: Progress) -> City:
            city = self._load()
            self.begin(Order.forge, Order.opening(city.model))
            return city

        self.loading.start(load)

    def begin(self, work: Callable[..., T], *arguments: Hashable) -> Future[T]:
        """Start `work(*arguments, progress)` for whichever visitors ask `state.awaited` for it."""
        chore = self.begun[work, *arguments] = Chore[T]().start(partial(work, *arguments))
        return chore.future

    def warm_pages(self, modules: Iterable[str]) -> None:
        """Once a first page is out, import the others, and run the `warm(order)` of those that have one."""

        def warm(_: Progress) -> None:
            for name in modules:
                while (wait_s := self.last_visited + QUIET_S - time.monotonic()) > 0:
                    time.sleep(wait_s)
                if hasattr(page := import_module(name), "warm"):
                    page.warm(Order.opening(self.city.model))
            gc.freeze()  # as after loading

        self.last_visited = time.monotonic()
        with self._starting:
            self._pages = self._pages or Chore[None]().start(warm)

    def _load(self) -> City:
        settings = self.settings
        # Collecting garbage would walk all of torch, many times during its import and after every page.
        gc.disable()
        try:
            model = trajforge.load(settings.model)
        finally:
            gc.freeze()
            gc.enable()
        # Real and forged trips are comparable only at one cadence.
        reading: dict[str, Any] = {"cadence_s": model.city.cadence_s} | settings.reading
        trips = trajforge.read_trips(settings.trips, **reading) if settings.trips else None
        roads = trajforge.read_roads(settings.roads) if settings.roads else None
        return City(model.name, model, trips, roads)

    @cached_property
    def porto_trips(self) -> Trips | None:
        """The publisher's trips, once they have been downloaded. They are open data."""
        from trajforge.trips.download import cached_porto

        return cached_porto()

    def download_porto(self) -> None:
        """Start the download, unless it is under way."""
        from trajforge.trips.download import download_porto

        def download(progress: Progress) -> None:
            self.porto_trips = download_porto(progress)

        with self._starting:
            if self.download is None or self.download.future.done():
                self.download = Chore[None]().start(download)


@lru_cache(maxsize=4)
def _busy_bounds(summary: "Summary") -> tuple[float, float, float, float]:
    density = summary.density
    if not len(density.trips):
        return summary.frame.bounds
    # The core and a margin: wider quantiles would follow one motorway, and push the centre to an edge.
    low, high = np.quantile(density.cells, [0.12, 0.88], axis=0, weights=density.trips, method="inverted_cdf")
    margin = 0.3 * (high - low) + 20
    corners_m = np.array([low - margin, high + margin]) * density.cell_m
    west, south, east, north = density.projection.to_lonlat(corners_m).ravel().tolist()
    return west, south, east, north


@cache
def shipped_city(name: str) -> City:
    return City(name, trajforge.load(name))


HOST = Host()
