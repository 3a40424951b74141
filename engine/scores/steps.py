"""Time and quality against the number of sampling steps: Figure 8 of the Diff-Traj paper."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np

from trajforge.scores.evaluation import score
from trajforge.scores.reference import Reference
from trajforge.scores.scorecard import Scorecard
from trajforge.trips import Trips

TOLERANCE = 0.03
"""A ratio within this share of the best counts as no worse."""


@dataclass(frozen=True)
class Trial:
    steps: int
    seconds: float
    card: Scorecard

    @property
    def ratio(self) -> float:
        """The realism ratio; for a method that makes only points, the mean of the ratios that it has."""
        return geometric_mean((self.card.ratios or {}).values())


def ladder(least: int, default: int, most: int, rungs: int = 6) -> list[int]:
    """Step counts over a method's whole range, evenly in log, with its default among them."""
    return sorted({default, *np.geomspace(least, most, rungs).round().astype(int).tolist()})


def study(forge: Callable[[int], Trips], steps: Iterable[int], reference: Reference) -> Iterator[Trial]:
    """Time `forge(steps)` at each count and score its trips. It should keep one seed throughout."""
    for count in steps:
        start = time.perf_counter()
        trips = forge(count)
        yield Trial(count, time.perf_counter() - start, score(trips, reference))


def recommend(trials: Sequence[Trial]) -> Trial:
    """The fewest steps that are as realistic as the best trial."""
    best = min(trial.ratio for trial in trials)
    return min(
        (trial for trial in trials if trial.ratio <= best * (1 + TOLERANCE)), key=lambda trial: trial.steps
    )
