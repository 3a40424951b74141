"""Trips: GPS fixes as flat arrays with offsets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trajforge.trips.arrays import Bools, Floats, Ints, Pile, offsets_of, some_of, spans
from trajforge.trips.projection import Projection, ground_m

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Kind = Literal["raw", "cleaned", "forged", "released"]
_STRETCH = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Trips:
    """Many trips. Trip `i` is the fixes `offsets[i]:offsets[i + 1]`, at least one, in time order."""

    lonlat: Floats
    """(fixes, 2) WGS84 degrees."""
    time_s: Floats
    """(fixes,) unix seconds, UTC."""
    offsets: Ints
    """(trips + 1,)"""
    ids: NDArray[np.generic]
    """(trips,) integers, or text in an object array."""
    people: Ints | None = None
    """(trips,) a number from 0 for each trip's person or vehicle, where the data names them."""
    kind: Kind = "raw"
    dropped: Mapping[str, int] = field(default_factory=dict)
    """What reading and cleaning left out: a count a cause."""
    notes: tuple[str, ...] = ()
    """What a reader of these trips should know, such as a time zone that was assumed."""
    snapped: bool = False
    """Whether the fixes were moved onto a road network."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{len(self):,} {self.kind} trips, {len(self.time_s):,} fixes>"

    def __getitem__(self, which: slice | Ints | Bools) -> "Trips":
        """The trips that a slice, an array of positions or a mask picks."""
        picked = np.arange(len(self))[which]
        counts = self.counts[picked]
        fixes = spans(self.offsets[picked], counts)
        return replace(
            self,
            lonlat=self.lonlat.take(fixes, axis=0),
            time_s=self.time_s[fixes],
            offsets=offsets_of(counts),
            ids=self.ids[picked],
            people=None if self.people is None else self.people[picked],
        )

    @staticmethod
    def concat(parts: Iterable["Trips"]) -> "Trips":
        """Join trips of one source end to end, as they come; the first part gives the kind and the notes."""
        first = next(rest := iter(parts))
        lonlat, time_s = Pile(np.float64), Pile(np.float64)
        counts, ids, people = [], [], []
        for part in chain([first], rest):
            lonlat.append(part.lonlat)
            time_s.append(part.time_s)
            counts.append(part.counts)
            ids.append(part.ids)
            if part.people is not None:
                people.append(part.people)
        return replace(
            first,
            lonlat=lonlat.take().reshape(-1, 2),
            time_s=time_s.take(),
            offsets=offsets_of(np.concatenate(counts)),
            ids=np.concatenate(ids),
            people=np.concatenate(people) if len(people) == len(ids) else None,
        )

    def sample(self, n: int, seed: int = 0) -> "Trips":
        """At most `n` trips at random, in their order here."""
        return self if n >= len(self) else self[some_of(len(self), n, seed)]

    @cached_property
    def counts(self) -> Ints:
        """Fixes in each trip."""
        return np.diff(self.offsets)

    @property
    def trip_of_fix(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def owners(self) -> Ints:
        """Whom each trip could expose: its person, or the trip itself where the data names none."""
        return np.arange(len(self)) if self.people is None else self.people

    @property
    def origins(self) -> Floats:
        return self.lonlat[self.offsets[:-1]]

    @property
    def destinations(self) -> Floats:
        return self.lonlat[self.offsets[1:] - 1]

    @property
    def departure_s(self) -> Floats:
        return self.time_s[self.offsets[:-1]]

    @property
    def duration_s(self) -> Floats:
        return self.time_s[self.offsets[1:] - 1] - self.departure_s

    @cached_property
    def step_m(self) -> Floats:
        """Metres from the fix before to each fix; 0 at the first of a trip."""
        step_m = np.zeros(len(self.time_s))
        # A stretch at a time, as the formula's temporary arrays would be twice the size of the trips.
        for start in range(0, len(step_m), _STRETCH):
            lonlat = self.lonlat[start : start + _STRETCH + 1]
            step_m[start + 1 : start + len(lonlat)] = ground_m(lonlat[:-1], lonlat[1:])
        step_m[self.offsets[:-1]] = 0
        return step_m

    @cached_property
    def distance_m(self) -> Floats:
        """Length of each trip along its fixes."""
        return np.add.reduceat(self.step_m, self.offsets[:-1])

    @cached_property
    def projection(self) -> Projection:
        return Projection.around(self.lonlat)

    @cached_property
    def timezone(self) -> str:
        """The IANA time zone of the city, looked up from its position."""
        from tzfpy import get_tz

        return get_tz(self.projection.lon, self.projection.lat) or "UTC"

    def departure_hour(self, timezone: str) -> Floats:
        """Hours since midnight on the city's clocks, 0 ≤ hour < 24."""
        utc = pd.to_datetime(np.floor(self.departure_s).astype(np.int64), unit="s", utc=True)
        local = utc.tz_convert(timezone)
        return np.asarray(local.hour + local.minute / 60 + local.second / 3600, dtype=np.float64)

    def evenly_spaced(self, points: int, projection: Projection) -> Floats:
        """(trips, points, 2) metres: each trip as points at equal distances along it, ends included."""
        xy_m = projection.to_xy(self.lonlat)
        # A little is added to every step, so that the axis rises through stops and from trip to trip.
        along = np.cumsum(self.step_m + 1e-3)
        wanted = np.linspace(along[self.offsets[:-1]], along[self.offsets[1:] - 1], points, axis=1)
        return np.stack([np.interp(wanted, along, axis) for axis in xy_m.T], axis=-1)

    def write(self, path: str | PathLike[str], file_format: str | None = None) -> None:
        """Save in the format that the file's name ends with; see `trajforge.trips.write`."""
        from trajforge.trips.write import write_trips

        write_trips([self], path, file_format)

    def to_geodataframe(self) -> "GeoDataFrame":
        """A row a trip, with a LineString in EPSG:4326."""
        from trajforge.trips.write import to_geodataframe

        return to_geodataframe(self)
