"""The pages with real trips loaded or downloaded, and with street tiles, in Chromium."""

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


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module")
def loaded(model, tiles, tmp_path_factory):
    """A dashboard started with --trips. No real trip is in the project, so forged ones play the part."""
    folder = tmp_path_factory.mktemp("loaded")
    model.generate(400, seed=9).write(folder / "trips.csv")
    # Our settings must win over those of the folder that the dashboard starts from.
    (folder / ".streamlit").mkdir()
    (folder / ".streamlit" / "config.toml").write_text("[server]\nport = 1\n")
    with Server(folder, "--trips", "trips.csv", env={"TRAJFORGE_TILES": tiles[0]}) as server:
        yield server


def test_real_trips_get_the_same_conditions_and_tiles_wait_to_be_asked_for(visit, loaded, tiles):
    asked = tiles[1]
    visitor = visit("?trips=300&view=Side+by+side&km=2&km=6", loaded, reduced_motion="reduce")
    page = visitor.page
    met, every = re.search(
        r"(\d+) of the (\d+) real trips", page.get_by_test_id("stMain").inner_text()
    ).groups()
    assert 50 < int(met) < int(every) - 50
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


def test_even_a_few_real_trips_that_meet_the_conditions_are_the_real_side(visit, loaded):
    visitor = visit("heatmaps?trips=100&after=14:00&before=15:00", loaded)
    met = re.search(r"(\d+) of the \d+ real trips", visitor.page.get_by_test_id("stMain").inner_text())[1]
    assert f"Real: {met} trips" in visitor.map().inner_text()
    assert visitor.problems() == []


def test_a_method_without_steps_offers_one_that_has_them(visit, loaded, model):
    visitor = visit("steps?trips=100&method=gp", loaded)
    visitor.page.get_by_role("button", name=f"Switch to {model.methods[0]}").click()
    assert f"{model.sampling(model.methods[0]).steps} steps" in visitor.map("steps_map").inner_text()


def test_the_tasks_of_usefulness_are_run_on_the_sample(visit, loaded):
    visitor = visit("usefulness?trips=100", loaded)
    visitor.page.get_by_text("trained on 100 trips of each kind").wait_for()
    assert visitor.page.get_by_text("times the error of training on real trips").count() == 2
    assert visitor.problems() == []


def test_in_public_one_button_fetches_portos_trips_and_can_try_again(visit, archive, tmp_path):  # noqa: F811
    published = archive.read_bytes()
    archive.unlink()
    with Server(tmp_path, "--public") as server:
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
