"""An analyst's job on samples of San Francisco's trips, in a browser and on the command line.

`python benchmarks/analyst.py FOLDER` does the smaller job in the browser alone, and saves a picture of each
page there, in light and in dark. They show real trips, so they are not for publishing.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from driving import Visitor, chromium, dashboard, memory_mb
from timing import DATA, TRAJFORGE, Row, run, timed

SIZES = (4000, 40_000)
ROADS = DATA / "san_francisco" / "roads.geojson"
BUDGET = "the time asked for", 30.0
# In a process of its own, as a child's peak memory starts from its parent's.
_SAMPLE = """
import sys, trajforge
trajforge.read_trips(sys.argv[1], clean=False).sample(int(sys.argv[2])).write(sys.argv[3])
"""


def rows() -> Iterator[Row]:
    for size in SIZES:
        with TemporaryDirectory() as folder:
            fleet = _fleet(Path(folder), size)
            commands = _commands(fleet, size)
            yield from commands.values()
            yield from _browsing(fleet, size, {job: row.seconds for job, row in commands.items()})


def _fleet(folder: Path, size: int) -> Path:
    path = folder / "fleet.csv"
    run(sys.executable, "-c", _SAMPLE, DATA / "san_francisco" / "trips.parquet", str(size), path)
    return path


def _commands(fleet: Path, size: int) -> dict[str, Row]:
    city, forged, report = (fleet.with_name(name) for name in ("city", "forged.csv", "report.html"))
    imports = "importing torch and pandas", run(sys.executable, "-c", "import torch, pandas")[0]
    jobs = {
        "inspect": ([fleet], imports),
        "train": ([fleet, "--out", city, "--minutes", "0.5"], BUDGET),
        "generate": (["--model", city, "-n", str(size), "-o", forged], imports),
        "evaluate": ([forged, "--model", city, "--real", fleet, "--report", report], imports),
    }
    found = {}
    for job, (arguments, baseline) in jobs.items():
        seconds, peak_mb = run(TRAJFORGE, job, *arguments)
        found[job] = Row(f"{job}, {size:,} trips", "command line", seconds, *baseline, peak_mb)
    return found


def _browsing(
    fleet: Path, size: int, commands_s: dict[str, float], pictures: Path | None = None
) -> Iterator[Row]:
    with chromium() as browser, dashboard() as server:
        visitor = Visitor(browser, server, reduced_motion="reduce").open("your-data")
        for number, (job, command, action) in enumerate(_steps(visitor, fleet)):
            seconds = timed(action)[0]
            if problems := visitor.settle().problems():
                raise RuntimeError(f"{job}: {problems}")
            baseline = f"trajforge {command}", commands_s.get(command)
            yield Row(f"{job}, {size:,} trips", "browser", seconds, *baseline, memory_mb(server, "VmHWM"))
            for theme in ("dark", "light") if pictures else ():
                visitor.page.emulate_media(color_scheme=theme)
                visitor.page.wait_for_timeout(700)
                visitor.page.screenshot(path=pictures / f"{number:02}-{theme}.png")


def _steps(visitor: Visitor, fleet: Path) -> list[tuple[str, str, Callable[[], object]]]:
    """Each with the command that comes nearest to it. It ends when its result is on screen."""
    page = visitor.page

    def press(name: str, until: str) -> None:
        page.get_by_role("button", name=re.compile(f"(^| ){name}$")).click()
        page.get_by_text(re.compile(until)).first.wait_for()

    def go(title: str, until: str) -> None:
        page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
        page.get_by_text(re.compile(until)).first.wait_for()

    def upload() -> None:
        page.locator("input[type=file]").set_input_files(fleet)
        press("Read the trips", "of your")

    def train() -> None:
        page.get_by_role("slider", name="Minutes of training").press("Home")
        visitor.settle()
        press("Train", "Forged by the finished model")

    def match() -> None:
        go("Roads", "Could these trips be driven")
        page.locator("input[type=file]").set_input_files(ROADS)
        page.get_by_text("Match rate, diff-traj").wait_for()

    def release() -> None:
        go("Privacy", "Release real trips")
        page.get_by_text("Release real trips", exact=True).click()
        page.locator("input[type=file]").set_input_files(fleet)
        press("Release", "trips released")

    def export() -> None:
        run("ogrinfo", "-so", "-al", visitor.download("Download"))

    return [
        ("upload and read", "inspect", upload),
        ("train for half a minute", "train", train),
        ("open Generate on the new city", "generate", partial(go, "Generate", "Realism ratio")),
        ("export 1,000 and open them with GDAL", "generate", export),
        ("open Heatmaps", "evaluate", partial(go, "Heatmaps", "Cells are")),
        ("run the two tasks of Usefulness", "evaluate", partial(go, "Usefulness", "Gradient-boosted")),
        ("download the report", "evaluate", partial(visitor.download, "Download the report")),
        ("open Methods", "evaluate", partial(go, "Methods", "trips of each method")),
        ("open Privacy", "evaluate", partial(go, "Privacy", "Held out, never seen")),
        (
            "forge as many as were trained on, and audit them",
            "generate",
            partial(press, "Audit .*", "Measured just now"),
        ),
        ("upload roads, prepare them and match 2,000", "evaluate", match),
        ("upload and release under privacy", "inspect", release),
    ]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for row in _browsing(_fleet(Path(scratch), SIZES[0]), SIZES[0], {}, Path(sys.argv[1])):
            print(row, flush=True)
