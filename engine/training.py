"""The one training loop: a time budget, EMA weights, early stopping, checkpoints, several processes."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from trajforge.devices import mixed_precision, process_rank
from trajforge.errors import ModelError
from trajforge.files import staged
from trajforge.trips import Trips

CHECKS = 20
SAVE_EVERY_S = 20.0
REPORT_EVERY_S = 0.25
WARM_UP_STEPS = 40


@dataclass(frozen=True)
class Stage:
    """One network to fit. When its turn ends, `net` holds the best averaged weights."""

    name: str
    net: nn.Module
    loss: Callable[[np.random.Generator], Tensor]
    """Draws a batch and scores it. It runs under mixed precision."""
    share: float = 1.0
    """Of the time budget, against the other stages' shares."""
    learning_rate: float = 2e-3
    check: Callable[[], float] | None = None
    """The loss on a slice kept from training, with the same noise each time; it decides early stopping."""
    most_steps: int | None = None
    """Ends the stage before its time is up, so that a small set is not learned by heart."""
    betas: tuple[float, float] = (0.9, 0.99)


@dataclass(frozen=True)
class Progress:
    stage: str
    share: float
    """Of the whole run, 0…1."""
    loss: float | None = None
    preview: Callable[[int], Trips] | None = None
    """Forges that many trips with the weights as they are."""


@dataclass
class _Place:
    """How far a stage has come."""

    step: int = 0
    done: float = 0.0
    checks: int = 0
    best_check: float = math.inf
    worse_checks: int = 0
    setbacks: int = 0


class _Run:
    """A stage with its optimiser and its averaged weights."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.place = stage, _Place()
        self.weights = [weight for weight in stage.net.parameters() if weight.requires_grad]
        self.device = self.weights[0].device
        if dist.is_initialized():
            for weight in self.weights:
                dist.broadcast(weight.data, 0)
        self.average = [weight.detach().clone() for weight in self.weights]
        self.best = [weight.clone() for weight in self.average]
        self.optimiser = torch.optim.AdamW(self.weights, betas=stage.betas, weight_decay=0.01, fused=True)

    def state(self) -> dict[str, Any]:
        tensors = {"net": self.stage.net.state_dict(), "average": self.average, "best": self.best}
        return {**tensors, "optimiser": self.optimiser.state_dict(), "place": asdict(self.place)}

    def restore(self, state: dict[str, Any]) -> None:
        self.stage.net.load_state_dict(state["net"])
        self.optimiser.load_state_dict(state["optimiser"])
        _copy(state["average"], self.average)
        _copy(state["best"], self.best)
        self.place = _Place(**state["place"])

    def step(self, rng: np.random.Generator, done: float) -> float:
        """One update, `done` of the way through the stage's time."""
        place = self.place
        self.optimiser.zero_grad()
        with mixed_precision(self.device):
            loss = self.stage.loss(rng)
        torch.autograd.backward(loss)
        if dist.is_initialized():
            done = self._average_over_processes(done)
        place.step += 1
        place.done = max(done, place.step / (self.stage.most_steps or math.inf))
        if not nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True).isfinite():
            self._fall_back()
            return math.nan
        schedule = min(1, place.step / WARM_UP_STEPS, max(0.02, (1 - place.done) / 0.6))
        self.optimiser.param_groups[0]["lr"] = self.stage.learning_rate * schedule * 0.5**place.setbacks
        self.optimiser.step()
        with torch.no_grad():
            # The average looks back over a twentieth of the run so far, so a short run is served too.
            torch._foreach_lerp_(self.average, list(self.weights), max(0.001, 20 / (place.step + 20)))
        if place.done * CHECKS >= place.checks + 1 or place.done >= 1:
            self._check()
        return loss.item()

    def _average_over_processes(self, done: float) -> float:
        """Share the gradients, and the clock with them, so that every process stops at the same step."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        flat = parameters_to_vector([*gradients, torch.tensor([done], device=self.device)])
        dist.all_reduce(flat)
        *shared, clock = torch.split(flat / dist.get_world_size(), [*(g.numel() for g in gradients), 1])
        _copy([part.view(g.shape) for part, g in zip(shared, gradients, strict=True)], gradients)
        return clock.item()

    def _fall_back(self) -> None:
        """After a loss that is not a number: back to the averaged weights, at half the learning rate."""
        self.place.setbacks += 1
        if self.place.setbacks > 5:
            raise ModelError(
                f"The loss of '{self.stage.name}' diverged, even at a 32nd of its learning rate."
            )
        _copy(self.average, self.weights)
        self.optimiser.state.clear()

    def _check(self) -> None:
        place = self.place
        place.checks = int(place.done * CHECKS)
        score = 0.0
        if self.stage.check:
            working = [weight.detach().clone() for weight in self.weights]
            _copy(self.average, self.weights)
            self.stage.net.eval()
            with torch.no_grad(), mixed_precision(self.device):
                shared = torch.tensor(self.stage.check(), device=self.device)
            self.stage.net.train()
            _copy(working, self.weights)
            if dist.is_initialized():
                dist.broadcast(shared, 0)
            score = shared.item()
        if score <= place.best_check:
            place.best_check = score
            _copy(self.average, self.best)
        place.worse_checks = place.worse_checks + 1 if score > place.best_check + 0.01 * abs(score) else 0
        if place.worse_checks >= 3:
            place.done = 1.0

    def finish(self) -> None:
        _copy(self.best, self.weights)
        self.stage.net.eval()


@torch.no_grad()
def _copy(source: Sequence[Tensor], target: Sequence[Tensor]) -> None:
    for new, old in zip(source, target, strict=True):
        old.copy_(new)


def fit(
    stages: Sequence[Stage],
    seconds: float,
    *,
    seed: int = 0,
    watch: Callable[[Progress], None] | None = None,
    checkpoint: Path | None = None,
    resume: bool = False,
    fingerprint: str = "",
) -> float:
    """Fit the stages in turn, within `seconds` in all. Returns how many of those an earlier run had spent.

    With `checkpoint`, the state is saved there every SAVE_EVERY_S, and `resume` goes on from it with
    the time that was left. `fingerprint` names the data and settings, which a resumed run must share.
    """
    runs = [_Run(stage) for stage in stages]
    if resume:
        _resume(runs, checkpoint, fingerprint)
    rank, _ = process_rank()
    shares = np.array([stage.share for stage in stages]) / sum(stage.share for stage in stages)

    def done() -> float:
        return float(shares @ [min(each.place.done, 1) for each in runs])

    spent_s = seconds * done()
    saved = reported = time.monotonic()
    for run, share in zip(runs, shares, strict=True):
        rng = np.random.default_rng([seed, rank, run.place.step])
        budget_s = max(seconds * float(share), 1e-3)
        start = time.monotonic() - run.place.done * budget_s
        losses = []
        run.stage.net.train()
        while run.place.done < 1:
            losses.append(run.step(rng, (time.monotonic() - start) / budget_s))
            now = time.monotonic()
            if checkpoint and rank == 0 and now - saved > SAVE_EVERY_S:
                with staged(checkpoint) as draft, draft.open("wb") as file:
                    torch.save({"fingerprint": fingerprint, "runs": [each.state() for each in runs]}, file)
                saved = now
            if watch and now - reported > REPORT_EVERY_S:
                mean = float(np.mean(losses))
                watch(Progress(run.stage.name, done(), mean if math.isfinite(mean) else None))
                reported, losses = now, []
        run.finish()
    return spent_s


def _resume(runs: Sequence[_Run], checkpoint: Path | None, fingerprint: str) -> None:
    if checkpoint is None or not checkpoint.is_file():
        raise ModelError(f"There is no interrupted run to resume at {checkpoint}. Start without --resume.")
    saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if saved["fingerprint"] != fingerprint:
        raise ModelError(
            "The interrupted run had other trips, or another method, seed or time. Give the same."
        )
    for run, state in zip(runs, saved["runs"], strict=True):
        run.restore(state)
