"""The paper's methods, snapping, the report and `protect`, through the command line on a simulated city."""

import json
from dataclasses import replace

import pytest
from cities import grid_city
from streets import grid_ways
from typer.testing import CliRunner

import trajforge
from trajforge.cli import app
from trajforge.methods import DEFAULT, NAMES, method_named
from trajforge.methods.diff_traj_paper import DiffTrajPaper

LEARNED = [name for name in NAMES if name != DEFAULT and method_named(name).learned]


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A folder with trips, roads, and a model that each of the paper's methods has joined in turn."""
    folder = tmp_path_factory.mktemp("town")
    grid_city(260).write(folder / "trips.csv")
    grid_ways().to_file(folder / "roads.geojson")
    with pytest.MonkeyPatch.context() as patch:
        # Scoring samples at the default number of steps, which would be most of this file's time.
        patch.setattr(DiffTrajPaper, "sampling", replace(DiffTrajPaper.sampling, steps=2))
        for name in LEARNED:
            run("train", folder / "trips.csv", "--out", folder / "model", "--method", name, "--minutes", 0.02)
    return folder


def generate(town, out, *options):
    result = run("generate", "-n", 50, "-o", out, "--model", town / "model", *options)
    return trajforge.read_trips(out, clean=False), result


def test_every_method_joins_the_folder_with_its_scorecard_and_small_weights(town):
    model = trajforge.load(town / "model")
    assert model.methods == LEARNED
    for name, card in model.scorecards.items():
        assert (card.leakage is None) == (card.realism_ratio is None) == (name == "diff-scatter")
        assert (town / "model" / f"{name}.safetensors").stat().st_size < 5e6


@pytest.mark.parametrize("name", LEARNED)
def test_every_learned_method_forges(town, tmp_path, name):
    steps = ("--steps", 3, "--eta", 0) if method_named(name).sampling else ()
    assert len(generate(town, tmp_path / "forged.csv", "--method", name, *steps)[0]) == 50


@pytest.mark.parametrize("name", ["rp", "gp"])
def test_shaking_needs_trips_and_says_so(town, tmp_path, name):
    with pytest.raises(trajforge.RequestError, match="--trips"):
        generate(town, tmp_path / "forged.csv", "--method", name)
    assert not list(tmp_path.iterdir())
    assert (
        len(generate(town, tmp_path / "forged.csv", "--method", name, "--trips", town / "trips.csv")[0]) == 50
    )


def test_snapping_says_how_many_it_could_not_and_the_scores_say_that_it_was_done(town, tmp_path):
    roads = town / "roads.geojson"
    snapped, result = generate(town, tmp_path / "snapped.csv", "--method", "vae", "--snap", "--roads", roads)
    generate(town, tmp_path / "plain.csv", "--method", "vae")
    off_road = snapped.trip_of_fix[~trajforge.read_roads(roads).near(snapped.lonlat, 0.5)]
    assert f" {len(set(off_road))} could not be put on the roads" in result.stderr
    for name in ("snapped", "plain"):
        scored = run(
            "evaluate", tmp_path / f"{name}.csv", "--model", town / "model", "--roads", roads, "--json"
        )
        assert json.loads(scored.stdout)["snapped"] == (name == "snapped")


def test_a_copier_fails_the_audit_in_the_json_and_in_the_report(town, tmp_path):
    real, copies, report = town / "trips.csv", tmp_path / "copies.csv", tmp_path / "report.html"
    trajforge.load(town / "model").split(trajforge.read_trips(real))[0].write(copies)
    result = run("evaluate", copies, "--model", town / "model", "--real", real, "--json", "--report", report)
    card = json.loads(result.stdout)
    assert card["scores"]["membership_auc"] > 0.99
    assert card["leakage"]["membership_auc"]["low"] > 0.55
    assert card["verdict"] == "Leaks training trips"
    assert "The audit failed" in report.read_text(encoding="utf-8")


def test_protect_forecasts_the_error_then_writes_the_trips_and_a_statement_without_it(town, tmp_path):
    result = run("protect", town / "trips.csv", "-o", tmp_path / "released.csv")
    statement = (tmp_path / "released.csv.privacy.txt").read_text(encoding="utf-8")
    assert result.stderr.startswith("Expect a mean error")
    assert "geo-indistinguishability with ε = 2 at 100 m" in statement
    assert "Repeated trips add up" in " ".join(statement.split())
    assert "error" not in statement
    assert len(trajforge.read_trips(tmp_path / "released.csv", clean=False)) == 260
