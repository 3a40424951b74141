"""The real side of every comparison: the holdout counted in bins, and the floors of the training trips."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from trajforge.errors import InputError
from trajforge.scores.bins import MEASURES, Binned, Measure
from trajforge.scores.divergence import floor_sizes, jensen_shannon, mean_floors, nested_samples
from trajforge.scores.frame import Frame
from trajforge.scores.hourly import Hourly
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, Ints, group_totals
from trajforge.trips.crowd import CROWD, people_in

FINEST_OPEN_GRID = 32
"""Finer grids obey the crowd rule wherever they may be handed on."""
FLOOR_POOL = 60_000
"""Floors of up to 30,000 trips are drawn from a random part of the training trips, at most this large."""


@dataclass(frozen=True, eq=False)
class Tally:
    """The holdout in one measure. It has a slot for each bin in `kept`, and a last that pools the others."""

    measure: Measure
    kept: Ints
    counts: Floats
    """(slots,)"""
    scatter: Floats
    """(slots,) how much trips differ in what they add to each slot; see `scatter_of`."""
    floors: Floats
    """At each of `floor_sizes`; empty without training trips."""

    @cached_property
    def slots(self) -> Ints:
        """(bins,) each bin's slot."""
        return _slots(self.measure, self.kept)

    def pool(self, counts: Floats) -> Floats:
        """Counts by bin, gathered into this tally's slots."""
        return group_totals(self.slots, counts, len(self.counts))


@dataclass(frozen=True, eq=False)
class Reference:
    """What scores, heatmaps and histograms need of the real trips. It holds none of them."""

    frame: Frame
    holdout_trips: int
    training_trips: int
    """0 where there are none, and so no floors."""
    tallies: Mapping[Measure, Tally]
    hourly: Hourly

    @staticmethod
    def counted(
        train: Trips | None,
        holdout: Trips,
        *,
        frame: Frame | None = None,
        crowd: Trips | None = None,
        measures: Collection[Measure] = MEASURES,
    ) -> "Reference":
        """Count real trips. With `crowd`, cells of fine grids that too few of its people touch are pooled."""
        if not len(holdout):
            raise InputError("There are no real trips to compare with.")
        frame = frame or Frame.of(holdout, holdout.projection, holdout.timezone, crowd)
        held = Binned(holdout, frame)
        everyone = None if crowd is None else Binned(crowd, frame)
        training = _Training.of(train, frame, measures) if train else None
        tallies = {}
        for measure in measures:
            kept = np.arange(measure.bins)
            if everyone is not None and measure.size > FINEST_OPEN_GRID:
                kept = _crowded_bins(everyone, measure)
            slots = _slots(measure, kept)
            by_trip = held.by_trip(measure, slots, len(kept) + 1)
            counts = by_trip.sum(axis=0)
            floors = training.floors(measure, slots, counts) if training else np.empty(0)
            tallies[measure] = Tally(measure, kept, counts, scatter_of(by_trip), floors)
        hourly = Hourly.of(holdout, frame.timezone)
        return Reference(frame, len(holdout), len(train) if train else 0, tallies, hourly)

    def divergence(self, forged: Binned, measure: Measure) -> float:
        tally = self.tallies[measure]
        return float(jensen_shannon(tally.pool(forged.counts(measure)), tally.counts))

    def floor(self, measure: Measure, trips: int) -> float | None:
        """The divergence to expect of so many real training trips, or of all if there are fewer."""
        if not self.training_trips:
            return None
        # Sampling adds about c / n to a divergence, so floors lie nearly on a line in 1 / n.
        sizes = floor_sizes(self.training_trips)
        return float(np.interp(-1 / trips, -1 / sizes, self.tallies[measure].floors))


def scatter_of(by_trip: csr_array) -> Floats:
    """Σ over trips of (its count in a slot − the slot's share of its total)².

    Over the grand total squared, this is the variance of the slot's share with the trip as the unit of
    sampling: the fixes of a taxi that waits in one cell count as one piece of evidence, not as forty.
    """
    totals = by_trip.sum(axis=1)
    shares = by_trip.sum(axis=0) / max(totals.sum(), 1)
    squares = by_trip.power(2).sum(axis=0) - 2 * shares * (totals @ by_trip) + shares**2 * (totals @ totals)
    scatter: Floats = np.maximum(squares, 0)
    return scatter


@dataclass(frozen=True, eq=False)
class _Training:
    """The training trips, and the random samples of them that every measure's floors share."""

    whole: Mapping[Measure, Floats]
    part: Binned
    draws: list[csr_array]

    @classmethod
    def of(cls, train: Trips, frame: Frame, measures: Collection[Measure]) -> "_Training":
        part = Binned(train.sample(FLOOR_POOL), frame)
        whole = {measure: np.zeros(measure.bins) for measure in measures}
        for start in range(0, len(train), FLOOR_POOL):
            batch = part if part.trips is train else Binned(train[start : start + FLOOR_POOL], frame)
            for measure, counts in whole.items():
                np.add(counts, batch.counts(measure), out=counts)
        return cls(whole, part, nested_samples(len(part.trips), floor_sizes(len(train))[:-1]))

    def floors(self, measure: Measure, slots: Ints, real: Floats) -> Floats:
        # Slots with no real count weigh alike in a divergence. Taking them as one keeps fine grids quick.
        filled = np.flatnonzero(real)
        packed = np.where(real > 0, np.cumsum(real > 0) - 1, len(filled))[slots]
        real = np.append(real[filled], 0)
        of_samples = mean_floors(self.part.by_trip(measure, packed, len(real)), real, self.draws)
        whole = group_totals(packed, self.whole[measure], len(real))
        return np.append(of_samples, jensen_shannon(whole, real))


def _slots(measure: Measure, kept: Ints) -> Ints:
    slots = np.full(measure.bins, len(kept))
    slots[kept] = np.arange(len(kept))
    return slots


def _crowded_bins(everyone: Binned, measure: Measure) -> Ints:
    """The cells that a crowd touches, and the outside, which is no place."""
    bins, each = everyone.visits(measure)
    cells, people = people_in(bins, np.repeat(everyone.trips.owners, each))
    return np.union1d(cells[people >= CROWD], [measure.bins - 1])
