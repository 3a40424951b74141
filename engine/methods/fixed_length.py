"""What the paper's learned methods share: trips of one length, and attributes from a fitted mixture."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from trajforge.diffusion.samplers import Watch
from trajforge.methods.attributes import AttributeMixture, Attributes
from trajforge.methods.protocol import City, Draft, Lesson, Method, Observer, Request
from trajforge.training import Stage
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints, places_in

Net = TypeVar("Net", bound=nn.Module)
Normal = Callable[..., Tensor]
"""Given a shape, standard normal noise of that shape for each trip of the batch."""

MOST_CHECKED = 256
MOST_TRIPS = 500_000
"""More than these methods get through in hours; the rest would only fill memory."""


@dataclass(frozen=True)
class Scaling:
    """Metres to the networks' units, in which the city's points have a standard deviation of 1."""

    centre_m: tuple[float, float]
    spread_m: float


class FixedLength(Method, Generic[Net]):
    """A network over (batch, points, 2). A subclass gives the network, its loss and how to draw from it."""

    points: ClassVar[int] = 64
    batch: ClassVar[int] = 64
    learning_rate: ClassVar[float]
    betas: ClassVar[tuple[float, float]] = (0.9, 0.99)
    stops_early: ClassVar[bool] = True

    def __init__(self, city: City, scaling: Scaling, mixture: AttributeMixture, device: torch.device) -> None:
        self.city, self.scaling, self.mixture, self.device = city, scaling, mixture, device
        self.net = self.build().to(device)

    @abstractmethod
    def build(self) -> Net: ...

    @abstractmethod
    def loss(self, x: Tensor, attributes: Tensor, rng: np.random.Generator) -> Tensor: ...

    @abstractmethod
    def draw(self, attributes: Tensor, request: Request, normal: Normal, watch: Watch | None) -> Tensor: ...

    def tensor(self, values: np.ndarray[Any, Any]) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32).to(self.device)

    def examples_m(self, trips: Trips, rng: np.random.Generator) -> Floats:
        """(trips, points, 2): each trip at even times, ends included. Cleaned fixes are evenly timed."""
        wanted = np.linspace(trips.offsets[:-1], trips.offsets[1:] - 1, self.points, axis=1)
        return _between(self.city.projection.to_xy(trips.lonlat), wanted)

    def fixes(self, attributes: Attributes) -> Ints:
        return attributes.steps + 1

    @classmethod
    def prepare(cls, lesson: Lesson) -> tuple[Self, list[Stage]]:
        trips, rng = lesson.trips.sample(MOST_TRIPS, lesson.seed), np.random.default_rng(lesson.seed)
        xy_m, attributes = lesson.city.projection.to_xy(trips.lonlat), Attributes.of(trips, lesson.city)
        east_m, north_m = xy_m.mean(axis=0).round(-1).tolist()
        scaling = Scaling((east_m, north_m), max(1.0, float(np.sqrt(xy_m.var(axis=0).mean()))))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(lesson.seed)
            method = cls(lesson.city, scaling, AttributeMixture.fit(attributes), lesson.device)
        x = method.tensor((method.examples_m(trips, rng) - scaling.centre_m) / scaling.spread_m)
        known = method.tensor(method.mixture.features(attributes))
        held = min(MOST_CHECKED, len(trips) // 10) if cls.stops_early else 0
        checked, taught = np.split(rng.permutation(len(trips)), [held])

        def loss(rng: np.random.Generator) -> Tensor:
            rows = rng.choice(taught, cls.batch)
            return method.loss(x[rows], known[rows], rng)

        def check() -> float:
            rows = np.resize(checked, 2 * MOST_CHECKED)
            return method.loss(x[rows], known[rows], np.random.default_rng(0)).item()

        stage = Stage(
            cls.name,
            method.net,
            loss,
            learning_rate=cls.learning_rate,
            check=check if held else None,
            betas=cls.betas,
        )
        return method, [stage]

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        settings = {"centre_m": list(self.scaling.centre_m), "spread_m": self.scaling.spread_m}
        return settings | {"attributes": self.mixture.to_json()}, dict(self.net.state_dict())

    @classmethod
    def restore(
        cls, city: City, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device
    ) -> Self:
        scaling = Scaling(tuple(settings["centre_m"]), settings["spread_m"])
        method = cls(city, scaling, AttributeMixture.from_json(settings["attributes"]), device)
        method.net.load_state_dict(tensors)
        method.net.eval()
        return method

    def forge(self, request: Request, blocks: range, observer: Observer | None = None) -> Draft:
        rngs = [request.rng(block) for block in blocks]
        drawn = [self.mixture.draw(self.block, rng) for rng in rngs]
        known = np.concatenate([self.mixture.features(each) for each in drawn])
        counts = np.concatenate([self.fixes(each) for each in drawn])
        # Back from one length to each trip's own, so that fixes come at the city's cadence.
        share = places_in(counts) / np.repeat(counts - 1, counts)
        wanted = np.repeat(np.arange(len(counts)) * self.points, counts) + share * (self.points - 1)

        def normal(*shape: int) -> Tensor:
            return self.tensor(np.concatenate([rng.standard_normal((self.block, *shape)) for rng in rngs]))

        def metres(x: Tensor) -> Floats:
            points = x.reshape(-1, 2).cpu().double().numpy()
            return _between(points, wanted) * self.scaling.spread_m + self.scaling.centre_m

        def watch(sigma: float, state: Tensor, guess: Tensor) -> None:
            if observer:
                observer(sigma * self.scaling.spread_m, metres(state), metres(guess))

        x = self.draw(self.tensor(known), request, normal, watch if observer else None)
        return Draft(metres(x), counts, known[:, 0], (counts - 1.0) * self.city.cadence_s)


def _between(points: Floats, places: Floats) -> Floats:
    """(n, 2) points read at fractional places."""
    return np.stack([np.interp(places, np.arange(len(points)), axis) for axis in points.T], axis=-1)
