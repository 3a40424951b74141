import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from cities import grid_city
from rich.console import Console

from trajforge.scores.evaluation import evaluate
from trajforge.scores.report import report_html
from trajforge.scores.summary import Summary
from trajforge.scores.terminal import scorecard_table
from trajforge.trips import Trips

TRAIN, HOLDOUT, STRANGERS = grid_city(600, 1), grid_city(300, 2), grid_city(600, 3)
MODEL = SimpleNamespace(summary=Summary.of(TRAIN, HOLDOUT, HOLDOUT.projection, "Europe/Lisbon"))


@pytest.fixture(scope="module")
def card():
    return evaluate(STRANGERS, HOLDOUT, train=TRAIN, usefulness=True)


def printed(*cards):
    console = Console(width=80, record=True)
    console.print(scorecard_table(*cards))
    return " ".join(console.export_text().split())


def test_real_strangers_teach_as_well_as_training_trips_and_better_than_a_guess(card):
    for task in card.usefulness.values():
        assert task.ratio == pytest.approx(1, abs=0.15)
        assert task.forged < 0.8 * task.constant


def test_trips_at_half_speed_teach_travel_time_badly_and_show_in_every_hour():
    start_s = np.repeat(STRANGERS.departure_s, STRANGERS.counts)
    slow = replace(STRANGERS, time_s=start_s + 2 * (STRANGERS.time_s - start_s))
    card = evaluate(slow, HOLDOUT, train=TRAIN, usefulness=True)
    assert card.usefulness["travel_time"].ratio > 4
    assert card.usefulness["destination"].ratio < 1.15
    busy = [hour for hour in card.hours if hour.real_share > 0.05]
    assert [hour.forged_km_h / hour.real_km_h for hour in busy] == pytest.approx([0.5] * len(busy), abs=0.06)


def test_rush_hours_come_from_the_summary_alone_in_the_citys_time():
    card = evaluate(STRANGERS, model=MODEL, usefulness=True)
    assert card.usefulness is None
    assert "need real training trips" in card.notes[0]
    # The simulated peaks are at 8 and 17 UTC, an hour later in a Lisbon summer.
    morning = card.hours[3:14]
    assert np.average(
        [hour.hour + 0.5 for hour in morning], weights=[hour.real_share for hour in morning]
    ) == pytest.approx(9, abs=0.4)
    assert (card.hours[1].real_share, card.hours[1].real_km_h) == (0, None)


def test_too_few_trips_for_the_tasks_is_a_note_and_no_error():
    assert "at least 100" in evaluate(STRANGERS[:20], HOLDOUT, train=TRAIN, usefulness=True).notes[0]


def test_the_terminal_shows_scores_beside_floors_and_leakage_beside_both(card):
    text = printed(card)
    assert (
        f"js_flow {card.scores['js_flow']:.4f} {card.floor['js_flow']:.4f} {card.ratios['js_flow']:.2f}"
        in text
    )
    for words in (card.verdict, "The audit passed", "Constant guess", "Speed, forged"):
        assert words in text
    assert "…" not in text
    assert "Leakage was not tested" in printed(evaluate(STRANGERS, HOLDOUT))


def test_the_models_own_audit_never_passes_for_one_of_the_trips_at_hand(card):
    assert "These trips were not audited" in printed(evaluate(TRAIN, model=MODEL), card)


def test_the_report_stands_alone_and_holds_no_trip(card):
    html = report_html(card, STRANGERS, HOLDOUT, train=TRAIN, title="<script>x</script>", credit="A & B")
    assert html.count("data:image/png;base64,") == 6
    text = re.sub(r'"data:image/png[^"]+"', "", html)
    assert not re.search(r"<script|<link|https?:|url\(|41\.1\d{3}|8\.6\d{3}", text)
    for words in ("&lt;script&gt;", "A &amp; B", card.verdict, f"{card.floor['js_traj']:.4f}", "Lone places"):
        assert words in text


def test_a_report_of_a_copier_says_so_and_one_of_a_few_points_still_opens():
    copied = evaluate(TRAIN, HOLDOUT, train=TRAIN)
    assert "The audit failed" in report_html(copied, TRAIN, model=MODEL)
    points = Trips(TRAIN.lonlat[:2], TRAIN.time_s[:2], np.arange(3), np.arange(2))
    html = report_html(evaluate(points, HOLDOUT[:2]), points, HOLDOUT[:2])
    assert "No verdict" in html
    assert "Distributions" not in html
