"""What a user can say about a file of trips, where the file does not say it itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from trajforge.errors import InputError
from trajforge.trips.arrays import Bools, Floats

MOST_FIXES = 150_000_000
MOST_BYTES = 20 * 10**9


class Reading(TypedDict, total=False):
    """The keywords that every reader of trips takes; each is a command-line option of the same name."""

    columns: str | Sequence[str] | None
    """Roles in the file's order, like `id,time,-,lon,lat`, or by name, like `time=Zeit,person=Fahrer`."""
    crs: str | int | None
    """An EPSG code, or `gcj02`."""
    timezone: str | None
    """The IANA zone of times written without one; UTC by default."""
    date_order: str | None
    """`dmy`, `mdy` or `ymd`, for dates that could be more than one."""
    interval_s: float | None
    """Seconds between the vertices of lines that have only a departure time."""
    most_bytes: int
    """How large the data may be once unpacked."""
    most_fixes: int


@dataclass(frozen=True)
class Options:
    """`Reading`, checked and with its defaults."""

    columns: str | Sequence[str] | None = None
    crs: str | int | None = None
    timezone: str | None = None
    date_order: str | None = None
    interval_s: float | None = None
    most_bytes: int = MOST_BYTES
    most_fixes: int = MOST_FIXES

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"--date-order is dmy, mdy or ymd; got {self.date_order!r}.")
        if self.interval_s is not None and not 0 < self.interval_s < np.inf:
            raise InputError(f"--interval-s is a positive number of seconds; got {self.interval_s}.")
        if self.crs is not None and not re.fullmatch(r"(?i)((EPSG|ESRI):)?\d+|gcj-?02", str(self.crs)):
            raise InputError(f"--crs takes an EPSG code, like 32629, or gcj02; got {self.crs!r}.")
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"--timezone takes a name like Europe/Lisbon; got {self.timezone!r}.") from None

    def allow_bytes(self, size: int) -> None:
        if size > self.most_bytes:
            raise InputError(
                f"The data is over the limit of {self.most_bytes / 1e6:,.0f} MB, unpacked. Use a part of it."
            )

    def allow_fixes(self, count: int) -> None:
        if count > self.most_fixes:
            raise InputError(f"The data is over the limit of {self.most_fixes:,} fixes. Use a part of it.")


@dataclass(frozen=True)
class Box:
    """An area in degrees. One whose west is greater than its east lies across the date line."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def parse(cls, bbox: str | Sequence[float]) -> "Box":
        problem = InputError(f"Write --bbox as WEST,SOUTH,EAST,NORTH in degrees; got {bbox!r}.")
        try:
            west, south, east, north = map(float, bbox.split(",") if isinstance(bbox, str) else bbox)
        except ValueError:
            raise problem from None
        if not (abs(west) <= 180 and abs(east) <= 180 and -90 <= south < north <= 90):
            raise problem
        return cls(west, south, east, north)

    def holds(self, lonlat: Floats) -> Bools:
        lon, lat = lonlat.T
        between = np.logical_and if self.west <= self.east else np.logical_or
        inside: Bools = (
            between(lon >= self.west, lon <= self.east) & (lat >= self.south) & (lat <= self.north)
        )
        return inside
