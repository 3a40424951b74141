"""What one server shares between its visitors: its settings, and the cities that it was started with."""

import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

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

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Settings:
    model: str = "porto"
    trips: Path | None = None
    roads: Path | None = None
    public: bool = False
    """Anyone may visit, so no visitor may name a path on the server."""
    allow_training: bool = True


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

    def forge(self, progress: Progress | None = None) -> "Sample":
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


class Host:
    def __init__(self) -> None:
        self.settings = Settings()
        self.city: Future[City] = Future()
        self.opening: Future[Sample] = Future()
        """The trips that the first page opens with, forged while the browser starts."""
        self._download = threading.Lock()

    def warm(self) -> None:
        """Open the city and forge its first trips. A failure goes to whoever waits for either."""
        try:
            model, trips, roads = (
                trajforge.load(self.settings.model),
                self.settings.trips,
                self.settings.roads,
            )
            city = City(
                model.name,
                model,
                trajforge.read_trips(trips) if trips else None,
                trajforge.read_roads(roads) if roads else None,
            )
            self.city.set_result(city)
            method = city.model.methods[0]
            sampling = city.model.sampling(method)
            steps, eta = (sampling.steps, sampling.eta) if sampling else (None, None)
            self.opening.set_result(Order(city.model, method, steps=steps, eta=eta).forge())
        except Exception as error:  # noqa: BLE001
            for waiting in (self.city, self.opening):
                if not waiting.done():
                    waiting.set_exception(error)
        # Streamlit collects garbage after every run; without this it would walk all of torch each time.
        gc.freeze()

    @cached_property
    def porto_trips(self) -> Trips | None:
        """The publisher's trips, once they have been downloaded. They are open data."""
        from trajforge.trips.download import cached_porto

        return cached_porto()

    def download_porto(self, progress: Progress) -> None:
        from trajforge.trips.download import download_porto

        with self._download:
            if self.porto_trips is None:
                self.porto_trips = download_porto(progress)


@lru_cache(maxsize=4)
def _busy_bounds(summary: "Summary") -> tuple[float, float, float, float]:
    density = summary.density
    if not len(density.trips):
        return summary.frame.bounds
    cells = np.quantile(density.cells, [0.02, 0.98], axis=0, weights=density.trips, method="inverted_cdf")
    west, south, east, north = (
        density.projection.to_lonlat((cells + [[-20], [20]]) * density.cell_m).ravel().tolist()
    )
    return west, south, east, north


@cache
def shipped_city(name: str) -> City:
    return City(name, trajforge.load(name))


HOST = Host()
