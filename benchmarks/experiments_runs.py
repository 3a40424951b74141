"""The experiments' measurements: train a method, forge with several seeds, and score each sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from timing import timed

from trajforge import Model, Trips, load, train
from trajforge.forging import Forge
from trajforge.methods import method_named
from trajforge.methods.diff_traj_paper import DiffTrajPaper
from trajforge.methods.protocol import Lesson, Method
from trajforge.roads.matching import match
from trajforge.roads.network import Roads
from trajforge.scores.evaluation import score
from trajforge.terminal import bar, say
from trajforge.training import fit
from trajforge.workshop import Workshop

Draw = Callable[[int, int], Trips]
"""(how many, seed) to trips."""


@dataclass(frozen=True)
class Plan:
    count: int
    seeds: int
    roads: Roads | None = None

    def measure(self, draw: Draw, model: Model, points_only: bool = False) -> tuple[pd.DataFrame, Trips]:
        """A row of scores for each seed, and the first seed's trips.

        Small samples flatter the ratios, so those are of all the seeds' trips together, in the first row.
        """
        draw(1, 0)  # restores the weights and builds kernels, which is no part of the speed
        rows, samples = [], []
        for seed in range(self.seeds):
            seconds, trips = timed(lambda seed=seed: draw(self.count, seed))
            row = {**score(trips, model.summary, points_only=points_only).scores}
            if self.roads and not points_only:
                row["match_rate"] = match(trips, self.roads).rate
            rows.append(row | {"trips_per_s": len(trips) / seconds})
            samples.append(trips)
        if not points_only:
            pooled = score(Trips.concat(samples), model.summary)
            judged = pooled.judged or pooled
            rows[0] |= {"realism_ratio": judged.realism_ratio, "worst_ratio": judged.worst_ratio}
        return pd.DataFrame(rows), samples[0]


def drawing(model: Model, method: str, steps: int | None = None, trips: Trips | None = None) -> Draw:
    return lambda count, seed: model.generate(count, method=method, seed=seed, steps=steps, trips=trips)


def holding(folder: Path, method: str, trips: Trips, minutes: float, credit: str) -> Model:
    """The model in `folder`, into which the method is first trained if it is not there."""
    if not (folder / f"{method}.safetensors").exists():
        say(f"Training {method} for {minutes:g} minutes into {folder}")
        with Workshop.open(folder, method, resume=False, overwrite=False) as shop, bar() as advance:
            shop.finish(
                train(
                    trips, minutes=minutes, method=method, credit=credit, beside=shop.beside,
                    watch=lambda now: advance(now.stage, now.share, now.loss),
                )
            )  # fmt: skip
    return load(folder)


def at_rate(model: Model, training: Trips, name: str, rate: float, updates: int) -> Draw:
    """The method after so many updates at this learning rate. They are counted, so load changes nothing."""
    method, (stage,) = method_named(name).prepare(Lesson(model.city, training, model.device, seconds=0))
    fit([replace(stage, learning_rate=rate, most_steps=updates, check=None)], seconds=1e9)
    return _unsaved(method, model)


def with_levels(model: Model, training: Trips, levels: int, minutes: float) -> Draw:
    """The paper's model trained with T = `levels`."""
    method, stages = DiffTrajPaper.prepare(Lesson(model.city, training, model.device, minutes * 60))
    method.levels = levels
    fit(stages, minutes * 60)
    return _unsaved(method, model)


def _unsaved(method: Method, model: Model) -> Draw:
    def draw(count: int, seed: int) -> Trips:
        forge = Forge(method, model.city, model.device, method.request(seed=seed), model.city.date)
        return Trips.concat(list(forge.stream(count)))

    return draw
