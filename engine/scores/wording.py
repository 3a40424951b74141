"""A scorecard in sentences and rows of text, so that terminal, dashboard and report say the same."""

from collections.abc import Mapping
from dataclasses import dataclass

from trajforge.scores.bins import DIVERGENCES
from trajforge.scores.leakage import Leakage, LeakTest
from trajforge.scores.names import NAMES
from trajforge.scores.scorecard import Scorecard, Task

NONE = "–"
NO_AUDIT = (
    "Leakage was not tested: the audit needs the training trips and a holdout. Copies would score perfectly."
)
SAVED = "Measured when the model was trained, on other trips that it forged."
ROAD_SCORES = ("on_road_points", "on_road_trips", "match_rate")


@dataclass(frozen=True)
class Row:
    key: str
    cells: tuple[str, ...]
    alarming: bool = False

    @property
    def label(self) -> str:
        return NAMES[self.key].label

    @property
    def help(self) -> str:
        return NAMES[self.key].help


@dataclass(frozen=True)
class Table:
    """Text, ready to show. `columns` head the rows' cells, and `title` their labels."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]


def verdict_sentence(card: Scorecard) -> str:
    judged = card.judged or card
    if judged.realism_ratio is None or judged.worst_score is None:
        if card.floor is None:
            return "No verdict: divergences mean little without floors, which need real training trips."
        return "No verdict: the realism ratio needs whole trips."
    worst = NAMES[judged.worst_score].label.lower()
    figures = (
        f"realism ratio {judged.realism_ratio:.2f} on {judged.forged_trips:,} forged trips, where 1.00 is as "
        f"good as real. The worst ratio is {judged.worst_ratio:.2f} ({worst})."
    )
    if card.verdict is None:
        return f"No verdict under {card.verdict_trips:,} trips, since small samples flatter: {figures}"
    return f"{card.verdict}: {figures}"


def audit_sentence(leakage: Leakage | None, saved: Leakage | None = None) -> str:
    """`saved` is the audit from the model's training, which is no audit of the trips at hand."""
    if leakage is None and saved:
        return f"These trips were not audited; the model was, in training. {audit_sentence(saved)}"
    if leakage is None:
        return NO_AUDIT
    if failed := [NAMES[key].label.lower() for key, test in leakage.tests.items() if test.failed]:
        return (
            f"The audit failed ({'; '.join(failed)}): forged trips come nearer to trips that were trained on "
            "than to others. Do not share them, or the model."
        )
    if not leakage.thorough:
        return (
            f"The audit found no leak, but in only {leakage.forged_trips:,} forged trips. Forge at least as "
            f"many as were trained on ({leakage.training_trips:,}) before relying on it."
        )
    return (
        f"The audit passed: {leakage.forged_trips:,} forged trips come no nearer to those trained on than to "
        "those held out, within the tests' limits. That is a test, not a guarantee."
    )


def score_table(card: Scorecard) -> Table:
    floor, ratios = card.floor or {}, card.ratios or {}
    rows = [
        Row(
            key,
            (f"{card.scores[key]:.4f}", _figure(floor.get(key), ".4f"), _figure(ratios.get(key), ".2f")),
            alarming=ratios.get(key, 1) > 3,
        )
        for key in DIVERGENCES
        if key in card.scores
    ]
    if card.realism_ratio is not None:
        rows.append(Row("realism_ratio", ("", "", f"{card.realism_ratio:.2f}")))
    title = f"{card.forged_trips:,} forged{' and snapped' * card.snapped}, {card.holdout_trips:,} real"
    return Table(title, ("Divergence", "Floor", "Ratio"), tuple(rows))


def road_table(card: Scorecard) -> Table | None:
    real = card.real_road_scores or {}
    rows = tuple(
        Row(key, (f"{card.scores[key]:.1%}", _figure(real.get(key), ".1%")))
        for key in ROAD_SCORES
        if key in card.scores
    )
    return Table("Roads", ("Snapped" if card.snapped else "Not snapped", "Real"), rows) if rows else None


def audit_table(leakage: Leakage) -> Table:
    rows = tuple(Row(key, _audit_cells(test), alarming=test.failed) for key, test in leakage.tests.items())
    return Table("Leakage", ("Trained on", "Held out", "Value (95% interval)", "p", "Result"), rows)


def task_table(tasks: Mapping[str, Task]) -> Table:
    rows = tuple(
        Row(
            key,
            (
                *(f"{error:,.0f} {task.unit}" for error in (task.forged, task.real, task.constant)),
                f"{task.ratio:.2f}",
            ),
        )
        for key, task in tasks.items()
    )
    title = f"Error, trained on {next(iter(tasks.values())).trained_on:,} trips"
    return Table(title, ("Forged", "Real", "Constant guess", "Forged ÷ real"), rows)


def _audit_cells(test: LeakTest) -> tuple[str, ...]:
    if test.training_hits is None:
        sides = f"{test.training:,}", f"{test.holdout:,}"
        value = f"{test.value:.3f} ({test.low:.3f} to {test.high:.3f})"
    else:
        sides = f"{test.training_hits:,} of {test.training:,}", f"{test.holdout_hits:,} of {test.holdout:,}"
        value = f"{test.value:+.1%} ({test.low:+.1%} to {test.high:+.1%})"
    if not test.training or not test.holdout:
        return *sides, NONE, NONE, "none to test"
    p_value = f"{test.p_value:.3f}" if test.p_value >= 0.001 else "<0.001"
    return *sides, value, p_value, "FAILED" if test.failed else "passed"


def _figure(value: float | None, style: str) -> str:
    return NONE if value is None else format(value, style)
