"""Heatmaps, Diffusion and Sampling steps, and the maps with real trips and tiles, in Chromium."""

import io
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from browser import Server, painted
from PIL import Image
from test_dashboard import hover_over
from test_download import archive  # noqa: F401  (a fixture)

from trajforge.dashboard.colours import FORGED, REAL
from trajforge.scores.heatmaps import heatmap


def test_heatmaps_show_the_engines_figures_at_each_grid(visit, model):
    visitor = visit("heatmaps?trips=300", theme="dark")
    page, forged = visitor.page, model.generate(300)
    with visitor.redrawing():
        page.get_by_text("8×8", exact=True).click()
    grid = heatmap(forged, model.summary, "points", 8)
    assert f"{grid.divergence:.4f}" in page.get_by_test_id("stMetric").first.inner_text()

    real = np.array_split(visitor.settle().pixels(), 3, axis=1)[0]
    busiest = painted(real, "#fde725")
    assert busiest.sum() > 500
    shown = re.search(r"Real\s+([\d.]+)%\s+Forged\s+([\d.]+)%", hover_over(visitor, busiest))
    cell = np.unravel_index(grid.real.argmax(), grid.real.shape)
    assert list(map(float, shown.groups())) == pytest.approx(
        [100 * grid.real[cell], 100 * grid.forged[cell]], abs=0.02
    )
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


@pytest.fixture
def tiles():
    """A tile server on loopback whose world is black, and the paths that it was asked for."""
    png, asked = io.BytesIO(), []
    Image.new("RGB", (256, 256)).save(png, "PNG")

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "image/png")
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(png.getvalue())

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png", asked
        server.shutdown()


def test_real_trips_get_the_same_conditions_and_tiles_wait_to_be_asked_for(visit, model, tiles, tmp_path):
    address, asked = tiles
    # No real trip is in the project, so forged ones play the part.
    model.generate(400, seed=9).write(tmp_path / "trips.csv")
    # Our settings must win over those of the folder that the dashboard starts from.
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "config.toml").write_text("[server]\nport = 1\n")
    with Server(tmp_path, "--trips", "trips.csv", env={"TRAJFORGE_TILES": address}) as server:
        visitor = visit("?trips=300&view=Side+by+side&km=2&km=6", server, reduced_motion="reduce")
        page = visitor.page
        met, loaded = re.search(
            r"(\d+) of the (\d+) real trips", page.get_by_test_id("stMain").inner_text()
        ).groups()
        assert 50 < int(met) < int(loaded) - 50
        real, forged = np.array_split(visitor.pixels(), 2, axis=1)
        assert min(painted(real, REAL).sum(), painted(forged, FORGED).sum()) > 2000
        assert 2 <= float(re.search(r"([\d.]+) km", hover_over(visitor, painted(real, REAL))).group(1)) <= 6

        with visitor.redrawing():
            page.get_by_text("Play the day").click()
        busiest = painted(visitor.settle().pixels(), FORGED)
        assert 20 < busiest.sum() < painted(forged, FORGED).sum()
        visitor.map().get_by_label("Position").fill("3")
        assert (painted(visitor.settle().pixels(), FORGED) != busiest).sum() > 20

        assert asked == []
        page.get_by_text("Street tiles", exact=True).click()
        visitor.map().get_by_text("© OpenStreetMap").wait_for()
        for _ in range(30):
            if np.median(visitor.settle().pixels()) < 200:
                break
        assert np.median(visitor.pixels()) < 200
        assert re.fullmatch(r"/\d+/\d+/\d+\.png", asked[0])


def test_one_button_fetches_portos_trips_and_a_failure_can_be_tried_again(visit, archive, tmp_path):  # noqa: F811
    published = archive.read_bytes()
    archive.unlink()
    with Server(tmp_path) as server:
        visitor = visit("?trips=100", server)
        button = visitor.page.get_by_role("button", name="Get Porto's real trips").first
        button.click()
        visitor.page.get_by_text("could not be downloaded (404)").wait_for()
        archive.write_bytes(published)
        with visitor.redrawing():
            button.click()
        visitor.page.get_by_text("400 real trips loaded").wait_for()
        assert visitor.map().get_by_role("checkbox", name="Real", exact=True).is_checked()
        assert visitor.settle().problems() == []
