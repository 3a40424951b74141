"""Heatmaps, Diffusion and Sampling steps, in Chromium."""

import re

import numpy as np
from browser import painted
from PIL import Image
from test_dashboard import hover_over

from trajforge.dashboard.colours import FORGED, REAL
from trajforge.scores.heatmaps import heatmap


def test_heatmaps_show_the_engines_figures_at_each_grid(visit, model):
    visitor = visit("heatmaps?trips=300", theme="dark")
    page, forged = visitor.page, model.generate(300)
    visitor.map()
    with visitor.redrawing():
        page.get_by_text("8×8", exact=True).click()
    grid = heatmap(forged, model.summary, "points", 8)
    assert f"{grid.divergence:.4f}" in visitor.settle().page.get_by_test_id("stMetric").first.inner_text()

    real = np.array_split(visitor.settle().pixels(), 3, axis=1)[0]
    busy = painted(real, "#fde725") | painted(real, "#5ec962") | painted(real, "#21918c")
    assert busy.sum() > 500
    shown = re.search(r"Real\s+([\d.]+)%\s+Forged\s+([\d.]+)%", hover_over(visitor, busy))
    cells = 100 * np.stack([grid.real, grid.forged], axis=-1)[grid.real > 0]
    assert np.abs(cells - np.array(shown.groups(), dtype=float)).max(axis=1).min() < 0.02
    page.locator(".js-plotly-plot").nth(3).wait_for()
    assert visitor.problems() == []


def test_noise_condenses_into_trips_with_no_server_traffic(visit):
    visitor = visit("diffusion?few=30", reduced_motion="reduce")
    page, position = visitor.page, visitor.map().get_by_label("Position")
    noise = painted(visitor.pixels(), FORGED)
    visitor.traffic.clear()
    page.get_by_label("Speed").select_option("4")
    page.get_by_role("button", name="Play").click()
    visitor.map().get_by_text("no noise").wait_for()
    clean = painted(visitor.settle().pixels(), FORGED)
    position.fill("0")
    np.testing.assert_array_equal(painted(visitor.settle().pixels(), FORGED), noise)
    assert visitor.traffic == []
    assert clean.sum() > 1000
    assert (clean & noise).sum() < 0.3 * clean.sum()

    with Image.open(visitor.download("Save as GIF")) as gif:
        assert gif.n_frames == int(position.get_attribute("max")) + 1
    with visitor.redrawing():
        page.get_by_text("Forward: add noise").click()
    assert "starts from forged ones" in page.get_by_test_id("stMain").inner_text()
    assert "no noise" in visitor.map().inner_text()
    with visitor.settle().redrawing():
        page.get_by_text("1 trip", exact=True).click()
    assert painted(visitor.settle().pixels(), FORGED).sum() > 200
    assert visitor.problems() == []


def test_methods_shows_every_shipped_method_beside_the_real_city(visit, model):
    visitor = visit("methods?trips=100")
    assert visitor.map().locator(".panels b").all_inner_texts() == ["Real", *model.methods]
    panels = [panel for row in np.array_split(visitor.pixels(), 2) for panel in np.array_split(row, 4, 1)]
    assert painted(panels[0], REAL).sum() > 500
    assert min(painted(panel, FORGED).sum() for panel in panels[1:7]) > 500
    assert visitor.problems() == []


def test_steps_are_compared_measured_and_recommended(visit):
    visitor = visit("steps?trips=100")
    page = visitor.page
    left, right = (painted(side, FORGED) for side in np.array_split(visitor.pixels(), 2, axis=1))
    assert min(left.sum(), right.sum()) > 2000

    page.get_by_role("button", name="Measure time and quality").click()
    use = page.get_by_role("button", name=re.compile(r"Use \d+ steps"))
    steps = use.inner_text().split()[1]
    page.locator(".js-plotly-plot").nth(2).wait_for()
    use.click()
    assert visitor.settle().map().locator(".panels b").first.inner_text().startswith(f"{steps} steps")
    assert visitor.problems() == []
