"""Every command and Python snippet of the manual, run on a simulated city, and every link in it."""

import re
import shlex
from pathlib import Path

import pytest
from cities import grid_city
from streets import grid_ways
from typer.testing import CliRunner

import trajforge
from trajforge import cli, learn

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *ROOT.glob("checkpoints/*/README.md")]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def _desk(tmp_path, monkeypatch):
    """The files that the manual names. Training is cut short; serving and fetching have their own tests."""
    monkeypatch.chdir(tmp_path)
    for name in ("fleet.csv", "trips.csv"):
        grid_city(600).write(name)
    grid_city(300, seed=1).write("forged.csv")
    grid_ways().to_file("roads.geojson")
    train = learn.train
    monkeypatch.setattr(learn, "train", lambda trips, **options: train(trips, **{**options, "minutes": 0.02}))
    monkeypatch.setattr("trajforge.dashboard.launch.serve", lambda *_, **__: None)
    monkeypatch.setattr("trajforge.trips.download.download_porto", lambda _: grid_city(10))
    monkeypatch.setattr("trajforge.roads.fetch.fetch_roads", lambda _: trajforge.read_roads("roads.geojson"))


@pytest.mark.usefixtures("_desk")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_commands_and_snippets_run(page):
    names = {"trajforge": trajforge, "trips": grid_city(50)}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^trajforge (.*)", code.replace("\\\n", ""), re.MULTILINE):
            words = shlex.split(line, comments=True)
            if "[" in line:  # a synopsis
                usage = CliRunner(env={"COLUMNS": "200"}).invoke(cli.app, [words[0], "--help"]).output
                assert all(option in usage for option in re.findall(r"--[\w-]+", line)), line
            else:
                assert CliRunner().invoke(cli.app, words, catch_exceptions=False).exit_code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
