"""Release real trips under geo-indistinguishability."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np

from trajforge.errors import InputError, RequestError
from trajforge.files import staged
from trajforge.privacy.budget import Budget, Guarantee, Order
from trajforge.privacy.mechanism import add_noise, released_fixes
from trajforge.privacy.noise import Entropy
from trajforge.privacy.raw import plausible, split_by_time
from trajforge.privacy.statement import DEPARTURE_GRID_S, forecast, statement
from trajforge.trips import Trips
from trajforge.trips.options import Reading
from trajforge.trips.read import Source, read_fixes


def statement_path(path: str | PathLike[str]) -> Path:
    """Where the statement goes, beside the trips written to `path`."""
    return Path(path).with_name(f"{Path(path).name}.privacy.txt")


@dataclass(frozen=True, eq=False, repr=False)
class Release(Trips):
    """Protected trips. Writing them again, in any format, spends no more budget."""

    statement: str = ""
    """The guarantee in words, to hand on with the trips."""

    def write(self, path: str | PathLike[str], file_format: str | None = None) -> None:
        """Save the trips, and the statement beside them."""
        with staged(statement_path(path)) as draft:
            draft.write_text(self.statement, encoding="utf-8")
            super().write(path, file_format)


@dataclass(frozen=True)
class Pending:
    """Trips that are ready to be released. No budget is spent until `release`, and then only once."""

    budget: Budget
    by_person: bool

    @property
    def expected_error_m(self) -> float:
        """Mean metres from a released fix to the true one, reckoned from times and settings alone."""
        return float(self.budget.expected_error_m.mean())

    @property
    def forecast(self) -> str:
        return forecast(self.budget)

    def release(self) -> Release:
        return self._release

    @cached_property
    def _release(self) -> Release:
        budget, trips = self.budget, self.budget.trips
        noised = add_noise(budget, Entropy())
        kept = np.flatnonzero(plausible(budget, noised)).tolist()
        if not kept:
            raise InputError(
                "Every trip lies at (0, 0) or jumps further than a vehicle can. Check the columns."
            )
        secrets.SystemRandom().shuffle(kept)
        departure_s = np.round(trips.departure_s / DEPARTURE_GRID_S) * DEPARTURE_GRID_S
        elapsed_s = trips.time_s - np.repeat(trips.departure_s, trips.counts)
        time_s = np.repeat(departure_s, trips.counts) + elapsed_s.round(3)
        shuffled = Trips(released_fixes(budget, noised), time_s, trips.offsets, trips.ids)[np.array(kept)]
        lost = {"trips still implausible after the noise": len(trips) - len(kept)}
        return Release(
            shuffled.lonlat,
            shuffled.time_s,
            shuffled.offsets,
            ids=np.arange(len(kept)),
            kind="released",
            dropped={cause: count for cause, count in {**trips.dropped, **lost}.items() if count},
            notes=trips.notes,
            statement=statement(budget.guarantee, budget.order, self.by_person),
        )


def read_raw(source: Source, **reading: Unpack[Reading]) -> Trips:
    """Each track whole, so that `split_by_time` knows which of its pieces share a budget."""
    return read_fixes(source, gap_s=np.inf, **reading)


def prepare(
    source: Source | Trips,
    *,
    epsilon: float = 2,
    radius_m: float = 100,
    order: Order = "noise-first",
    **reading: Unpack[Reading],
) -> Pending:
    """`protect` in two steps, to see the error to expect before any budget is spent."""
    guarantee = Guarantee(epsilon, radius_m)
    if not isinstance(source, Trips):
        source = read_raw(source, **reading)
    elif given := [name for name, value in reading.items() if value is not None]:
        raise RequestError(f"These trips are already read, so they take no {given[0]}.")
    return Pending(Budget(split_by_time(source), guarantee, order), by_person=source.people is not None)


def protect(
    source: Source | Trips,
    *,
    epsilon: float = 2,
    radius_m: float = 100,
    order: Order = "noise-first",
    **reading: Unpack[Reading],
) -> Release:
    """Real trips with noise, such that trips within `radius_m` of each other are hidden to a factor of e^ε.

    `source` is whatever `read_trips` reads, or raw `Trips`, never cleaned ones. Where it names people, ε is a
    person's. Every call draws new noise, and so spends the budget again.
    """
    return prepare(source, epsilon=epsilon, radius_m=radius_m, order=order, **reading).release()
