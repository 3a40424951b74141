"""The default method: plan a route on streets learned from the trips, then drive it by diffusion."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from trajforge.devices import mixed_precision
from trajforge.diffusion.denoiser import Denoiser
from trajforge.diffusion.samplers import dpm_solver
from trajforge.errors import InputError
from trajforge.methods.courses import Examples, lay_course
from trajforge.methods.demand import Demand
from trajforge.methods.guides import Guides, progress_of_fixes
from trajforge.methods.habits import fit_planner
from trajforge.methods.planner import Habits, Planner
from trajforge.methods.protocol import City, Draft, Lesson, Method, Observer, Request, Sampling
from trajforge.methods.records import from_tensors, to_tensors
from trajforge.nets.street_field import StreetField, crowded_cells
from trajforge.roads.learned import StreetGraph, Walks, learn_streets
from trajforge.roads.router import Router
from trajforge.training import Stage
from trajforge.trips.arrays import Floats, Ints
from trajforge.trips.crowd import CROWD

LEAST_NOISE_M = 3.0
RHO = 12
MOST_EPOCHS = 400
MOST_ROUNDS = 10


@dataclass(frozen=True)
class Scales:
    """The sizes that follow from a city's data."""

    step_m: float
    stray_m: float
    cells_m: list[float]
    widths: list[int]


class DiffTraj(Method):
    name = "diff-traj"
    sampling = Sampling(steps=10, least_steps=2, most_steps=64, eta=1.5, most_eta=3.0)

    def __init__(
        self, planner: Planner, scales: Scales, cells: list[tuple[Ints, Floats]], device: torch.device
    ) -> None:
        self.planner, self.scales, self.cells, self.device = planner, scales, cells, device
        fields = [StreetField(*each, cell_m) for each, cell_m in zip(cells, scales.cells_m, strict=True)]
        self.denoiser = Denoiser(scales.step_m, scales.stray_m, fields, scales.widths).to(device)

    @property
    def spacing_m(self) -> float:
        return self.planner.graph.radius_m / 3

    @classmethod
    def prepare(cls, lesson: Lesson) -> tuple[Self, list[Stage]]:
        city, trips = lesson.city, lesson.trips
        planner, graph, walks = _plan(lesson)
        guides = Guides.through(graph, walks.node, walks.offsets, walks.xy_m)
        xy_m = city.projection.to_xy(trips.lonlat)
        progress_m = progress_of_fixes(guides, walks, xy_m, trips.counts, graph.radius_m)
        stray_m = np.linalg.norm(xy_m - guides.position(trips.trip_of_fix, progress_m), axis=1)
        scales = Scales(
            step_m=round(float(trips.distance_m.sum() / (trips.counts - 1).sum()), 1),
            stray_m=round(max(3.0, float(np.sqrt(np.mean(stray_m**2)))), 1),
            cells_m=[10.0, max(25.0, round(graph.radius_m / 3))],
            widths=[48, 64, 96],
        )
        cells = [crowded_cells(xy_m, trips.owners[trips.trip_of_fix], cell_m) for cell_m in scales.cells_m]
        method = cls(planner, scales, cells, lesson.device)
        hour = trips.departure_hour(city.timezone)
        course = lay_course(guides, trips.counts, hour, city.cadence_s, method.spacing_m, lesson.device)
        clean = torch.from_numpy(np.vstack([xy_m.T, progress_m])).float().to(lesson.device)
        return method, [method._stage(Examples(course, clean, trips.counts))]

    def warier(self, lesson: Lesson) -> bool:
        """The network is told of no place, so it is the planner alone that can remember a trip."""
        try:
            self.planner = _plan(lesson)[0]
        except InputError:
            return False
        return True

    def _stage(self, examples: Examples) -> Stage:
        order = np.random.default_rng(0).permutation(len(examples.counts))
        checked, learned = np.split(order, [min(400, len(order) // 10)])
        size = max(4, round((3000 if self.device.type == "cpu" else 24_000) / examples.counts.mean()))
        levels = np.log(self.noise_levels_m(2))

        def loss(rng: np.random.Generator, trips: Ints) -> Tensor:
            clean, course = examples.batch(trips)
            # The middle of the range, where stops and turns are decided, is drawn most often.
            sigma = np.exp(levels[1] - 0.3 + (levels[0] - levels[1] + 0.4) * rng.beta(1.2, 1.8, len(trips)))
            sigma = np.repeat(sigma, examples.counts[trips]).astype(np.float32)
            noise = rng.standard_normal(clean.shape, dtype=np.float32)
            return self.denoiser.loss(clean, self._tensor(sigma), self._tensor(noise), course)

        return Stage(
            "Learning to drive",
            self.denoiser,
            loss=lambda rng: loss(rng, rng.choice(learned, size)),
            learning_rate=3e-3,
            check=lambda: loss(np.random.default_rng(0), np.resize(checked, 400)).item(),
            most_steps=max(200, MOST_EPOCHS * len(learned) // size),
        )

    def noise_levels_m(self, steps: int) -> list[float]:
        """From a cloud the size of a district down to a receiver's jitter (Karras et al., equation 5)."""
        most, least = (level ** (1 / RHO) for level in (25 * self.scales.step_m, LEAST_NOISE_M))
        return [float(level) for level in np.linspace(most, least, steps) ** RHO]

    def forge(self, request: Request, blocks: range, observer: Observer | None = None) -> Draft:
        rngs, cadence_s = [request.rng(block) for block in blocks], self.planner.city.cadence_s
        plans = self.planner.plan(request, blocks, self.block)
        course = lay_course(plans.guides, plans.counts, plans.hour, cadence_s, self.spacing_m, self.device)
        fixes = plans.counts.reshape(len(rngs), -1).sum(axis=1)

        def noise() -> Tensor:
            parts = [
                rng.standard_normal((3, n), dtype=np.float32) for rng, n in zip(rngs, fixes, strict=True)
            ]
            return self._tensor(np.hstack(parts))

        def denoise(x: Tensor, sigma: float) -> Tensor:
            guess: Tensor = self.denoiser(x, x.new_tensor([sigma]), course)
            return guess

        def watch(sigma: float, x: Tensor, guess: Tensor) -> None:
            if observer:
                observer(sigma, _positions(x), _positions(guess))

        sigmas, street = self.noise_levels_m(request.steps), course.street(course.expected_m)
        start = torch.stack([street.x_m, street.y_m, course.expected_m]) + sigmas[0] * noise()
        with mixed_precision(self.device):
            x = dpm_solver(denoise, start, sigmas, request.eta, noise, watch)
        return Draft(_positions(x), plans.counts, plans.hour, (plans.counts - 1).astype(float) * cadence_s)

    def _tensor(self, array: np.ndarray[Any, np.dtype[np.float32]]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        tensors = {f"net.{name}": weight for name, weight in self.denoiser.net.state_dict().items()}
        for name in ("graph", "demand", "habits"):
            tensors |= to_tensors(getattr(self.planner, name), name)
        for level, (keys, weights) in enumerate(self.cells):
            tensors |= {
                f"cells.{level}.keys": torch.from_numpy(keys),
                f"cells.{level}.weights": torch.from_numpy(weights).float(),
            }
        return asdict(self.scales), tensors

    @classmethod
    def restore(
        cls, city: City, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device
    ) -> Self:
        scales = Scales(**settings)
        graph, habits = from_tensors(StreetGraph, tensors, "graph"), from_tensors(Habits, tensors, "habits")
        router = Router(graph, habits.costs, habits.hubs)
        planner = Planner(city, graph, from_tensors(Demand, tensors, "demand"), habits, router)
        cells = [
            (tensors[f"cells.{level}.keys"].numpy(), tensors[f"cells.{level}.weights"].double().numpy())
            for level in range(len(scales.cells_m))
        ]
        method = cls(planner, scales, cells, device)
        weights = {
            name.removeprefix("net."): weight for name, weight in tensors.items() if name.startswith("net.")
        }
        method.denoiser.net.load_state_dict(weights)
        return method


def _plan(lesson: Lesson) -> tuple[Planner, StreetGraph, Walks]:
    # One trip weighs more in a small set, so there a place needs a larger crowd before it is learned.
    crowd = int(np.clip(round(200 / np.sqrt(len(lesson.trips))), CROWD, 8))
    crowd = max(CROWD, min(crowd, len(np.unique(lesson.trips.owners)) // 8)) + 2 * lesson.wariness
    graph, walks = learn_streets(lesson.trips, lesson.city.projection, crowd)
    rounds = int(min(MOST_ROUNDS, lesson.seconds // 50))
    planner = fit_planner(lesson.city, graph, walks, lesson.trips, rounds, crowd, blur=3**lesson.wariness)
    return planner, graph, walks


def _positions(x: Tensor) -> Floats:
    return x[:2].T.cpu().numpy().astype(np.float64, order="C")
