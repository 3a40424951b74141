"""BiLSTM-DP: `rows` times it, and `python benchmarks/protect.py` prints the errors of docs/privacy.md."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import DATA, TRAJFORGE, Row, run, timed

from trajforge import protect, read_trips
from trajforge.privacy.budget import Budget, Guarantee
from trajforge.privacy.mechanism import add_noise
from trajforge.privacy.noise import Rehearsal
from trajforge.privacy.pretrain import SALT
from trajforge.privacy.raw import split_by_time
from trajforge.privacy.rebuild import Timeline, as_points, as_xy
from trajforge.privacy.study import errors_by_order, mean_error_m, predicted, preview, straight_lines_error_m
from trajforge.privacy.weights import shipped_networks
from trajforge.trips import Trips
from trajforge.trips.arrays import places_in
from trajforge.trips.holdout import split
from trajforge.trips.projection import ground_m

CHENGDU, PORTO = DATA / "chengdu" / "trips.csv", DATA / "porto" / "trips.csv"
GUARANTEES = [Guarantee(epsilon) for epsilon in (1, 2, 5)]


def rows() -> Iterator[Row]:
    chengdu = read_trips(CHENGDU, clean=False)
    protect(chengdu[:10])
    with TemporaryDirectory() as folder:
        for n in (10_000, 100_000):
            path = Path(folder) / f"{n}.csv"
            replace(chengdu[np.arange(n) % len(chengdu)], ids=np.arange(n)).write(path)
            job, baseline = f"protect {n:,} trips from a CSV", "OpenDP's Laplace noise on every fix"
            plain_s, _ = timed(partial(protect, path, order="plain"))
            yield Row(job, "Python", timed(partial(protect, path))[0], baseline, plain_s)
            seconds, peak_mb = run(TRAJFORGE, "protect", path, "-o", Path(folder) / f"released-{n}.csv")
            yield Row(f"{job} to a CSV", "command line", seconds, f"{baseline}, in Python", plain_s, peak_mb)


def without_network_m(budget: Budget) -> float:
    """The default's own waypoints and noise, joined by straight lines that run on to the trip's ends."""
    trips, noised = budget.trips, add_noise(budget, Rehearsal(0))
    timeline, points = Timeline.of(trips, budget.windows), as_points(noised.xy_m)
    first, last = (
        np.repeat(at, trips.counts) for at in (timeline.windows.offsets[:-1], timeline.windows.offsets[1:])
    )
    before = (np.searchsorted(timeline.waypoint_s, timeline.fix_s) - 1).clip(first, last - 2)
    span_s = np.maximum(timeline.waypoint_s[before + 1] - timeline.waypoint_s[before], 1)
    share = (timeline.fix_s - timeline.waypoint_s[before]) / span_s
    lines = points[before] + share * (points[before + 1] - points[before])
    return mean_error_m(trips, replace(trips, lonlat=noised.planes.lift(as_xy(lines), trips.trip_of_fix)))


def release_errors_m(trips: Trips) -> dict[str, list[float]]:
    budgets = [Budget(trips, guarantee) for guarantee in GUARANTEES]
    return {
        **{str(order): errors for order, errors in errors_by_order(trips, GUARANTEES).items()},
        "noise-first, as forecast": [float(budget.expected_error_m.mean()) for budget in budgets],
        "noise-first, lines for the BiLSTM": [without_network_m(budget) for budget in budgets],
        "lines between noised fixes": [straight_lines_error_m(trips, each) for each in GUARANTEES],
    }


def prediction_errors_m(trips: Trips) -> dict[str, list[float]]:
    """Over the fixes that every predictor can take on: those with two before them and one after."""
    place, networks, lonlat = places_in(trips.counts), shipped_networks(), trips.lonlat
    at = np.flatnonzero((place >= 2) & (place < np.repeat(trips.counts, trips.counts) - 1))
    guesses = {
        "BiLSTM": predicted(networks.two_way, trips).lonlat[at],
        "one-way LSTM": predicted(networks.one_way, trips).lonlat[at],
        "midpoint of the neighbours": (lonlat[at - 1] + lonlat[at + 1]) / 2,
        "the last step again": 2 * lonlat[at - 1] - lonlat[at - 2],
    }
    return {name: [float(ground_m(lonlat[at], guess).mean())] for name, guess in guesses.items()}


def rule_errors_m(trips: Trips) -> dict[str, list[float]]:
    return {
        f"{balance:g} m/s": [
            mean_error_m(trips, preview(Budget(trips, each, balance_m_per_s=balance))) for each in GUARANTEES
        ]
        for balance in (0.25, 0.5, 1, 2, 4)
    }


def show(title: str, table: dict[str, list[float]]) -> None:
    print(f"\n{title}")
    for name, errors_m in table.items():
        print(f"  {name:36}", *(f"{error_m:9,.1f}" for error_m in errors_m))


def main() -> None:
    chengdu = split_by_time(read_trips(CHENGDU, clean=False))
    porto = replace(split(read_trips(PORTO), SALT)[1], people=None)
    for name, trips in (
        (f"Chengdu, {len(chengdu):,} raw", chengdu),
        (f"Porto, {len(porto):,} held-out", porto),
    ):
        show(f"{name} trips: mean error in metres at ε = 1, 2 and 5", release_errors_m(trips))
        show(f"{name} trips: mean prediction error in metres", prediction_errors_m(trips))
    show("Porto: the waypoint rule's constant, at ε = 1, 2 and 5", rule_errors_m(porto))
    fleet = split_by_time(read_trips(PORTO, clean=False))
    budgets = [Budget(fleet, guarantee) for guarantee in GUARANTEES]
    by_taxi = {
        "noise-first": [mean_error_m(fleet, preview(budget)) for budget in budgets],
        "as forecast": [float(budget.expected_error_m.mean()) for budget in budgets],
    }
    show(f"Porto, raw, one budget for each of {len(budgets[0].trips_an_owner)} taxis", by_taxi)


if __name__ == "__main__":
    main()
