"""What was read, what was dropped and why."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from trajforge.trips.blocks import blocks_of
from trajforge.trips.core import Trips


@dataclass(frozen=True)
class Overview:
    trips: int
    points: int
    bounds: tuple[float, float, float, float]
    """West, south, east, north. West is the greater across the date line."""
    start: str
    end: str
    dropped: Mapping[str, int]
    people: int | None
    timezone: str
    cadence_s: float | None
    """None unless the trips are cleaned."""
    median_points: float
    median_duration_s: float
    median_distance_m: float
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"bounds": list(self.bounds), "notes": list(self.notes)}

    def rows(self) -> list[tuple[str, str]]:
        """Labels and values, for a table. A value may have several lines."""
        west, south, east, north = self.bounds
        cadence = f", one every {self.cadence_s:g} s" if self.cadence_s else ""
        median = (
            f"{self.median_distance_m / 1000:.1f} km in {self.median_duration_s / 60:.0f} minutes, "
            f"{self.median_points:.0f} fixes"
        )
        dropped = [f"{count:,} {cause}" for cause, count in self.dropped.items()] or ["nothing"]
        return [
            ("Trips", f"{self.trips:,}"),
            ("Fixes", f"{self.points:,}{cadence}"),
            ("Dropped", "\n".join(dropped)),
            ("People or vehicles", "not named" if self.people is None else f"{self.people:,}"),
            ("Median trip", median),
            ("Longitude", f"{west:.4f} to {east:.4f}"),
            ("Latitude", f"{south:.4f} to {north:.4f}"),
            ("Period (UTC)", f"{self.start[:16]} to {self.end[:16]}".replace("T", " ")),
            ("City's time zone", self.timezone),
            *([("Notes", "\n".join(self.notes))] if self.notes else []),
        ]


def overview(trips: Trips) -> Overview:
    lon, lat = trips.lonlat.T
    west, east = lon.min(), lon.max()
    if east - west > 180 and abs(trips.projection.lon) > 90:
        west, east = lon[lon > 0].min(), lon[lon < 0].max()
    return Overview(
        trips=len(trips),
        points=len(trips.time_s),
        bounds=(float(west), float(lat.min()), float(east), float(lat.max())),
        start=_iso(trips.time_s.min()),
        end=_iso(trips.time_s.max()),
        dropped=dict(trips.dropped),
        people=None if trips.people is None else len(np.unique(trips.people)),
        timezone=trips.timezone,
        cadence_s=float(trips.time_s[1] - trips.time_s[0]) if trips.kind == "cleaned" else None,
        median_points=float(np.median(trips.counts)),
        median_duration_s=float(np.median(trips.duration_s)),
        median_distance_m=round(
            float(np.median(np.concatenate([b.distance_m for b in blocks_of(trips)]))), 1
        ),
        notes=trips.notes,
    )


def _iso(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
