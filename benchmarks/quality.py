"""The shipped city's figures: realism, roads, leakage, usefulness, speed, conditions and two pictures."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from experiments_report import PAPER, markdown
from forging import AUTHORS_GFLOP, matmul_gflop_s
from matplotlib.figure import Figure
from timing import DATA, timed
from torch.utils.flop_counter import FlopCounterMode

import trajforge
from trajforge import Conditions, Model, Trips
from trajforge.methods import DEFAULT, method_named
from trajforge.roads.network import Roads
from trajforge.scores.density import Density
from trajforge.scores.figures import FORGED, REAL
from trajforge.scores.roads import road_scores
from trajforge.scores.scorecard import VERDICT_TRIPS

ASSETS = Path(__file__).parents[1] / "assets"
SEEDS = range(5)
STEPS = {DEFAULT: (2, 3, 4, 6, 10, 24), PAPER: (5, 20, 50)}
CAMPANHA, BOAVISTA, ALIADOS = (-8.5855, 41.1487), (-8.6291, 41.1579), (-8.6107, 41.1470)
AIRPORT, HOSPITAL, FOZ = (-8.6700, 41.2370), (-8.6015, 41.1825), (-8.6760, 41.1530)
REQUESTS = {
    "from Campanhã": {"origin": (*CAMPANHA, 300)},
    "from Campanhã, 07:00-10:00": {"origin": (*CAMPANHA, 300), "depart": "07:00-10:00"},
    "Campanhã to Boavista, 07:00-09:00": {
        "origin": (*CAMPANHA, 300),
        "destination": (*BOAVISTA, 500),
        "depart": "07:00-09:00",
    },
    "to the airport": {"destination": (*AIRPORT, 600)},
    "Aliados to the airport": {"origin": (*ALIADOS, 1200), "destination": (*AIRPORT, 600)},
    "to São João hospital, 2-6 km": {"destination": (*HOSPITAL, 500), "distance_km": "2-6"},
    "Boavista to Aliados": {"origin": (*BOAVISTA, 1000), "destination": (*ALIADOS, 1000)},
    "23:00-02:00": {"depart": "23:00-02:00"},
    "from Foz, 22:00-04:00, 8-15 km": {"origin": (*FOZ, 800), "depart": "22:00-04:00", "distance_km": "8-15"},
    "20-30 km": {"distance_km": "20-30"},
}


def scores(model: Model, real: Trips, roads: Roads) -> None:
    """The verdict's sample for divergences and roads, and as many as were trained on for the rest."""
    runs = []
    for seed in SEEDS:
        forged = model.generate(model.city.trained_on, seed=seed)
        first = forged[:VERDICT_TRIPS]
        card = trajforge.evaluate(first, real, model=model)
        whole = trajforge.evaluate(forged, real, model=model, usefulness=True)
        runs.append(
            {"realism ratio": card.realism_ratio, "worst ratio": card.worst_ratio}
            | {"realism ratio, a random 4,000 of all": whole.judged.realism_ratio}
            | card.ratios
            | road_scores(first, roads)
            | {name: test.value for name, test in whole.leakage.tests.items()}
            | {"audit passed": float(whole.leakage.passed)}
            | {name: task.ratio for name, task in whole.usefulness.items()}
        )
    print(pd.DataFrame(runs).agg(["mean", "min", "max"]).T.round(3))
    print("The holdout's own:", road_scores(model.split(real)[1], roads))


def curve(model: Model, roads: Roads) -> None:
    figure, rows = Figure((10, 3.8), layout="constrained"), []
    left, right = figure.subplots(1, 2, sharex=True)
    for method, colour in ((DEFAULT, FORGED), (PAPER, REAL)):
        points = []
        model.generate(256, method=method, steps=2)
        for steps in STEPS[method]:
            seconds, forged = timed(partial(model.generate, VERDICT_TRIPS, method=method, steps=steps))
            card, on_road = trajforge.evaluate(forged, model=model), road_scores(forged, roads, match=False)
            points.append((len(forged) / seconds, card.realism_ratio, 100 * on_road["on_road_trips"]))
            rows.append([f"`{method}`", str(steps), *map("{:{}}".format, points[-1], (",.0f", ".2f", ".0f"))])
        for axes, column in ((left, 1), (right, 2)):
            axes.plot(*np.array(points).T[[0, column]], "o-", color=colour, label=method)
            for steps, point in zip(STEPS[method], points, strict=True):
                axes.annotate(
                    str(steps), (point[0], point[column]), (0, 6), textcoords="offset points", ha="center"
                )
    for axes, label in (
        (left, "Realism ratio (1 is as good as real)"),
        (right, "Trips on roads throughout, %"),
    ):
        axes.set(xscale="log", xlabel="Trips a second; each point shows its steps", ylabel=label)
        axes.margins(y=0.12)
    left.legend(frameon=False)
    figure.savefig(ASSETS / "quality-and-speed.png", dpi=100)
    print(markdown(["Method", "Steps", "Trips a second", "Realism ratio", "Trips on roads, %"], rows))


def speed(model: Model) -> None:
    kind, record = method_named(DEFAULT), model.records[DEFAULT]
    method = kind.restore(model.city, record.settings, record.tensors, model.device)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        method.forge(kind.request(), range(8))
    gflop, rate = (
        counter.get_total_flops() / (8 * kind.block) / 1e9,
        10_000 / timed(lambda: model.generate(10_000))[0],
    )
    peak = matmul_gflop_s()
    print(f"{rate:,.0f} trips a second, {rate * AUTHORS_GFLOP / peak:,.0f} times the bound.")
    print(f"{gflop:.3f} GFLOP a trip: {gflop * rate / peak:.0%} of {peak:.0f} GFLOP/s in float32,", end=" ")
    print(f"{gflop * rate / (peak := matmul_gflop_s(bfloat16=True)):.0%} of {peak:.0f} in bfloat16.")


def conditions(model: Model, real: Trips) -> None:
    rows = []
    for name, asked in REQUESTS.items():
        seconds, forged = timed(partial(model.generate, 300, **asked))
        met = real[Conditions.parse(**asked).met_by(real, model.city.timezone)]
        gaps = [
            f"{np.median(getattr(forged, key)) / np.median(getattr(met, key)) - 1:+.0%}"
            if len(met) >= 100
            else ""
            for key in ("distance_m", "duration_s")
        ]
        rows.append([name, f"{len(met):,}", f"{seconds:.1f}", *gaps])
    print(markdown(["Request", "Real trips", "Seconds for 300", "Median distance", "Median duration"], rows))


def street_zoom(model: Model, real: Trips) -> None:
    """Both sides as densities under the crowd rule, so that the picture holds no real trip."""
    figure, projection = Figure((12, 6.4), layout="constrained"), model.city.projection
    centre, half = (projection.to_xy(np.array([-8.615, 41.153])) / 6).astype(int), 240
    sides = {"Real": real, "Forged": model.generate(len(real))}
    for axes, (title, trips) in zip(figure.subplots(1, 2), sides.items(), strict=True):
        density, span = Density.of_crowds(trips, projection, 6), [(at - half, at + half) for at in centre]
        image = np.histogram2d(*density.cells.T, 2 * half, span, weights=density.trips)[0]
        axes.imshow(np.log1p(image.T), "Greys", origin="lower", vmin=0, vmax=5.5)
        axes.set(
            xticks=[], yticks=[], title=f"{title}: {len(trips):,} trips, {12 * half / 1000:.1f} km across"
        )
    figure.supxlabel(model.city.credit, fontsize=8)
    figure.savefig(ASSETS / "street-zoom.webp", dpi=100)


def main() -> None:
    model, real = trajforge.load("porto"), trajforge.read_trips(DATA / "porto" / "trips.csv")
    roads = trajforge.read_roads(DATA / "porto" / "roads.geojson")
    jobs = {
        "scores": partial(scores, model, real, roads),
        "speed": partial(speed, model),
        "conditions": partial(conditions, model, real),
        "curve": partial(curve, model, roads),
        "streets": partial(street_zoom, model, real),
    }
    model.generate(500)
    for name in sys.argv[1:] or jobs:
        jobs[name]()


if __name__ == "__main__":
    main()
