"""The paper's two baselines that learn nothing: real trips with every fix shaken."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from trajforge.errors import RequestError
from trajforge.methods.protocol import City, Draft, Lesson, Method, Observer, Request
from trajforge.training import Stage
from trajforge.trips.arrays import Floats

SHAKE_DEGREES = 0.01


class Perturbation(Method):
    """Goes through the real trips in an order that the seed fixes, and round again if more are asked for."""

    learned = False

    def __init__(self, city: City) -> None:
        self.city = city

    @abstractmethod
    def shake(self, fixes: int, rng: np.random.Generator) -> Floats:
        """(fixes, 2) degrees to add."""

    @classmethod
    def prepare(cls, lesson: Lesson) -> tuple[Self, list[Stage]]:
        return cls(lesson.city), []

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return {}, {}

    @classmethod
    def restore(
        cls, city: City, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device
    ) -> Self:
        return cls(city)

    def forge(self, request: Request, blocks: range, observer: Observer | None = None) -> Draft:
        if not request.real:
            raise RequestError(f"{self.name} shakes real trips, so it needs some: give --trips.")
        order = np.random.default_rng(request.seed).permutation(len(request.real))
        numbers = np.array(blocks)[:, None] * self.block + np.arange(self.block)
        trips = request.real[order[numbers.ravel() % len(order)]]
        fixes = trips.counts.reshape(numbers.shape).sum(axis=1).tolist()
        shakes = [self.shake(n, request.rng(block)) for n, block in zip(fixes, blocks, strict=True)]
        xy_m = self.city.projection.to_xy(trips.lonlat + np.concatenate(shakes))
        return Draft(xy_m, trips.counts, trips.departure_hour(self.city.timezone), trips.duration_s)


class RandomPerturbation(Perturbation):
    name = "rp"

    def shake(self, fixes: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(-SHAKE_DEGREES, SHAKE_DEGREES, (fixes, 2))


class GaussianPerturbation(Perturbation):
    name = "gp"

    def shake(self, fixes: int, rng: np.random.Generator) -> Floats:
        return rng.normal(0, SHAKE_DEGREES, (fixes, 2))
