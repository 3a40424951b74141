"""From cleaned trips to a scored model, within a time budget."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
import torch.distributed as dist

from trajforge.devices import choose_device, device_name, process_rank
from trajforge.errors import InputError, ModelError, RequestError
from trajforge.forging import Forge
from trajforge.methods import DEFAULT, method_named
from trajforge.methods.protocol import City, Lesson
from trajforge.model import Model
from trajforge.saved import SAMPLE_TRIPS, Record
from trajforge.scores.evaluation import evaluate
from trajforge.scores.scorecard import VERDICT_TRIPS, verdict_size
from trajforge.scores.summary import Summary
from trajforge.training import Progress, fit
from trajforge.trips import Trips
from trajforge.trips.crowd import CROWD
from trajforge.trips.holdout import held_out

if TYPE_CHECKING:
    from trajforge.roads.network import Roads

LEAST_TRIPS = 200
MOST_RETREATS = 2
MOST_MINUTES = 7 * 24 * 60
STEPS_A_SECOND, MOST_STEPS = 10_000, 3_000_000
"""How much is learned from, in fixes or hundreds of metres: beyond it, a sample shows the city as well."""


def train(
    trips: Trips,
    *,
    minutes: float = 10,
    method: str = DEFAULT,
    roads: "Roads | str | PathLike[str] | None" = None,
    device: str | None = None,
    seed: int = 0,
    credit: str = "",
    beside: Model | None = None,
    checkpoint: str | PathLike[str] | None = None,
    resume: bool = False,
    watch: Callable[[Progress], None] | None = None,
    since: float | None = None,
) -> Model:
    """Learn a city from cleaned trips, then score the result and audit what it leaks.

    `minutes` covers every stage. `roads` adds road scores to the scorecard. `beside` is a model of the same
    trips, whose methods and holdout the new one joins. `checkpoint` is a file for `resume` to go on from.
    `since` is the `time.monotonic()` at which the budget began, if before this call.
    """
    start, budget_s = since or time.monotonic(), minutes * 60
    kind, processor = method_named(method), choose_device(device)
    request = kind.request(seed=seed)
    if not kind.learned:
        raise RequestError(f"{method} shakes real trips and learns nothing. Use it with `generate --trips`.")
    if not 0 < minutes <= MOST_MINUTES:
        raise RequestError(
            f"Training takes more than 0 and at most {MOST_MINUTES:,} minutes; got {minutes:g}."
        )
    _check(trips)
    if isinstance(roads, str | PathLike):
        from trajforge.roads.network import read_roads

        roads = read_roads(roads)
    if roads is not None and not roads.covers(trips.sample(10_000)).any():
        raise InputError("No trip lies within the extent of these roads. Are they of the same city?")
    tell = watch or (lambda _: None)

    tell(Progress("Learning the streets", 0.0))
    city = beside.city if beside else _city(trips, budget_s, seed, credit)
    training, holdout = city.split(trips)
    if beside and (len(training), len(holdout)) != (city.trained_on, beside.summary.holdout_trips):
        raise InputError(f"These are not the trips that {beside.name} learned, so a method cannot join it.")
    summary = beside.summary if beside else Summary.of(training, holdout, city.projection, city.timezone)
    lesson = Lesson(city, training, processor, budget_s, seed)
    with _all_processes(processor), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        learner, stages = kind.prepare(lesson)
        forge = Forge(learner, city, processor, request, city.date)
        forge.first(learner.block)  # builds kernels, which would overstate the time
        trips_per_s, _ = _timed(forge, torch.get_num_threads() * learner.block)
        # A slow method's audit may take half of the time; its scorecard then says that it is not thorough.
        affordable = max(int(trips_per_s * budget_s / 2), verdict_size(len(training)))
        audited = min(max(len(training), VERDICT_TRIPS), affordable)
        scoring_s = 1.2 * audited / trips_per_s + 5 + len(training) / 5000 + (20 if roads else 0)
        spent_s = time.monotonic() - start
        fit_s = max(budget_s - spent_s - scoring_s, budget_s / 4)

        def relay(progress: Progress) -> None:
            share = (spent_s + progress.share * fit_s) / (spent_s + fit_s + scoring_s)
            tell(replace(progress, share=share, preview=forge.first))

        fingerprint = f"{method} {seed} {minutes:g} {hashlib.sha256(training.lonlat.tobytes()).hexdigest()}"
        place = Path(checkpoint) if checkpoint else None
        start -= fit(
            stages, fit_s, seed=seed, watch=relay, checkpoint=place, resume=resume, fingerprint=fingerprint
        )

    tell(Progress("Scoring and auditing", (spent_s + fit_s) / (spent_s + fit_s + scoring_s)))
    model = Model("my-city", city, summary, beside.records if beside else {}, processor)
    for retreats in range(MOST_RETREATS + 1):
        trips_per_s, sample = _timed(forge, audited)
        card = evaluate(
            sample,
            holdout,
            train=training,
            model=model,
            roads=roads,
            usefulness=find_spec("sklearn") is not None,
            points_only=kind.points_only,
            at_verdict_size=True,
        )
        leaks = card.leakage is not None and not card.leakage.passed
        if not (
            leaks and retreats < MOST_RETREATS and learner.warier(replace(lesson, wariness=retreats + 1))
        ):
            break
    if retreats:
        note = f"The audit failed at first, so the model gave up detail; this is try {retreats + 1}."
        card = replace(card, notes=(*card.notes, note))
    settings, tensors = learner.state()
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    took = round((time.monotonic() - start) / 60, 2)
    speed = round(trips_per_s, 1)
    record = Record(settings, tensors, card, took, speed, device_name(processor), sample[:SAMPLE_TRIPS])
    tell(Progress("Done", 1.0))
    return Model(model.name, city, summary, {**model.records, method: record}, processor)


def _check(trips: Trips) -> None:
    if not isinstance(trips, Trips) or trips.kind == "raw":
        raise InputError("Training takes cleaned trips: pass what `trajforge.read_trips(...)` returns.")
    if len(trips) < LEAST_TRIPS:
        raise InputError(f"{len(trips):,} trips are too few to learn a city from; it takes {LEAST_TRIPS}.")
    if len(np.unique(trips.owners)) < CROWD:
        raise InputError(
            f"These trips are of fewer than {CROWD} people or vehicles, so a model could only give them away."
        )


def _city(trips: Trips, budget_s: float, seed: int, credit: str) -> City:
    steps = max(trips.counts.mean(), trips.distance_m.mean() / 100)
    affordable = max(5 * LEAST_TRIPS, int(np.clip(budget_s * STEPS_A_SECOND, 200_000, MOST_STEPS) / steps))
    days = pd.to_datetime(trips.departure_s, unit="s", utc=True).tz_convert(trips.timezone).tz_localize(None)
    day, departures = np.unique(days.to_numpy().astype("datetime64[D]"), return_counts=True)
    return City(
        projection=trips.projection,
        timezone=trips.timezone,
        date=str(day[departures.argmax()]),
        cadence_s=float(np.median(trips.duration_s / np.maximum(trips.counts - 1, 1))),
        salt=seed,
        credit=credit,
        trained_on=min(affordable, int((~held_out(trips, seed)).sum())),
    )


def _timed(forge: Forge, n: int) -> tuple[float, Trips]:
    """Trips a second, and the trips."""
    start = time.perf_counter()
    trips = forge.first(n)
    return n / (time.perf_counter() - start), trips


@contextmanager
def _all_processes(device: torch.device) -> Iterator[None]:
    """Joins the other processes under torchrun, and names a full GPU for what it is."""
    joining = process_rank()[1] > 1 and not dist.is_initialized()
    if joining:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    except torch.OutOfMemoryError:
        raise ModelError("The GPU ran out of memory. Free it, or train with --device cpu.") from None
    finally:
        if joining:
            dist.destroy_process_group()
