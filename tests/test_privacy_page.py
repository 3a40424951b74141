"""The Privacy page in Chromium."""

import re
from pathlib import Path

import pytest
from browser import painted
from cities import grid_city

from trajforge import read_trips
from trajforge.dashboard import colours


def mean_error_m(visitor):
    text = visitor.page.get_by_text(re.compile(r"Mean error [\d,]+ m on")).inner_text()
    return int(re.search(r"error ([\d,]+) m", text)[1].replace(",", ""))


def downloaded(visitor, label="Download the release"):
    return Path(visitor.download(label)).read_bytes()


def raise_epsilon(visitor):
    visitor.page.get_by_role("slider", name="Privacy budget ε").press("ArrowRight")
    visitor.page.wait_for_url(re.compile("epsilon="))
    visitor.settle()


@pytest.fixture
def fleet(tmp_path):
    path = tmp_path / "fleet.csv"
    grid_city(150).write(path)
    return path


def test_a_newcomer_gets_the_audit_a_preview_and_one_release_of_an_upload(visit, fleet, tmp_path):
    visitor = visit("privacy?trips=300")
    page = visitor.page
    for words in ("The audit", "Near copies", "Lone places", "not differentially private"):
        page.get_by_text(words).first.wait_for()

    page.get_by_text("Release real trips", exact=True).click()
    page.get_by_text("forged stand-ins").wait_for()
    pixels = visitor.settle().pixels("protect_map")
    assert all(
        painted(pixels, colour).sum() > 100 for colour in (colours.REAL, colours.GREEN, colours.PURPLE)
    )
    page.locator(".scatterlayer .trace").nth(2).wait_for(state="attached")
    assert page.get_by_role("button", name=re.compile("Release|Download the")).count() == 0

    page.locator("input[type=file]").set_input_files(fleet)
    page.get_by_text("Expect a mean error of about").wait_for()
    before_m = mean_error_m(visitor.settle())
    page.get_by_role("button", name="Release", exact=True).click()
    first = downloaded(visitor)
    (tmp_path / "released.geojson").write_bytes(first)
    assert len(read_trips(tmp_path / "released.geojson", clean=False)) == 150

    raise_epsilon(visitor)
    page.get_by_role("button", name="Release again, for ε = 5 in all").wait_for()
    assert mean_error_m(visitor.settle()) < before_m
    assert downloaded(visitor) == first
    page.reload()
    assert downloaded(visitor) == first
    assert "ε = 2 at 100 m" in downloaded(visitor, "Download its statement").decode()
    assert visitor.problems() == []

    stranger = visit("privacy?trips=300&part=Release+real+trips")
    stranger.page.get_by_text("forged stand-ins").wait_for()
    assert stranger.page.get_by_text("trips released").count() == 0
