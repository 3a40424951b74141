"""The guarantee, and the noise that it calls for. Nothing here looks at a position."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from trajforge.errors import RequestError
from trajforge.privacy.waypoints import BALANCE_M_PER_S, Windows, waypoint_counts
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints

Order = Literal["noise-first", "paper", "plain"]
ORDERS: tuple[Order, ...] = get_args(Order)

STEPS = 1000
"""Grid steps in one radius. Values are rounded to that grid before the noise."""
MOVE = 1006
"""The most steps that a move of one radius comes to: the Earth is within 0.6% of the sphere used here."""
CLAMP = 250
"""Steps from its fix within which the paper's order keeps a prediction."""

# Sensitivities, in steps. Rounding can add a step on each axis, and one more covers floating point.
CUBE_SENSITIVITY = MOVE + 2
AXIS_SENSITIVITY = {
    "paper": math.ceil(math.sqrt(2) * (MOVE + 2 * CLAMP)) + 3,
    "plain": math.ceil(math.sqrt(2) * MOVE) + 3,
}

PLANE_NOISE_M = 300_000
"""A plane that touches the globe this far from a trip distorts it by about 0.1%, and costs next to no ε."""
MEAN_AXIS_ERROR = 1.623
"""The mean length of a pair of independent Laplace draws, in scales."""


@dataclass(frozen=True)
class Guarantee:
    """Geo-indistinguishability: trips within `radius_m` of each other are hidden to a factor of e^ε."""

    epsilon: float = 2.0
    radius_m: float = 100.0

    def __post_init__(self) -> None:
        if not 0.001 <= self.epsilon <= 1e6:
            raise RequestError(f"ε must be from 0.001 to 1,000,000, not {self.epsilon}. 2 is usual.")
        if not 1 <= self.radius_m <= 100_000:
            raise RequestError(f"The radius must be from 1 to 100,000 m, not {self.radius_m}. 100 is usual.")

    @property
    def step_m(self) -> float:
        return self.radius_m / STEPS


@dataclass(frozen=True)
class Budget:
    """How each owner's ε is spent on their trips. An owner is a person, or else one track of the input."""

    trips: Trips
    guarantee: Guarantee
    order: Order = "noise-first"
    balance_m_per_s: float = BALANCE_M_PER_S

    def __post_init__(self) -> None:
        if self.order not in ORDERS:
            raise RequestError(f"There is no order {self.order!r}. Choose from {', '.join(ORDERS)}.")

    @cached_property
    def owners(self) -> Ints:
        """(trips,) numbered from 0, with none left out."""
        return np.unique(self.trips.owners, return_inverse=True)[1]

    @cached_property
    def trips_an_owner(self) -> Ints:
        return np.bincount(self.owners)

    @cached_property
    def plane_epsilon(self) -> Floats:
        """(owners,) spent on choosing their trips' planes."""
        enough = (3 * self.trips_an_owner + 1) * self.guarantee.radius_m / PLANE_NOISE_M
        return np.minimum(enough, self.guarantee.epsilon / 2)

    @cached_property
    def path_epsilon(self) -> Floats:
        """(owners,) the rest, spent on their waypoints or fixes."""
        return self.guarantee.epsilon - self.plane_epsilon

    @cached_property
    def windows(self) -> Windows:
        share = (self.path_epsilon / self.trips_an_owner)[self.owners]
        counts = waypoint_counts(self.trips, share / self.guarantee.radius_m, self.balance_m_per_s)
        return Windows.over(self.trips, counts)

    @cached_property
    def noise_m(self) -> Floats:
        """(trips,) the size of the noise: the cube's mean half-width, or the Laplace scale on each axis."""
        if self.order == "noise-first":
            steps = CUBE_SENSITIVITY * (2 * np.bincount(self.owners, self.windows.counts) + 1)
        else:
            steps = AXIS_SENSITIVITY[self.order] * np.bincount(self.owners, self.trips.counts)
        return (steps * self.guarantee.step_m / self.path_epsilon)[self.owners]

    @property
    def expected_error_m(self) -> Floats:
        """(trips,) mean metres from a released fix to the true one, if the trips move like Porto's taxis."""
        if self.order != "noise-first":
            return MEAN_AXIS_ERROR * self.noise_m
        # The constants are fitted to Porto's trips.
        corners_m = 1.3 * self.trips.duration_s / self.windows.counts
        return np.hypot(0.6 * self.noise_m, corners_m)
