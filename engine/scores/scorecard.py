"""The result of an evaluation: scores, their floors, and what they come to."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from statistics import geometric_mean
from typing import Any

from trajforge.scores.bins import DIVERGENCES
from trajforge.scores.hourly import Hour
from trajforge.scores.leakage import Leakage, LeakTest

VERDICT_TRIPS = 4000
LEAST_FLOOR = 0.005
GRADES = (
    # Words, and the highest realism ratio and worst ratio that earn them.
    ("As good as real", 1.1, 1.5),
    ("Close to real", 1.35, 3.0),
    ("A rough likeness", 2.0, 6.0),
)


def verdict_size(training_trips: int) -> int:
    """How many forged trips a verdict is on. Fewer would flatter."""
    return min(VERDICT_TRIPS, training_trips)


def ratio_of(score: float, floor: float) -> float:
    return max(1.0, score / max(floor, LEAST_FLOOR))


@dataclass(frozen=True)
class Task:
    """The mean error on the real holdout of one model trained three ways."""

    unit: str
    forged: float
    real: float
    constant: float
    trained_on: int

    @property
    def ratio(self) -> float:
        """Forged-trained error over real-trained error."""
        return self.forged / max(self.real, 1e-9)


@dataclass(frozen=True)
class Scorecard:
    """Whatever needs real trips that were not at hand is None."""

    forged_trips: int
    holdout_trips: int
    training_trips: int
    scores: Mapping[str, float]
    floor: Mapping[str, float] | None = None
    judged: "Scorecard | None" = None
    """Where more trips were scored than a verdict takes: the scores of a random sample of that size."""
    leakage: Leakage | None = None
    real_road_scores: Mapping[str, float] | None = None
    usefulness: Mapping[str, Task] | None = None
    hours: tuple[Hour, ...] | None = None
    snapped: bool = False
    notes: tuple[str, ...] = ()

    @property
    def ratios(self) -> dict[str, float] | None:
        if self.floor is None:
            return None
        return {key: ratio_of(self.scores[key], floor) for key, floor in self.floor.items()}

    @property
    def realism_ratio(self) -> float | None:
        """None unless all nine divergences have a floor."""
        ratios = self.ratios
        return geometric_mean(ratios.values()) if ratios and len(ratios) == len(DIVERGENCES) else None

    @property
    def worst_score(self) -> str | None:
        """The key of the highest ratio."""
        ratios = self.ratios
        return max(ratios, key=ratios.__getitem__) if ratios else None

    @property
    def worst_ratio(self) -> float | None:
        return max(self.ratios.values()) if self.ratios else None

    @property
    def verdict_trips(self) -> int:
        return verdict_size(self.training_trips)

    @property
    def verdict(self) -> str | None:
        """A few words, or None for too small a sample. Copying scores perfectly, so a leak overrules them."""
        card = self.judged or self
        realism, worst = card.realism_ratio, card.worst_ratio
        if realism is None or worst is None or card.forged_trips < self.verdict_trips:
            return None
        if self.leakage and not self.leakage.passed:
            return "Leaks training trips"
        return next(
            (words for words, most, at_worst in GRADES if realism <= most and worst <= at_worst),
            "Far from real",
        )

    def to_json(self) -> dict[str, Any]:
        derived = ("ratios", "realism_ratio", "worst_ratio", "worst_score", "verdict")
        data = asdict(self) | {name: getattr(self, name) for name in derived}
        data["judged"] = self.judged and self.judged.to_json()
        data["notes"] = list(self.notes)
        if self.leakage:
            data["leakage"] |= {"passed": self.leakage.passed, "thorough": self.leakage.thorough}
            for key, test in self.leakage.tests.items():
                data["leakage"][key]["failed"] = test.failed
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Scorecard":
        given = _own(cls, data)
        given["notes"] = tuple(data.get("notes", ()))
        if judged := data.get("judged"):
            given["judged"] = cls.from_json(judged)
        if leakage := data.get("leakage"):
            tests = {key: LeakTest(**_own(LeakTest, t)) for key, t in leakage.items() if isinstance(t, dict)}
            given["leakage"] = Leakage(**_own(Leakage, {**leakage, **tests}))
        if tasks := data.get("usefulness"):
            given["usefulness"] = {key: Task(**task) for key, task in tasks.items()}
        if hours := data.get("hours"):
            given["hours"] = tuple(Hour(**hour) for hour in hours)
        return cls(**given)


def _own(kind: Any, data: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that are fields of a dataclass, without those derived from them."""
    return {each.name: data[each.name] for each in fields(kind) if each.name in data}
