"""What every method is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from trajforge.conditions import Conditions
from trajforge.errors import RequestError
from trajforge.training import Stage
from trajforge.trips import Projection, Trips
from trajforge.trips.arrays import Bools, Floats, Ints, some_of
from trajforge.trips.holdout import held_out

MOST_HELD_OUT = 100_000


@dataclass(frozen=True)
class City:
    """What all the methods of a saved city share."""

    projection: Projection
    timezone: str
    date: str
    """The day on which forged trips fall unless another is asked for, as YYYY-MM-DD."""
    cadence_s: float
    salt: int
    """Of the hash that sets the holdout aside."""
    credit: str
    trained_on: int
    """How many trips: all outside the holdout, or a sample of a very large set."""

    def split(self, trips: Trips) -> tuple[Trips, Trips]:
        """The trips that were trained on, and the holdout."""
        held = held_out(trips, self.salt)
        return self._at_most(trips, ~held, self.trained_on), self._at_most(trips, held, MOST_HELD_OUT)

    def _at_most(self, trips: Trips, among: Bools, n: int) -> Trips:
        which = np.flatnonzero(among)
        return trips[which[some_of(len(which), n, self.salt)]]


@dataclass(frozen=True)
class Sampling:
    """A method's defaults and ranges for the number of steps and for η, which starts at 0."""

    steps: int
    least_steps: int
    most_steps: int
    eta: float
    most_eta: float


@dataclass(frozen=True)
class Lesson:
    """What a method learns from. The holdout is not in it."""

    city: City
    trips: Trips
    device: torch.device
    seconds: float
    """The whole time budget, for a method that sizes its work by it."""
    seed: int = 0
    wariness: int = 0
    """How often the audit has failed."""


@dataclass(frozen=True)
class Request:
    seed: int = 0
    steps: int = 0
    eta: float = 0.0
    conditions: Conditions = field(default_factory=Conditions)
    """A method may use them to waste less work. The model drops every trip that misses them anyway."""
    real: Trips | None = None

    def rng(self, block: int) -> np.random.Generator:
        """All of a block's randomness, so that a trip depends on the seed and its number alone."""
        return np.random.default_rng([self.seed, block])


@dataclass(frozen=True)
class Draft:
    """Forged trips before they are placed on the globe and the calendar. Fixes are evenly timed."""

    xy_m: Floats
    """(fixes, 2) in the city's projection."""
    counts: Ints
    hour: Floats
    """Of departure, on the city's clocks."""
    duration_s: Floats


Observer = Callable[[float, Floats, Floats], None]
"""Told the noise level in metres, the state and the guess, each shaped like `Draft.xy_m`, at every step."""


class Method(ABC):
    """A way to forge trips. `forge` is called from several threads at once, with gradients off."""

    name: ClassVar[str]
    sampling: ClassVar[Sampling | None] = None
    block: ClassVar[int] = 128
    """Trips forged from one random stream."""
    learned: ClassVar[bool] = True
    """False for a method that shakes `Request.real`; it is restored from no settings and no tensors."""
    points_only: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def prepare(cls, lesson: Lesson) -> tuple[Self, list[Stage]]:
        """The untrained method, and the stages that train it. The same lesson gives the same method."""

    def warier(self, lesson: Lesson) -> bool:
        """After a failed audit, give up some detail. False if the method has none to give."""
        return False

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Settings for JSON, and tensors. Neither may hold a real trip."""

    @classmethod
    @abstractmethod
    def restore(
        cls, city: City, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device
    ) -> Self:
        """The method again, from its `state`."""

    @abstractmethod
    def forge(self, request: Request, blocks: range, observer: Observer | None = None) -> Draft:
        """`block` trips for each of these blocks, in one batch: one block on a CPU, many on a GPU."""

    @classmethod
    def request(
        cls,
        steps: int | None = None,
        eta: float | None = None,
        seed: int = 0,
        conditions: Conditions | None = None,
        real: Trips | None = None,
    ) -> Request:
        """A request within this method's ranges, with its defaults filled in."""
        if not isinstance(seed, Integral) or seed < 0:
            raise RequestError(f"A seed is a whole number from 0; got {seed}.")
        if (sampling := cls.sampling) is None:
            if steps is not None or eta is not None:
                raise RequestError(f"{cls.name} draws a trip in one pass, so it takes no steps and no eta.")
            return Request(seed, conditions=conditions or Conditions(), real=real)
        steps, eta = sampling.steps if steps is None else steps, sampling.eta if eta is None else eta
        if not isinstance(steps, Integral) or not sampling.least_steps <= steps <= sampling.most_steps:
            raise RequestError(
                f"{cls.name} takes {sampling.least_steps} to {sampling.most_steps} steps; got {steps}."
            )
        if not 0 <= eta <= sampling.most_eta:
            raise RequestError(f"{cls.name} takes an eta from 0 to {sampling.most_eta:g}; got {eta:g}.")
        return Request(seed, steps, eta, conditions or Conditions(), real)

    def noise_levels_m(self, steps: int) -> list[float]:
        """The falling noise levels of a diffusion method, in metres."""
        raise RequestError(f"{self.name} is not a diffusion model, so it has no noise levels to show.")
