import re

from browser import Server
from cities import grid_city


def test_the_page_shows_the_day_and_gives_a_report_that_opens_by_itself(visit, tmp_path):
    visitor = visit("usefulness?trips=200")
    page = visitor.page
    page.locator(".scatterlayer .trace").nth(3).wait_for()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    download.value.save_as(tmp_path / "report.html")
    assert visitor.problems() == []

    report, requested = visitor.context.new_page(), []
    report.on("request", lambda request: requested.append(request.url))
    report.goto((tmp_path / "report.html").as_uri())
    assert re.search(r"realism ratio \d\.\d\d on 200 forged trips", report.inner_text("body"))
    assert report.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == 6
    assert all(url.startswith(("file:", "data:")) for url in requested)


def test_with_real_trips_the_tasks_are_run_on_the_sample(visit, tmp_path):
    grid_city(400).write(tmp_path / "trips.csv")
    with Server(tmp_path, "--trips", tmp_path / "trips.csv") as server:
        visitor = visit("usefulness?trips=200", server=server)
        visitor.page.get_by_text("trained on 200 trips of each kind").wait_for()
        assert visitor.page.get_by_text("times the error of training on real trips").count() == 2
        assert visitor.problems() == []
