import re


def test_the_page_shows_the_day_and_gives_a_report_that_opens_by_itself(visit, tmp_path):
    visitor = visit("usefulness?trips=300")
    page = visitor.page
    page.locator(".scatterlayer .trace").nth(3).wait_for()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    download.value.save_as(tmp_path / "report.html")
    assert visitor.problems() == []

    report, requested = visitor.context.new_page(), []
    report.on("request", lambda request: requested.append(request.url))
    report.goto((tmp_path / "report.html").as_uri())
    assert re.search(r"realism ratio \d\.\d\d on 300 forged trips", report.inner_text("body"))
    assert report.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == 6
    assert all(url.startswith(("file:", "data:")) for url in requested)
