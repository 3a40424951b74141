"""Volume and speed through the day: whether the rush hours are there."""

from dataclasses import dataclass

import numpy as np

from trajforge.trips import Trips
from trajforge.trips.arrays import Floats
from trajforge.trips.crowd import CROWD, people_in


@dataclass(frozen=True, eq=False)
class Hourly:
    """(24,) values by the hour of departure, on the city's clocks."""

    trips: Floats
    speed_km_h: Floats
    """All distance over all time. NaN in an hour without a crowd, where it would be one person's."""
    speed_error_km_h: Floats
    """The standard error of that speed."""

    @classmethod
    def of(cls, trips: Trips, timezone: str) -> "Hourly":
        hour = trips.departure_hour(timezone).astype(np.int64)
        distance_km, duration_h = trips.distance_m / 1000, trips.duration_s / 3600
        hours, people = people_in(hour, trips.owners)
        time_h = np.bincount(hour, duration_h, 24)
        known = np.isin(np.arange(24), hours[people >= CROWD]) & (time_h > 0)
        time_h = np.where(known, time_h, np.nan)
        speed = np.bincount(hour, distance_km, 24) / time_h
        error = np.sqrt(np.bincount(hour, (distance_km - speed[hour] * duration_h) ** 2, 24)) / time_h
        return cls(np.bincount(hour, minlength=24).astype(np.float64), speed, error)

    @property
    def share(self) -> Floats:
        """Each hour's share of the day's trips."""
        return self.trips / float(self.trips.sum())

    @property
    def share_error(self) -> Floats:
        """The standard error of that share."""
        return np.sqrt(self.share * (1 - self.share) / float(self.trips.sum()))


@dataclass(frozen=True)
class Hour:
    """One hour of departure on both sides, in plain numbers that JSON can hold."""

    hour: int
    real_share: float
    forged_share: float
    real_km_h: float | None
    forged_km_h: float | None


def side_by_side(real: Hourly, forged: Hourly) -> tuple[Hour, ...]:
    columns = np.stack([real.share, forged.share, real.speed_km_h, forged.speed_km_h], axis=1).tolist()
    return tuple(
        Hour(hour, real_share, forged_share, *(None if np.isnan(speed) else speed for speed in speeds))
        for hour, (real_share, forged_share, *speeds) in enumerate(columns)
    )
