"""The dashboard in headless Chromium with software rendering, from the action to the drawn pixels."""

import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pydeck
from driving import MODEL, Visitor, chromium, dashboard, memory_mb
from playwright.sync_api import Locator
from timing import Row, run, timed

import trajforge

ROUNDS = 3
LOOKING_S = 5
"""At the first page, before the first click. The server warms the other pages meanwhile."""
_FRAME_SECONDS = """() => new Promise((done) => {
    const start = performance.now();
    let frames = 0;
    const tick = (now) => (++frames < 20 ? requestAnimationFrame(tick) : done((now - start) / 20000));
    requestAnimationFrame(tick);
})"""
_WATCH_CHARTS = """() => {
    addEventListener("pointerup", (event) => (window.clicked = event.timeStamp), true);
    window.charted = new Promise((done) => new MutationObserver((_, watch) => {
        if (document.querySelectorAll(".js-plotly-plot .scatterlayer .trace").length < 4) return;
        watch.disconnect();
        done((performance.now() - window.clicked) / 1000);
    }).observe(document.body, { childList: true, subtree: true }));
}"""


def rows() -> Iterator[Row]:
    imports_s, _ = run(sys.executable, "-c", "import torch, pandas, streamlit")
    with chromium() as browser:
        start = time.perf_counter()
        with dashboard() as server:
            visitor = Visitor(browser, server)
            visitor.page.goto(server.url)
            visitor.map()
            visitor.finish()
            seconds = time.perf_counter() - start
            if problems := visitor.settle().problems():
                raise RuntimeError(f"The map opened without trips: {problems}")
            yield Row(
                "start to 1,000 trips on screen",
                "browser",
                seconds,
                "importing torch and Streamlit",
                imports_s,
            )
            time.sleep(LOOKING_S)
            for row in _pages(visitor):
                yield replace(row, peak_mb=memory_mb(server, "VmHWM"))


def _until_drawn(visitor: Visitor, action: Callable[[], object]) -> float:
    start = time.perf_counter()
    with visitor.redrawing():
        action()
    visitor.finish()
    seconds = time.perf_counter() - start
    visitor.settle()
    return seconds


def _click(visitor: Visitor, button: Locator) -> float:
    """Playwright waits for the button to stand still, which is left out of the time."""
    button.hover()
    mouse = visitor.page.mouse
    return _until_drawn(visitor, lambda: (mouse.down(), mouse.up()))


def _press(visitor: Visitor, text: str) -> float:
    """Seconds from a click on a page's link or control until the map has drawn."""
    page = visitor.page
    places = page.get_by_test_id("stTopNavLink").or_(page.get_by_test_id("stMain"))
    button = places.get_by_text(text, exact=True).filter(visible=True).first
    return _click(visitor, button)


def _pages(visitor: Visitor) -> Iterator[Row]:
    page, press = visitor.page, partial(_press, visitor)
    rerun = "a switch that reruns the page", min(press("Place the ends by clicking") for _ in range(2))
    still = "a frame with nothing moving", page.evaluate(_FRAME_SECONDS)
    page.evaluate(_WATCH_CHARTS)
    for title in ("Heatmaps", "Sampling steps", "Methods", "Diffusion"):
        yield Row(f"open {title} for the first time", "browser", press(title), *rerun)
        if title == "Heatmaps":
            yield Row(
                "and until its four charts are drawn too", "browser", page.evaluate("window.charted"), *rerun
            )
    page.get_by_label("Position").fill("0")
    visitor.traffic.clear()
    page.get_by_role("button", name="Play").click()
    frame_s = page.evaluate(_FRAME_SECONDS)
    page.get_by_label("Position").fill("0")
    job = f"a frame of 300 trips denoising, with {len(visitor.traffic)} messages to or from the server"
    yield Row(job, "browser", frame_s, *still)

    titles = ("Generate", "Sampling steps", "Methods", "Heatmaps")
    seconds = [[press(title) for title in titles] for _ in range(ROUNDS)]
    for title, rounds in zip(titles, zip(*seconds, strict=True), strict=True):
        yield Row(f"change page to {title}", "browser", statistics.median(rounds), *rerun)
    grid_s = statistics.median(map(press, ("8×8", "32×32", "128×128")))
    yield Row("change the heatmaps' grid, 1,000 trips", "browser", grid_s, *rerun)
    press("Generate")
    yield from _forging(visitor)
    press("Heatmaps")
    grid_s = statistics.median(map(press, ("8×8", "32×32", "128×128")))
    yield Row("change the heatmaps' grid, 20,000 trips", "browser", grid_s, *rerun)


def _forging(visitor: Visitor) -> Iterator[Row]:
    page = visitor.page

    def forging_s() -> float:
        return float(re.findall(r"forged in ([\d.]+) s", page.get_by_test_id("stMain").inner_text())[0])

    visitor.drag(40, 20)
    view = visitor.settle().camera()
    seed = page.get_by_label("Seed")
    seed.fill("1")
    seconds = _until_drawn(visitor, partial(seed.press, "Enter"))
    if visitor.camera() != view:
        raise RuntimeError("The map lost its view when the seed changed.")
    yield Row("click to 1,000 trips on the map, view kept", "browser", seconds, "forging them", forging_s())

    page.get_by_role("combobox", name="Trips").click()
    option = page.get_by_role("option", name="20000", exact=True)
    drawing_s = [_click(visitor, option) - forging_s()]
    for number in range(2, ROUNDS + 1):
        seed.fill(str(number))
        drawing_s.append(_until_drawn(visitor, partial(seed.press, "Enter")) - forging_s())
    as_json = "pydeck writing them as JSON", _as_json_s(20_000)
    for which, pick in (("median", statistics.median), ("slowest", max)):
        yield Row(f"draw 20,000 trips once forged, {which} of {ROUNDS}", "browser", pick(drawing_s), *as_json)


def _as_json_s(count: int) -> float:
    """What `st.pydeck_chart` would spend before sending anything."""
    trips = trajforge.load(MODEL).generate(100)
    paths = [{"path": path.tolist()} for path in np.split(trips.lonlat, trips.offsets[1:-1])] * (count // 100)
    return timed(pydeck.Layer("PathLayer", paths, get_path="path").to_json)[0]


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
