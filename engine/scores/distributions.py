"""Real against forged in length, duration, speed and hour of departure."""

from dataclasses import dataclass

import numpy as np

from trajforge.scores.bins import DIVERGENCES, HISTOGRAM_BINS, Binned
from trajforge.scores.divergence import jensen_shannon
from trajforge.scores.names import NAMES
from trajforge.scores.reference import Reference
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats

# The unit that people read each in, and how many of them make the engine's unit.
_UNITS = {"js_distance": ("km", 1e-3), "js_duration": ("minutes", 1 / 60), "js_speed": ("km/h", 3.6)}


@dataclass(frozen=True, eq=False)
class Distribution:
    key: str
    label: str
    unit: str
    edges: Floats
    """(bins + 1,) in `unit`."""
    real: Floats
    forged: Floats
    """(bins,) shares."""
    real_beyond: float
    forged_beyond: float
    """The share past the last edge."""
    divergence: float
    floor: float | None

    @property
    def centres(self) -> Floats:
        return (self.edges[:-1] + self.edges[1:]) / 2


def distributions(forged: Trips, reference: Reference) -> list[Distribution]:
    """The four histograms, in the very bins that their scores use."""
    binned, found = Binned(forged, reference.frame), []
    for key in (*_UNITS, "js_departure"):
        measure = DIVERGENCES[key]
        if key in _UNITS:
            unit, scale = _UNITS[key]
            edges = np.linspace(0, reference.frame.top(measure.subject) * scale, HISTOGRAM_BINS + 1)
        else:
            unit, edges = "hour, city time", np.arange(25.0)
        tally, bins = reference.tallies[measure], len(edges) - 1
        counts = tally.pool(binned.counts(measure))
        real, ours = (side / max(side.sum(), 1) for side in (tally.counts, counts))
        found.append(
            Distribution(
                key=key,
                label=NAMES[key].label,
                unit=unit,
                edges=edges,
                real=real[:bins],
                forged=ours[:bins],
                real_beyond=float(real[bins:].sum()),
                forged_beyond=float(ours[bins:].sum()),
                divergence=float(jensen_shannon(counts, tally.counts)),
                floor=reference.floor(measure, len(forged)),
            )
        )
    return found
