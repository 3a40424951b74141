"""The Trips type; reading, cleaning and writing."""

from trajforge.trips.core import Trips
from trajforge.trips.projection import Projection

__all__ = ["Projection", "Trips"]
