"""The real side that the current sample is compared with."""

from dataclasses import dataclass

from trajforge.dashboard import state
from trajforge.dashboard.host import Sample
from trajforge.scores.evaluation import score
from trajforge.scores.reference import Reference
from trajforge.scores.scorecard import Scorecard
from trajforge.trips import Trips

LEAST_HELD_OUT = 10


@dataclass(frozen=True, eq=False)
class RealSide:
    trips: Trips | None
    """The loaded real trips that meet the conditions."""
    reference: Reference
    alike: bool = True
    """False where the forged trips have conditions, and the reference is the whole city all the same."""
    note: str = ""


def real_side() -> RealSide:
    city, conditions = state.city(), state.order().conditions
    model = city.model

    def find() -> RealSide:
        if not conditions:
            return RealSide(city.trips, model.summary)
        if city.trips is None:
            note = "No real trips are loaded to apply the conditions to, so the real side is the whole city."
            return RealSide(None, model.summary, False, note)
        met = city.trips[conditions.met_by(city.trips, model.city.timezone)]
        note = f"{len(met):,} of the {len(city.trips):,} real trips meet the same conditions."
        if not len(met):
            return RealSide(met, model.summary, False, f"{note} Heatmaps show the whole city as real.")
        train, holdout = model.split(met)
        if len(holdout) < LEAST_HELD_OUT:
            note += " Too few are held out for a ratio, so the real side is all of them."
            return RealSide(met, Reference.counted(None, met, frame=model.summary.frame), True, note)
        return RealSide(met, Reference.counted(train, holdout, frame=model.summary.frame), True, note)

    return state.recall("real_side", (model, city.trips, conditions), find)


def scorecard(sample: Sample, name: str = "scorecard") -> Scorecard:
    reference = real_side().reference
    return state.recall(
        name, (sample, reference), lambda: score(sample.trips, reference, points_only=sample.points_only)
    )
