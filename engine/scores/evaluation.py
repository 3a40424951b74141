"""Score forged trips against real ones, or against a model's summary of them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from trajforge.errors import InputError, RequestError
from trajforge.scores.bins import DIVERGENCES, POINT_DIVERGENCES, Binned
from trajforge.scores.hourly import Hourly, side_by_side
from trajforge.scores.leakage import audit
from trajforge.scores.reference import Reference
from trajforge.scores.scorecard import Scorecard, verdict_size
from trajforge.scores.summary import Summary
from trajforge.trips import Trips

if TYPE_CHECKING:
    from trajforge.roads.network import Roads

MOST_ON_ROADS = 10_000
"""Road shares are taken on a random sample of at most so many trips, good to a percentage point."""


class Trained(Protocol):
    """What an evaluation needs of a model."""

    @property
    def summary(self) -> Summary: ...

    def split(self, trips: Trips) -> tuple[Trips, Trips]: ...


def evaluate(
    forged: Trips,
    real: Trips | None = None,
    *,
    train: Trips | None = None,
    model: Trained | None = None,
    roads: "Roads | None" = None,
    usefulness: bool = False,
    points_only: bool = False,
    at_verdict_size: bool = False,
) -> Scorecard:
    """Score `forged` against a holdout, which is one of:

    - all of `real`; floors, ratios, leakage and usefulness then need `train`;
    - the summary of `model`, which gives divergences and floors;
    - the held-out fifth of `real`, the file that `model` was trained on, which gives everything.

    `points_only` is for a method that makes no trips, and leaves out all that needs one. With
    `at_verdict_size` divergences are of the first trips, as many as a verdict takes; the audit takes all.
    """
    if not len(forged):
        raise InputError("There are no forged trips to score.")
    if not np.isfinite(forged.lonlat).all():
        raise InputError("Some forged fixes have no finite position, as after a training run that diverged.")
    points_only = points_only or len(forged.time_s) == len(forged)
    train, holdout = real_sides(real, train, model)
    if holdout is not None:
        frame = model.summary.frame if model else None
        reference = Reference.counted(train, holdout, frame=frame, measures=DIVERGENCES.values())
    elif model is not None:
        reference = model.summary

    judged = forged[: verdict_size(reference.training_trips)] if at_verdict_size else forged
    card = score(judged, reference, points_only=points_only)
    if points_only:
        card = _noted(card, "These are points, not trips, so scores of trips and the audit are left out.")
    elif model and reference.holdout_trips != model.summary.holdout_trips:
        card = _noted(
            card, "The real trips are not the file that the model was trained on, so there is no audit."
        )
    elif train and holdout:
        leakage = audit(forged, train, holdout)
        card = replace(
            card, leakage=leakage, scores={**card.scores, "membership_auc": leakage.membership_auc.value}
        )
    if usefulness and not points_only:
        card = _with_usefulness(card, forged, train, holdout, reference)
    return card if roads is None else _with_roads(card, forged, holdout, roads, points_only)


def real_sides(
    real: Trips | None, train: Trips | None, model: Trained | None
) -> tuple[Trips | None, Trips | None]:
    """(training, holdout) from the arguments of `evaluate`. Without a holdout there is a model's summary."""
    if real is None and (model is None or train is not None):
        raise RequestError("Give real trips to compare with (--real), or a model alone (--model).")
    if real is not None and model is not None and train is None:
        return model.split(real)
    return train, real


def score(forged: Trips, reference: Reference, *, points_only: bool = False) -> Scorecard:
    """The divergences and their floors alone: quick enough for every change of a slider."""
    binned = Binned(forged, reference.frame)
    measures = {key: DIVERGENCES[key] for key in (POINT_DIVERGENCES if points_only else DIVERGENCES)}
    floors = {key: reference.floor(measure, len(forged)) for key, measure in measures.items()}
    card = Scorecard(
        forged_trips=len(forged),
        holdout_trips=reference.holdout_trips,
        training_trips=reference.training_trips,
        scores={key: reference.divergence(binned, measure) for key, measure in measures.items()},
        floor={key: floor for key, floor in floors.items() if floor is not None} or None,
        snapped=forged.snapped,
    )
    if len(forged) > card.verdict_trips > 0:
        return replace(
            card, judged=score(forged.sample(card.verdict_trips), reference, points_only=points_only)
        )
    return card


def _with_roads(
    card: Scorecard, forged: Trips, real: Trips | None, roads: "Roads", points_only: bool
) -> Scorecard:
    from trajforge.scores.roads import road_scores, were_snapped

    forged, real = forged.sample(MOST_ON_ROADS), real.sample(MOST_ON_ROADS) if real else None
    # Where real trips fit the roads, it is the model that is at fault, and the other scores stand.
    if real and roads.covers(real).any() and not roads.covers(forged).any():
        return _noted(card, "Every forged trip leaves the roads' extent, so there are no road scores.")

    def of(trips: Trips) -> dict[str, float]:
        shares = road_scores(trips, roads, match=not points_only)
        return {key: share for key, share in shares.items() if key == "on_road_points" or not points_only}

    return replace(
        card,
        scores={**card.scores, **of(forged)},
        real_road_scores=of(real) if real else None,
        snapped=card.snapped or were_snapped(forged, roads),
    )


def _with_usefulness(
    card: Scorecard, forged: Trips, train: Trips | None, holdout: Trips | None, reference: Reference
) -> Scorecard:
    card = replace(card, hours=side_by_side(reference.hourly, Hourly.of(forged, reference.frame.timezone)))
    if not train or not holdout:
        return _noted(card, "The two tasks of usefulness need real training trips and a holdout.")
    from trajforge.scores.usefulness import measure_usefulness

    try:
        return replace(card, usefulness=measure_usefulness(forged, train, holdout, reference.frame))
    except InputError as error:
        return _noted(card, str(error))


def _noted(card: Scorecard, note: str) -> Scorecard:
    return replace(card, notes=(*card.notes, note))
