"""The Your data page in Chromium, with real training."""

import gzip
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from browser import Server, painted
from cities import grid_city
from sheets import fix_rows

import trajforge
from trajforge.dashboard import colours

WELLINGTON = (174.78, -41.29)
MARKUP = '=1+1"<img src=x onerror=alert(1)>**b**'


def button(visitor, name):
    return visitor.page.get_by_role("button", name=re.compile(f"(^| ){name}$"))


def upload(visitor, path):
    visitor.page.locator("input[type=file]").set_input_files(path)


def error(visitor, words):
    return visitor.page.get_by_test_id("stAlertContentError").filter(has_text=words)


@pytest.fixture
def fleet(tmp_path):
    """Simulated trips under headers that nobody could guess, with markup for ids and a few lost fixes."""
    city = grid_city(300, centre=WELLINGTON)
    rows = fix_rows(replace(city, ids=np.array([f"{MARKUP}{n}" for n in city.ids], dtype=object)))
    rows.loc[[3, 500], ["lon", "lat"]] = 0
    path = tmp_path / "fleet.csv"
    rows.set_axis([MARKUP, "Zeit", "lon", "lat"], axis=1).to_csv(path, index=False, sep=";", decimal=",")
    return path


def test_from_an_upload_to_a_city_on_every_page(visit, fleet, tmp_path):
    visitor = visit("your-data?trips=100")
    page = visitor.page
    upload(visitor, fleet)
    button(visitor, "Read the trips").click()
    assert MARKUP[:30] in error(visitor, "No times").inner_text()
    assert not page.locator("img[src=x]").count()
    visitor.settle().choose("Trip id", MARKUP)
    visitor.choose("Time", "Zeit")
    button(visitor, "Read the trips").click()
    page.get_by_text("Your 300 trips").wait_for()
    page.get_by_text("2 fixes at (0, 0)").wait_for()
    page.get_by_text("Pacific/Auckland").wait_for()
    assert painted(visitor.settle().pixels(), colours.REAL).sum() > 1000

    button(visitor, "Train").click()
    button(visitor, "Cancel").click()
    page.get_by_role("slider", name="Minutes of training").press("Home")
    page.get_by_test_id("stSliderThumbValue").get_by_text("0.5").wait_for()
    button(visitor.settle(), "Train").click()
    button(visitor, "Cancel").wait_for()
    page.reload()
    page.locator(".scatterlayer .trace").first.wait_for(state="attached")
    page.get_by_text("Forged by the model so far").wait_for()

    page.get_by_text("Forged by the finished model").wait_for()
    assert painted(visitor.settle().pixels(), colours.FORGED).sum() > 500
    shutil.unpack_archive(visitor.download("Download the model"), tmp_path, "zip")
    forged = trajforge.load(tmp_path / "my-city").generate(20)
    np.testing.assert_allclose(forged.lonlat.mean(axis=0), WELLINGTON, rtol=0, atol=0.02)
    assert not any(b"onerror" in path.read_bytes() for path in (tmp_path / "my-city").iterdir())

    visitor.go("Generate")
    page.reload()
    page.get_by_text("300 real trips loaded").wait_for()
    assert painted(visitor.settle().pixels(), colours.FORGED).sum() > 500
    assert "174.7" in json.dumps(visitor.camera())
    assert visitor.problems() == []

    stranger = visit("your-data?city=fleet")
    stranger.page.get_by_text("Learn your own city").wait_for()
    stranger.page.get_by_text("no real trips loaded").wait_for()


def test_a_public_server_reads_only_the_upload_within_its_limits_and_does_not_train(visit, tmp_path):
    grid_city(30).write(private := tmp_path / "private.geojson")
    (vrt := tmp_path / "layer.gpkg").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="private"><SrcDataSource>{private}</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    (swelling := tmp_path / "swelling.csv.gz").write_bytes(gzip.compress(b"0" * 10**6) * 2000)
    with (large := tmp_path / "large.csv").open("wb") as file:
        file.truncate(220 * 10**6)

    with Server(tmp_path, "--public") as server:
        visitor = visit("your-data", server=server)
        page = visitor.page
        for path, refusal in (
            (large, page.get_by_text(re.compile(r"must be 200.*or smaller"))),
            (vrt, error(visitor, "layer.gpkg cannot be read")),
            (swelling, error(visitor, "over the limit of 300 MB")),
        ):
            upload(visitor, path)
            refusal.first.wait_for(state="attached")
            assert not button(visitor, "Read the trips").count()
            page.get_by_role("button", name=f"Remove {path.name}").click()
            visitor.settle()

        upload(visitor, private)
        button(visitor, "Read the trips").click()
        page.get_by_text("Your 30 trips").wait_for()
        page.get_by_text("Training is off on this server").wait_for()
        assert not button(visitor, "Train").count()
