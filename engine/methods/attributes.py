"""The small fitted distribution that gives the paper's methods a departure, a duration and a distance."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import softmax

from trajforge.methods.protocol import City
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints

COMPONENTS = 6
TRIPS_A_COMPONENT = 100
LEAST_SPREAD = 0.1
"""In the logarithm, so about 10%: no component can close in on one trip."""


@dataclass(frozen=True)
class Attributes:
    hour: Floats
    steps: Ints
    """Of the city's cadence: one fewer than the trip has fixes."""
    distance_m: Floats

    @classmethod
    def of(cls, trips: Trips, city: City) -> "Attributes":
        steps = np.maximum(1, np.round(trips.duration_s / city.cadence_s)).astype(np.int64)
        return cls(trips.departure_hour(city.timezone), steps, np.maximum(trips.distance_m, 1.0))

    @property
    def sizes_m(self) -> Floats:
        """(trips, 2): distance and mean step."""
        return np.stack([self.distance_m, self.distance_m / self.steps], axis=1)


@dataclass(frozen=True)
class AttributeMixture:
    """Gaussians over the logarithms of duration and distance, whose weights change with the hour."""

    weights: Floats
    """(24, components), summing to 1."""
    means: Floats
    covariances: Floats
    limits: Floats
    """(2, 2): the least and the greatest logarithms that are drawn."""
    centre_m: Floats
    spread_m: Floats
    """With `centre_m`, what makes z-scores of distance and mean step."""

    @classmethod
    def fit(cls, attributes: Attributes) -> "AttributeMixture":
        """By expectation-maximisation, from equal slices of the trips in order of distance."""
        from scipy.stats import multivariate_normal  # Half a second to import, which forging is spared.

        x = np.log(np.stack([attributes.steps, attributes.distance_m], axis=1))
        components = int(np.clip(len(x) // TRIPS_A_COMPONENT, 1, COMPONENTS))
        belonging = np.eye(components)[x[:, 1].argsort().argsort() * components // len(x)]
        for _ in range(30):
            mass = belonging.sum(axis=0) + 1e-9
            means = belonging.T @ x / mass[:, None]
            covariances = np.stack(
                [((x - mean).T * share) @ (x - mean) for mean, share in zip(means, belonging.T, strict=True)]
            ) / mass[:, None, None] + LEAST_SPREAD**2 * np.eye(2)
            fits = [multivariate_normal(*pair).logpdf(x) for pair in zip(means, covariances, strict=True)]
            belonging = softmax(np.column_stack(fits) + np.log(mass), axis=1)
        weights = np.zeros((24, components))
        np.add.at(weights, attributes.hour.astype(np.int64), belonging / len(x))
        limits = np.quantile(x, [0.001, 0.999], axis=0).round(1)
        sizes_m = attributes.sizes_m
        return cls(weights, means, covariances, limits, sizes_m.mean(axis=0), sizes_m.std(axis=0) + 1)

    def draw(self, n: int, rng: np.random.Generator) -> Attributes:
        picks = rng.choice(self.weights.size, n, p=self.weights.ravel() / self.weights.sum())
        hour, component = np.divmod(picks, len(self.means))
        scatter = np.linalg.cholesky(self.covariances)[component] @ rng.standard_normal((n, 2, 1))
        steps, distance_m = np.exp(np.clip(self.means[component] + scatter[..., 0], *self.limits)).T
        return Attributes(hour + rng.random(n), np.maximum(1, steps.round()).astype(np.int64), distance_m)

    def features(self, attributes: Attributes) -> Floats:
        """(trips, 3) as the networks take them: the hour, and z-scores of distance and mean step."""
        return np.column_stack([attributes.hour, (attributes.sizes_m - self.centre_m) / self.spread_m])

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "AttributeMixture":
        return cls(**{field.name: np.array(data[field.name], dtype=np.float64) for field in fields(cls)})
