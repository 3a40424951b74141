"""A record of releases, for an interface that may ask for the same one many times."""

import hashlib
import threading
from collections import defaultdict
from dataclasses import dataclass, field

from trajforge.privacy.budget import Guarantee, Order
from trajforge.privacy.release import Pending, Release
from trajforge.trips import Trips


def fingerprint(trips: Trips) -> str:
    """Tells that trips read again are the same ones. It is made from exact positions: never export it."""
    return hashlib.sha256(trips.lonlat.tobytes() + trips.time_s.tobytes()).hexdigest()


@dataclass
class Ledger:
    """The latest release, and the budget spent so far on each set of trips."""

    latest: Release | None = None
    _asked: tuple[str, Guarantee, Order] | None = None
    _epsilon_per_m: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def holds(self, source: str, pending: Pending) -> bool:
        """Whether `latest` is a release of the trips with this fingerprint, at these settings."""
        return self._asked == (source, pending.budget.guarantee, pending.budget.order)

    def release(self, source: str, pending: Pending) -> None:
        """Make it the latest, unless it is already."""
        with self._lock:
            if not self.holds(source, pending):
                guarantee = pending.budget.guarantee
                self.latest, self._asked = pending.release(), (source, guarantee, pending.budget.order)
                self._epsilon_per_m[source] += guarantee.epsilon / guarantee.radius_m

    def spent(self, source: str, radius_m: float) -> float:
        """The ε of all releases of these trips together, restated at one radius."""
        return self._epsilon_per_m.get(source, 0) * radius_m
