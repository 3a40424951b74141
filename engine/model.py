"""A saved city: load it, forge trips from it, save it."""

import datetime
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import TypedDict, Unpack

import torch

from trajforge import checkpoints, saved
from trajforge.conditions import Area, Conditions
from trajforge.devices import choose_device, device_name
from trajforge.errors import ModelError, RequestError
from trajforge.forging import Film, Forge, noising_film
from trajforge.methods import DEFAULT, NAMES, method_named
from trajforge.methods.protocol import City, Method, Sampling
from trajforge.saved import Record
from trajforge.scores.scorecard import Scorecard
from trajforge.scores.summary import Summary
from trajforge.trips import Trips

SHIPPED = Path(checkpoints.__file__).parent
MOST_IN_MEMORY = 5_000_000
MOST_FILMED = 20_000


class Order(TypedDict, total=False):
    """The keywords of `generate`, `stream` and `denoising`. None means the default."""

    method: str | None
    steps: int | None
    eta: float | None
    seed: int
    date: str | datetime.date | None
    origin: str | Area | tuple[float, float, float] | None
    """Longitude, latitude and a radius in metres."""
    destination: str | Area | tuple[float, float, float] | None
    depart: str | tuple[float, float] | None
    """Like "07:00-09:00", on the city's clocks."""
    distance_km: str | tuple[float, float] | None
    trips: Trips | None
    """The real trips that `rp` and `gp` shake."""


class Model:
    """A city's trained methods and the summary of its real trips. Threads may share one."""

    def __init__(
        self, name: str, city: City, summary: Summary, records: Mapping[str, Record], device: torch.device
    ) -> None:
        self.name, self.city, self.summary, self.device = name, city, summary, device
        self.records = {method: records[method] for method in NAMES if method in records}
        self._restored: dict[str, Method] = {}
        self._restoring = Lock()

    def __repr__(self) -> str:
        return f"<trajforge model {self.name!r}: {', '.join(self.methods)}, on {self.device_name}>"

    @property
    def methods(self) -> list[str]:
        """The trained ones, the default first."""
        return list(self.records)

    @property
    def scorecards(self) -> dict[str, Scorecard]:
        """From the end of each method's training."""
        return {method: record.scorecard for method, record in self.records.items()}

    @property
    def device_name(self) -> str:
        return device_name(self.device)

    def sampling(self, method: str = DEFAULT) -> Sampling | None:
        return method_named(method).sampling

    def split(self, trips: Trips) -> tuple[Trips, Trips]:
        """(training, holdout) of the file that this model was trained on."""
        return self.city.split(trips)

    def generate(
        self, n: int, *, progress: Callable[[int, int], None] | None = None, **order: Unpack[Order]
    ) -> Trips:
        """Exactly `n` trips, each meeting every condition. The same order gives the same trips."""
        _check_count(n, MOST_IN_MEMORY, " For more, use `stream` or the command line.")
        batches, done = [], 0
        for batch in self.stream(n, **order):
            batches.append(batch)
            done += len(batch)
            if progress:
                progress(done, n)
        return Trips.concat(batches)

    def stream(self, n: int, *, shard: tuple[int, int] = (0, 1), **order: Unpack[Order]) -> Iterator[Trips]:
        """The trips of `generate` in batches, in level memory. `shard=(k, m)` gives the k-th of m parts."""
        _check_count(n, 10**10)
        return self._forge(order).stream(n, shard)

    def denoising(self, n: int, **order: Unpack[Order]) -> Film:
        """The sampler's real states for the first `n` trips, from noise to the result."""
        _check_count(n, MOST_FILMED)
        return self._forge(order).film(n)

    def noising(self, trips: Trips, /, **order: Unpack[Order]) -> Film:
        """These trips dissolving through the sampler's noise levels."""
        forge = self._forge(order)
        return noising_film(
            trips, self.city, forge.method.noise_levels_m(forge.request.steps), forge.request.seed
        )

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """The folder appears whole or not at all. A model already there is replaced only if asked."""
        saved.write(Path(folder).expanduser(), self.city, self.summary, self.records, overwrite)

    def _forge(self, order: Order) -> Forge:
        if unknown := set(order) - set(Order.__annotations__):
            raise TypeError(
                f"Unexpected keyword {unknown.pop()!r}. Choose from {', '.join(Order.__annotations__)}."
            )
        kind = method_named(order.get("method") or self.methods[0])
        conditions = Conditions.parse(
            order.get("origin"), order.get("destination"), order.get("depart"), order.get("distance_km")
        )
        request = kind.request(
            order.get("steps"), order.get("eta"), order.get("seed", 0), conditions, order.get("trips")
        )
        date = _day(order.get("date") or self.city.date)
        return Forge(self._method(kind), self.city, self.device, request, date)

    def _method(self, kind: type[Method]) -> Method:
        if not kind.learned:
            return kind.restore(self.city, {}, {}, self.device)
        if kind.name not in self.records:
            raise RequestError(
                f"{self.name} has no trained {kind.name}, only {', '.join(self.methods)}. Add it with "
                f"`trajforge train TRIPS --out DIR --method {kind.name}`."
            )
        with self._restoring:
            if kind.name not in self._restored:
                record = self.records[kind.name]
                try:
                    self._restored[kind.name] = kind.restore(
                        self.city, record.settings, record.tensors, self.device
                    )
                except (KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
                    raise ModelError(f"The {kind.name} of {self.name} cannot be restored: {error}") from error
            return self._restored[kind.name]


def shipped() -> list[str]:
    """The names of the cities that come with trajforge."""
    return sorted(manifest.parent.name for manifest in SHIPPED.glob(f"*/{saved.MANIFEST}"))


def load(city: str | PathLike[str] = "porto", device: str | None = None) -> Model:
    """A shipped city by its name, or the folder of a saved one. `./porto` is a folder, `porto` the name."""
    folder = SHIPPED / city if city in shipped() else Path(city).expanduser()
    if not (folder / saved.MANIFEST).is_file():
        raise ModelError(
            f"There is no model at {city}. Name a folder that `trajforge train` wrote, or a shipped city: "
            f"{', '.join(shipped())}."
        )
    return Model(folder.resolve().name, *saved.read(folder), choose_device(device))


def _check_count(n: int, most: int, advice: str = "") -> None:
    if not isinstance(n, Integral) or not 1 <= n <= most:
        raise RequestError(f"The number of trips is a whole number from 1 to {most:,}; got {n}.{advice}")


def _day(date: str | datetime.date) -> str:
    try:
        day = datetime.date.fromisoformat(date) if isinstance(date, str) else date
    except ValueError:
        raise RequestError(f"Write the date like 2013-07-01; got {date!r}.") from None
    if not 1980 <= day.year < 2100:
        raise RequestError(f"The date must lie between 1980 and 2099; got {date}.")
    return f"{day:%Y-%m-%d}"
