"""What a user can ask of trips: where they start and end, when they leave and how far they go."""

import re
from dataclasses import dataclass

import numpy as np

from trajforge.errors import RequestError
from trajforge.trips import Trips
from trajforge.trips.arrays import Bools, Floats
from trajforge.trips.projection import ground_m

LEAST_RADIUS_M = 150.0


@dataclass(frozen=True)
class Area:
    """A circle on the map."""

    lon: float
    lat: float
    radius_m: float

    def __post_init__(self) -> None:
        if not (abs(self.lon) <= 180 and abs(self.lat) <= 90):
            raise RequestError(f"{self.lon:g}, {self.lat:g} is not a longitude and a latitude in degrees.")
        if not LEAST_RADIUS_M <= self.radius_m < np.inf:
            raise RequestError(
                f"A radius is at least {LEAST_RADIUS_M:g} m, so that no request singles out a door; "
                f"got {self.radius_m:g}."
            )

    @classmethod
    def parse(cls, text: str) -> "Area":
        """From `LON,LAT,RADIUS_M`."""
        try:
            lon, lat, radius_m = map(float, text.split(","))
        except ValueError:
            raise RequestError(
                f"Write a place as LON,LAT,RADIUS_M, like -8.585,41.149,300; got {text!r}."
            ) from None
        return cls(lon, lat, radius_m)

    def distance_m(self, lonlat: Floats) -> Floats:
        """From the centre."""
        return ground_m(lonlat, np.array([self.lon, self.lat]))

    def holds(self, lonlat: Floats) -> Bools:
        return self.distance_m(lonlat) <= self.radius_m


@dataclass(frozen=True)
class Conditions:
    """Any combination of four conditions. One that is None asks nothing."""

    origin: Area | None = None
    destination: Area | None = None
    depart: tuple[float, float] | None = None
    """Hours on the city's clocks, from the first up to the second. (22, 2) crosses midnight."""
    distance_km: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.depart and not (all(0 <= hour <= 24 for hour in self.depart) and self.window_h >= 1 / 61):
            raise RequestError("A departure window is two different times between 00:00 and 24:00.")
        if self.distance_km and not 0 <= self.distance_km[0] < self.distance_km[1]:
            raise RequestError("A range of distances runs from the shorter to the longer, like 2-6.")

    @classmethod
    def parse(
        cls,
        origin: str | Area | tuple[float, float, float] | None = None,
        destination: str | Area | tuple[float, float, float] | None = None,
        depart: str | tuple[float, float] | None = None,
        distance_km: str | tuple[float, float] | None = None,
    ) -> "Conditions":
        """From text as the command line takes it, or from numbers."""
        return cls(
            _area(origin),
            _area(destination),
            _hours(depart) if isinstance(depart, str) else depart,
            _range(distance_km) if isinstance(distance_km, str) else distance_km,
        )

    def __bool__(self) -> bool:
        return any((self.origin, self.destination, self.depart, self.distance_km))

    @property
    def window_h(self) -> float:
        """Length of the departure window in hours."""
        start, end = self.depart or (0, 24)
        return end - start if end >= start else end - start + 24

    def allows_hour(self, hour: Floats) -> Bools:
        start = self.depart[0] if self.depart else 0
        return (hour - start + 1e-9) % 24 < self.window_h

    def met_by(self, trips: Trips, timezone: str) -> Bools:
        """Which trips meet every condition."""
        met = np.ones(len(trips), dtype=np.bool_)
        if self.origin:
            met &= self.origin.holds(trips.origins)
        if self.destination:
            met &= self.destination.holds(trips.destinations)
        if self.depart:
            met &= self.allows_hour(trips.departure_hour(timezone))
        if self.distance_km:
            shortest, longest = self.distance_km
            met &= (trips.distance_m >= shortest * 1000) & (trips.distance_m <= longest * 1000)
        return met


def _area(area: str | Area | tuple[float, float, float] | None) -> Area | None:
    if area is None or isinstance(area, Area):
        return area
    return Area.parse(area) if isinstance(area, str) else Area(*area)


def _hours(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d)\s*", text)
    if not match:
        raise RequestError(f"Write a departure window like 07:00-09:00; got {text!r}.")
    h0, m0, h1, m1 = map(int, match.groups())
    return h0 + m0 / 60, h1 + m1 / 60


def _range(text: str) -> tuple[float, float]:
    try:
        shortest, longest = map(float, re.split("[-–]", text))
    except ValueError:
        raise RequestError(f"Write a range of distances in kilometres like 2-6; got {text!r}.") from None
    return shortest, longest
