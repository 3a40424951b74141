"""The Generate page, and what carries between pages and visitors, in Chromium."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
from browser import painted

from trajforge.conditions import Area
from trajforge.dashboard.colours import FORGED, GREEN, REAL


def first_fixes(path):
    features = json.loads(path.read_text())["features"]
    return np.array([feature["geometry"]["coordinates"][1] for feature in features])


def second_fixes(trips):
    return trips.lonlat[trips.offsets[:-1] + 1]


def hover_over(visitor, mask):
    """The tooltip at the middle one of the map's pixels in `mask`."""
    stage = visitor.map().locator(".stage")
    y, x = np.argwhere(mask)[mask.sum() // 2]
    stage.hover(position={"x": int(x), "y": int(y)})
    return stage.get_by_role("tooltip").inner_text()


def test_opens_with_trips_over_the_real_city_and_asks_no_other_server(visit, model):
    visitor = visit()
    page, pixels = visitor.page, visitor.pixels()
    assert painted(pixels, FORGED).sum() > 5000
    assert painted(pixels, REAL).sum() > 200
    assert re.search(r"Realism ratio\s+\d\.\d\d", page.get_by_test_id("stMain").inner_text())
    assert model.city.credit in visitor.map().inner_text()
    assert re.search(
        r"Departure\s+\d\d:\d\d.+km.+min", hover_over(visitor, painted(pixels, FORGED)), re.DOTALL
    )

    page.get_by_role("checkbox", name="Forged").uncheck()
    page.get_by_role("checkbox", name="Origins").check()
    pixels = visitor.settle().pixels()
    assert painted(pixels, FORGED).sum() < 50
    assert painted(pixels, GREEN).sum() > 1000

    with visitor.redrawing():
        page.get_by_text("Side by side").click()
    real, forged = np.array_split(visitor.pixels(), 2, axis=1)
    assert painted(real, REAL).sum() > 2000 > 50 > painted(real, FORGED).sum()
    assert painted(forged, FORGED).sum() > 2000 > 50 > painted(forged, REAL).sum()
    assert visitor.problems() == []
    assert all(url.startswith((visitor.server.url, "blob:", "data:", "message")) for url in visitor.traffic)


def test_the_slider_forges_again_in_the_same_view_and_the_address_restores_both(visit, model):
    visitor = visit("?trips=100&seed=3")
    page, opening = visitor.page, visitor.camera()
    visitor.drag(60, 40)
    moved = visitor.settle().camera()
    assert moved["longitude"] < opening["longitude"]

    sampling = model.sampling(model.methods[0])
    at_least = sampling.steps == sampling.least_steps
    key, steps = ("End", sampling.most_steps) if at_least else ("Home", sampling.least_steps)
    with visitor.redrawing():
        page.get_by_role("slider", name="Sampling steps").press(key)
    assert visitor.settle().camera() == moved
    downloaded = first_fixes(visitor.download("Download"))
    np.testing.assert_allclose(downloaded, second_fixes(model.generate(100, steps=steps, seed=3)), atol=2e-5)
    assert np.abs(downloaded - second_fixes(model.generate(100, seed=3))).max() > 1e-4

    assert "Forged: 100 trips" in visitor.go("Heatmaps").map("heatmaps_map").inner_text()
    visitor.go("Generate").map("generate_map")
    other = visit(page.url.removeprefix(visitor.server.url + "/"))
    np.testing.assert_allclose(list(map(other.camera().get, moved)), list(moved.values()), atol=0.01)
    np.testing.assert_array_equal(first_fixes(other.download("Download")), downloaded)

    # From here the two differ, and neither may get the other's trips.
    with other.redrawing():
        other.choose("Trips", "300")
    assert len(first_fixes(other.settle().download("Download"))) == 300
    visitor.go("Heatmaps").go("Generate")
    np.testing.assert_array_equal(first_fixes(visitor.download("Download")), downloaded)


def test_two_clicks_place_the_ends_and_an_impossible_request_says_why(visit):
    visitor = visit("?trips=100&radius=900&city=/etc")
    page = visitor.page
    page.get_by_text("Place the ends by clicking").click()
    stage = visitor.settle().map().locator(".stage")
    stage.get_by_text("Click where trips start").wait_for()
    busy = np.argwhere(painted(visitor.pixels(), FORGED))
    y, x = np.median(busy, axis=0)
    for shift_px in (30, -70):
        with visitor.redrawing():
            stage.click(position={"x": x + shift_px, "y": y})
        visitor.settle()
    address = parse_qs(urlsplit(page.url).query)
    origin, destination = (Area.parse(address[end][0] + ",901") for end in ("from", "to"))
    assert destination.lon < origin.lon
    lines = [
        trip["geometry"]["coordinates"]
        for trip in json.loads(visitor.download("Download").read_text())["features"]
    ]
    assert len(lines) == 100
    assert origin.holds(np.array([line[0] for line in lines])).all()
    assert destination.holds(np.array([line[-1] for line in lines])).all()
    text = page.get_by_test_id("stMain").inner_text()
    assert "8 in 10 take" in text
    assert "the real side is the whole city" in text
    assert "Click to move the nearer end" in text

    visitor.go("Heatmaps").go("Generate").map("generate_map")
    assert parse_qs(urlsplit(page.url).query) == address

    page.get_by_test_id("stSidebar").get_by_text("Conditions", exact=True).click()
    with visitor.redrawing():
        page.get_by_label("To", exact=True).fill("2.35, 48.85")
        page.keyboard.press("Enter")
    page.get_by_test_id("stSidebar").get_by_text("Conditions", exact=True).click()
    assert len(visitor.settle().problems()) == 1
    assert painted(visitor.pixels(), REAL).sum() > 2000

    with visitor.redrawing():
        page.get_by_role("button", name="Clear conditions").click()
    assert visitor.settle().go("Heatmaps").problems() == []
    assert page.get_by_role("button", name="Clear conditions").count() == 0
