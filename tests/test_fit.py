"""The training loop, on a line whose best fit is known."""

import itertools
import math

import pytest
import torch

from trajforge import training
from trajforge.errors import ModelError
from trajforge.training import Stage, fit


def line(spoil=lambda: 1.0, **options):
    net = torch.nn.ParameterList([torch.zeros(())])

    def loss(rng):
        return (net[0] - 2 - rng.normal(0, 0.1)) ** 2 * spoil()

    return Stage("line", net, loss, **{"learning_rate": 0.05, "most_steps": 400, **options})


def test_it_finds_the_best_fit():
    fit([stage := line()], 60)
    assert stage.net[0].item() == pytest.approx(2, abs=0.05)


def test_a_stage_with_no_end_of_its_own_ends_with_the_time():
    reports = []
    fit([line(most_steps=None)], 1, watch=reports.append)
    shares = [report.share for report in reports]
    assert shares
    assert shares == sorted(shares)


def test_a_few_losses_that_are_not_numbers_are_survived():
    step = itertools.count()
    fit([stage := line(lambda: math.nan if next(step) in (150, 160) else 1.0)], 60)
    assert stage.net[0].item() == pytest.approx(2, abs=0.05)


def test_a_loss_that_keeps_diverging_is_named():
    with pytest.raises(ModelError, match="diverged"):
        fit([line(lambda: math.nan)], 60)


def test_it_stops_at_the_best_check_once_checks_worsen():
    step = itertools.count()
    stage = line(
        lambda: next(step) * 0 + 1.0, learning_rate=0.01, check=lambda: abs(stage.net[0].item() - 0.5)
    )
    fit([stage], 60)
    assert stage.net[0].item() == pytest.approx(0.5, abs=0.12)
    assert next(step) < 300


def test_an_interrupted_run_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SAVE_EVERY_S", 0)
    step, options = itertools.count(1), {"checkpoint": tmp_path / "run", "fingerprint": "a"}

    def spoil():
        if next(step) == 101:
            raise KeyboardInterrupt
        return 1.0

    with pytest.raises(KeyboardInterrupt):
        fit([line(spoil, most_steps=150)], 600, **options)
    with pytest.raises(ModelError, match="other trips"):
        fit([line()], 600, **{**options, "fingerprint": "b"}, resume=True)
    spent_s = fit([stage := line(spoil, most_steps=150)], 600, **options, resume=True)
    assert spent_s == pytest.approx(400)
    assert next(step) == 152
    assert stage.net[0].item() == pytest.approx(2, abs=0.2)
