"""WGS84 degrees to local metres and back."""

from dataclasses import dataclass

import numpy as np

from trajforge.trips.arrays import Floats

METRES_PER_DEGREE = 6_371_008.8 * np.pi / 180


def wrap_lon(degrees: Floats) -> Floats:
    """Longitudes, or differences of them, brought into -180…180."""
    return degrees - 360 * np.round(degrees / 360)


def ground_m(a_lonlat: Floats, b_lonlat: Floats) -> Floats:
    """Distance between pairs of positions, flat about each pair's own latitude: exact at city scale."""
    east = wrap_lon(b_lonlat[..., 0] - a_lonlat[..., 0])
    east = east * np.cos((a_lonlat[..., 1] + b_lonlat[..., 1]) * (np.pi / 360))
    north = b_lonlat[..., 1] - a_lonlat[..., 1]
    distance: Floats = np.sqrt(east * east + north * north) * METRES_PER_DEGREE
    return distance


@dataclass(frozen=True)
class Projection:
    """An equirectangular plane about a city's centre: x east and y north, in metres.

    Its axes are those of longitude and latitude, so a grid in metres is a grid on the map too. It holds
    across the date line.
    """

    lon: float
    lat: float

    @classmethod
    def around(cls, lonlat: Floats) -> "Projection":
        """Centred on the median position, rounded to about a kilometre so that it is nobody's fix."""
        sample = lonlat[:: max(1, len(lonlat) // 100_000)]
        radians = np.radians(sample[:, 0])
        meridian = np.degrees(np.arctan2(np.sin(radians).mean(), np.cos(radians).mean()))
        lon = wrap_lon(meridian + np.median(wrap_lon(sample[:, 0] - meridian)))
        return cls(round(float(lon), 2), round(float(np.median(sample[:, 1])), 2))

    @property
    def _metres_per_degree(self) -> Floats:
        return np.array([np.cos(np.radians(self.lat)) * METRES_PER_DEGREE, METRES_PER_DEGREE])

    def to_xy(self, lonlat: Floats) -> Floats:
        """(..., 2) degrees to (..., 2) metres."""
        xy_m = np.asarray(lonlat, dtype=np.float64) - (self.lon, self.lat)
        xy_m[..., 0] = wrap_lon(xy_m[..., 0])
        xy_m *= self._metres_per_degree
        return xy_m

    def to_lonlat(self, xy_m: Floats) -> Floats:
        """(..., 2) metres to (..., 2) degrees."""
        lonlat = xy_m / self._metres_per_degree + (self.lon, self.lat)
        lonlat[..., 0] = wrap_lon(lonlat[..., 0])
        return lonlat
