"""Degrees to metres and back, on a plane that touches the globe near each trip.

Dropping points straight onto a plane never moves two of them apart, wherever the plane is. So the plane can
be chosen with noise, and a bad choice costs accuracy but never privacy. A scale of cos(latitude) has no such
bound.
"""

from dataclasses import dataclass

import numpy as np

from trajforge.trips.arrays import Floats, Ints
from trajforge.trips.projection import METRES_PER_DEGREE

EARTH_RADIUS_M = float(np.degrees(METRES_PER_DEGREE))


def to_xyz(lonlat: Floats) -> Floats:
    """(n, 3) metres from the Earth's centre."""
    lon, lat = np.radians(lonlat).T
    across = np.cos(lat)
    up: Floats = np.stack([across * np.cos(lon), across * np.sin(lon), np.sin(lat)], axis=1)
    return up * EARTH_RADIUS_M


def to_lonlat(xyz_m: Floats) -> Floats:
    """(n, 2) degrees of the ground above or below each point."""
    x, y, z = xyz_m.T
    lonlat: Floats = np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], axis=1))
    return lonlat


@dataclass(frozen=True)
class Planes:
    """A plane a trip, as (trips, 3) unit vectors."""

    east: Floats
    north: Floats
    up: Floats

    @classmethod
    def touching(cls, lonlat: Floats) -> "Planes":
        lon = np.radians(lonlat[:, 0])
        east = np.stack([-np.sin(lon), np.cos(lon), np.zeros_like(lon)], axis=1)
        up = to_xyz(lonlat) / EARTH_RADIUS_M
        return cls(east, np.cross(up, east), up)

    def flatten(self, xyz_m: Floats, trip: Ints) -> Floats:
        """(n, 2) metres east and north, each point on the plane of its `trip`."""
        return np.stack(
            [np.einsum("ij,ij->i", xyz_m, axis[trip]) for axis in (self.east, self.north)], axis=1
        )

    def lift(self, xy_m: Floats, trip: Ints) -> Floats:
        """Back onto the globe, as (n, 2) degrees."""
        x, y = xy_m[:, :1], xy_m[:, 1:]
        height = np.sqrt(np.maximum(EARTH_RADIUS_M**2 - x * x - y * y, 0))
        return to_lonlat(x * self.east[trip] + y * self.north[trip] + height * self.up[trip])
