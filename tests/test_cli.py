"""The commands, as a shell runs them."""

import json
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from cities import grid_city
from test_model import FORMAT_1

import trajforge

TRAJFORGE = [sys.executable, "-m", "trajforge"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, program=TRAJFORGE, fails=False):
    done = subprocess.run([*program, *line.split()], capture_output=True, text=True, check=False)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


def test_help_imports_nothing_heavy():
    imported = run("--help", [sys.executable, "-X", "importtime", "-m", "trajforge"]).stderr.split()
    assert "typer" in imported
    assert not {"numpy", "torch", "pandas", "streamlit"} & set(imported)


def test_generate_writes_what_python_forges_and_evaluate_prints_json_alone(model, tmp_path):
    assert not run(
        "generate -n 300 --seed 7 --from=-8.61,41.15,900 --depart 22:00-02:00 -o out.geojson"
    ).stdout
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    written = np.concatenate([feature["geometry"]["coordinates"] for feature in features])
    forged = model.generate(300, seed=7, origin=(-8.61, 41.15, 900), depart="22:00-02:00")
    assert written == pytest.approx(forged.lonlat, abs=1e-7)
    card = json.loads(run("evaluate out.geojson --model porto --json").stdout)
    assert card["realism_ratio"] == pytest.approx(
        trajforge.evaluate(forged, model=model).realism_ratio, rel=0.01
    )
    assert card["scores"].keys() == card["floor"].keys()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("generate -o kept.csv --model nowhere", "no model at nowhere"),
        ("generate -o kept.csv --from=2.35,48.85,500", "knows no street"),
        ("generate -o kept.csv --device cuda:9", "no device"),
        ("inspect [bold]absent.csv", "[bold]absent.csv"),
        ("protect kept.csv -o kept.csv", "also an input"),
        ("train kept.csv --out city", "already holds a model"),
        ("train kept.csv --out new --resume", "no interrupted run"),
    ],
)
def test_a_mistake_gets_a_message_and_loses_nothing(tmp_path, line, words):
    (tmp_path / "kept.csv").write_text("mine")
    shutil.copytree(FORMAT_1, tmp_path / "city")
    assert words in run(line, fails=True).stderr
    assert (tmp_path / "kept.csv").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["city", "kept.csv"]


def test_a_killed_training_leaves_no_model_and_can_be_resumed(tmp_path):
    grid_city(1500).write("fleet.csv")
    line = "train fleet.csv --out city --minutes 0.4"
    eager = "import trajforge.cli, trajforge.training as t; t.SAVE_EVERY_S = 3; trajforge.cli.main()"
    with subprocess.Popen([sys.executable, "-c", eager, *line.split()]) as first:
        try:
            while not (tmp_path / ".city.lock").exists() and first.poll() is None:
                time.sleep(0.05)
            assert "Another run" in run(line, fails=True).stderr
            while not (tmp_path / "city.resume").exists() and first.poll() is None:
                time.sleep(0.05)
        finally:
            first.kill()
    assert not (tmp_path / "city").exists()
    assert "--resume" in run(line, fails=True).stderr
    assert "Realism ratio" in run(f"{line} --resume").stdout
    assert not (tmp_path / "city.resume").exists()
    assert "fleet" not in (tmp_path / "city" / "manifest.json").read_text()


def test_two_processes_train_one_model_and_share_out_its_trips(tmp_path, unused_port):
    grid_city(1500).write("fleet.csv")
    torchrun = [*TORCHRUN, f"--master-port={unused_port}", "-m", "trajforge"]
    trained = run("train fleet.csv --out city --minutes 0.2 --device cpu", torchrun)
    assert trained.stdout.count("Realism ratio") == 1
    run("generate --model city -n 300 -o out.csv --device cpu", torchrun)
    parts = [trajforge.read_trips(f"out-{rank}-of-2.csv", clean=False) for rank in (0, 1)]
    whole = trajforge.load("city", "cpu").generate(300)
    assert np.sort(np.concatenate([part.departure_s for part in parts])) == pytest.approx(
        np.sort(whole.departure_s), abs=1e-3
    )


@pytest.fixture
def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
