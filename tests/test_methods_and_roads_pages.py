"""The Methods and Roads pages, and Privacy with trips loaded, in a real browser on a simulated city."""

import re

import pytest
from browser import Server, painted
from cities import grid_city
from streets import grid_ways, overpass, overpass_answer

import trajforge
from trajforge.dashboard import colours


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A dashboard with real trips and a briefly trained VAE, no roads, and a roads server on loopback."""
    folder = tmp_path_factory.mktemp("town")
    grid_city(500).write(folder / "trips.csv")
    trips = trajforge.read_trips(folder / "trips.csv")
    trajforge.train(trips, method="vae", minutes=0.04).save(folder / "town")
    with overpass(overpass_answer()) as (url, queries):
        env = {"TRAJFORGE_OVERPASS_URL": url, "no_proxy": "127.0.0.1"}
        with Server(folder, "--trips", folder / "trips.csv", model=folder / "town", env=env) as server:
            server.folder, server.queries = folder, queries
            yield server


def rate(visitor, name):
    metric = visitor.page.get_by_test_id("stMetric").filter(has_text=f"Match rate, {name}")
    return float(re.search(r"([\d.]+)%", metric.inner_text())[1])


def rows(visitor):
    """The first table's cells, by the first of each row."""
    table = visitor.page.get_by_test_id("stDataFrame").first
    table.locator("tbody tr").first.wait_for(state="attached")
    cells = [row.locator("td").all_text_contents() for row in table.locator("tbody tr").all()]
    return {row[0]: row[1:] for row in cells}


def test_methods_opens_from_the_saved_scorecard_and_recomputes(visit, town):
    visitor = visit("methods", server=town)
    saved = trajforge.load(town.folder / "town").scorecards["vae"]
    table = rows(visitor)
    assert list(table) == ["real trips (floor)", "vae", "rp", "gp"]
    assert float(table["vae"][0]) == pytest.approx(saved.scores["js_traj"], abs=1e-4)
    assert float(table["rp"][3]) > 5 * float(table["real trips (floor)"][3])
    assert table["vae"][6] == ("passed" if saved.leakage.passed else "FAILED")
    assert visitor.page.get_by_text("--method trajgan").is_visible()
    pixels = visitor.pixels()
    assert min(painted(pixels, colour).sum() for colour in (colours.REAL, colours.FORGED)) > 500
    visitor.page.get_by_role("button", name="Recompute").click()
    visitor.page.get_by_test_id("stDataFrame").get_by_text("at training").first.wait_for(state="detached")
    assert visitor.settle().problems() == []


def test_roads_are_uploaded_then_fetched_and_trips_matched(visit, town, tmp_path):
    visitor = visit("roads?trips=100", server=town)
    page = visitor.page
    (tmp_path / "bad.geojson").write_text("not a map")
    page.locator("input[type=file]").set_input_files(tmp_path / "bad.geojson")
    page.get_by_text("cannot be read as roads").wait_for()
    grid_ways().to_file(tmp_path / "streets.gpkg")
    page.locator("input[type=file]").set_input_files(tmp_path / "streets.gpkg")
    assert rate(visitor, "real") > 95 > 50 > rate(visitor, "vae")
    pixels = visitor.settle().pixels()
    assert min(painted(pixels, colour).sum() for colour in (colours.GREEN, colours.PURPLE)) > 100
    assert not town.queries

    failures = page.get_by_test_id("stDataFrame")
    failures.scroll_into_view_if_needed()
    first = re.search(r"trip \d+: ", visitor.map("failure_map").inner_text())[0]
    failures.click(position={"x": 16, "y": 87})
    visitor.map("failure_map").get_by_text(first).wait_for(state="detached")
    assert re.search(r"trip \d+: ", visitor.map("failure_map").inner_text())

    other = visit("roads?trips=100", server=town)
    other.page.get_by_role("button", name="Fetch roads").click()
    assert rate(other, "real") > 95
    assert len(town.queries) == 1
    assert "OpenStreetMap contributors" in other.map().inner_text()
    assert visitor.problems() == other.settle().problems() == []


def test_the_trips_that_were_trained_on_are_audited_paired_and_released(visit, town):
    visitor = visit("privacy?trips=300", server=town)
    page = visitor.page
    page.get_by_role("button", name=re.compile(r"Audit \d+ new trips")).click()
    page.get_by_text("Measured just now").wait_for()
    pixels = visitor.settle().pixels("pairs_map")
    assert all(painted(pixels, colour).sum() > 100 for colour in (colours.REAL, colours.FORGED))
    assert "Held out, never seen" in visitor.map("pairs_map").inner_text()

    page.get_by_text("Release real trips", exact=True).click()
    page.get_by_role("button", name="Release", exact=True).click()
    page.get_by_text("500 trips released").wait_for()
    assert visitor.settle().problems() == []
