"""Scoring, the audit and the report, on Porto and on ten times as many of San Francisco's trips."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist, jensenshannon
from timing import DATA, Row, timed

from trajforge.scores.evaluation import evaluate, score
from trajforge.scores.heatmaps import heatmap
from trajforge.scores.leakage import POINTS, audit
from trajforge.scores.report import report_html
from trajforge.scores.summary import Summary
from trajforge.scores.usefulness import measure_usefulness
from trajforge.trips import Trips
from trajforge.trips.holdout import split
from trajforge.trips.read import read_trips

BRUTE_FORCE_TRIPS = 500


def rows() -> Iterator[Row]:
    porto = read_trips(DATA / "porto" / "trips.csv")
    audit(porto[:50], porto[50:100], porto[100:150])  # So that no row pays for an import.
    yield from _city("Porto", porto)
    large = read_trips(DATA / "san_francisco" / "trips.parquet").sample(10 * len(porto))
    yield from _city("San Francisco", large)


def _city(name: str, trips: Trips) -> Iterator[Row]:
    """Half of the training trips stand in for forged ones: they are as costly to score as a good model's."""
    both, holdout = split(trips, 0)
    train, forged = both[::2], both[1::2]
    seconds, summary = timed(lambda: Summary.of(both, holdout, trips.projection, trips.timezone))
    plain_s = timed(lambda: _one_plain_score(both, holdout))[0]
    yield Row(
        f"Summarise {len(trips):,} trips, {name}", "Python", seconds, "one score by NumPy, no floor", plain_s
    )

    for n in (2000, 20_000) if name == "Porto" else ():
        sample = both[np.arange(n) % len(both)]
        plain_s = timed(partial(_one_plain_score, sample, holdout))[0]
        for job, work in (("Nine scores and floors", score), ("A heatmap with its noise test", heatmap)):
            seconds = timed(partial(work, sample, summary))[0]
            yield Row(f"{job}, {n:,} trips", "Python", seconds, "one score by NumPy, no floor", plain_s)

    size = f"{len(forged):,} forged trips, {name}"
    seconds = timed(lambda: audit(forged, train, holdout))[0]
    brute_s = _brute_force_s(forged, Trips.concat([train, holdout]))
    yield Row(
        f"Leakage audit, {size}",
        "Python",
        seconds,
        f"all pairs, from {BRUTE_FORCE_TRIPS} real trips",
        brute_s,
    )

    card_s, card = timed(lambda: evaluate(forged, holdout, train=train))
    for job, rest in (
        ("Usefulness", lambda: measure_usefulness(forged, train, holdout, summary.frame)),
        ("HTML report", lambda: report_html(card, forged, holdout, train=train)),
    ):
        yield Row(f"{job}, {size}", "Python", timed(rest)[0], "scores, floors and audit", card_s)


def _one_plain_score(forged: Trips, real: Trips) -> float:
    """js_traj alone, as one would write it in a notebook."""
    box = np.quantile(real.lonlat, [0.005, 0.995], axis=0).T
    counts = (np.histogram2d(*side.lonlat.T, 16, box)[0].ravel() for side in (forged, real))
    return float(jensenshannon(*counts, base=2) ** 2)


def _brute_force_s(forged: Trips, real: Trips) -> float:
    """Seconds to find each real trip's nearest forged one by trying them all, scaled up from a few."""
    ours, theirs = (
        side.evenly_spaced(POINTS, real.projection) for side in (forged, real[:BRUTE_FORCE_TRIPS])
    )
    ours, theirs = ours.reshape(len(ours), -1), theirs.reshape(len(theirs), -1)
    return timed(lambda: cdist(theirs, ours).min(axis=1))[0] * len(real) / BRUTE_FORCE_TRIPS
