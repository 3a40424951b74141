"""Running a method: batches on every core, placed on the globe and the calendar, held to the conditions."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd
import torch

from trajforge.devices import in_parallel
from trajforge.errors import RequestError
from trajforge.methods.protocol import City, Draft, Method, Observer, Request
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats, offsets_of, places_in

GPU_BLOCKS = 32
LEAST_YIELD = 0.02
"""A request is given up when a smaller share than this of the trips forged for it meet it."""


@dataclass(frozen=True)
class Film:
    """Trips at a series of noise levels."""

    sigma_m: Floats
    """(frames,)"""
    states: Floats
    """(frames, fixes, 2) degrees."""
    guesses: Floats | None
    """The model's idea of the clean trips at each frame; None for the forward process."""
    trips: Trips


@dataclass(frozen=True)
class Forge:
    method: Method
    city: City
    device: torch.device
    request: Request
    date: str

    @property
    def _blocks(self) -> int:
        return 1 if self.device.type == "cpu" else GPU_BLOCKS

    def stream(self, n: int, shard: tuple[int, int] = (0, 1)) -> Iterator[Trips]:
        """Trips 0…n-1 in batches; or with `shard` (k, m), the k-th of every m batches."""
        size, (rank, processes) = self._blocks * self.method.block, shard
        rounds, rest = divmod(n, size * processes)
        wanted = rounds * size + int(np.clip(rest - rank * size, 0, size))
        conditions = self.request.conditions
        batches = count(rank, processes) if conditions else range(rank, -(-n // size), processes)
        done = forged = 0
        with closing(in_parallel(self._batch, batches)) as results:
            while done < wanted:
                trips = next(results)
                forged += len(trips)
                trips = trips[conditions.met_by(trips, self.city.timezone)][: wanted - done]
                turn, place = np.divmod(done + np.arange(len(trips)), size)
                done += len(trips)
                if done < wanted and done < LEAST_YIELD * (forged - 1000):
                    raise RequestError(
                        f"Only {done:,} of {forged:,} trips that {self.method.name} forged for these "
                        "conditions met them. Widen a radius or a range."
                    )
                if len(trips):
                    yield replace(trips, ids=(turn * processes + rank) * size + place)

    def first(self, n: int) -> Trips:
        return Trips.concat(list(self.stream(n)))

    def film(self, n: int) -> Film:
        """The first `n` trips with every state that the sampler passed through."""

        def shoot(batch: int) -> tuple[Trips, list[tuple[float, Floats, Floats]]]:
            frames: list[tuple[float, Floats, Floats]] = []
            return self._batch(batch, lambda *frame: frames.append(frame)), frames

        self.method.noise_levels_m(self.request.steps)  # refuses a method that does not diffuse
        takes = list(in_parallel(shoot, range(-(-n // (self._blocks * self.method.block)))))
        trips = replace(Trips.concat([trips for trips, _ in takes])[:n], ids=np.arange(n))
        states, guesses = (
            np.concatenate([np.stack([frame[side] for frame in frames]) for _, frames in takes], axis=1)
            for side in (1, 2)
        )
        fixes, to_lonlat = trips.offsets[-1], self.city.projection.to_lonlat
        sigma_m = np.array([sigma for sigma, _, _ in takes[0][1]])
        return Film(sigma_m, to_lonlat(states[:, :fixes]), to_lonlat(guesses[:, :fixes]), trips)

    def _batch(self, batch: int, observer: Observer | None = None) -> Trips:
        blocks = range(batch * self._blocks, (batch + 1) * self._blocks)
        with torch.inference_mode():
            return self._placed(self.method.forge(self.request, blocks, observer))

    def _placed(self, draft: Draft) -> Trips:
        clock = pd.Timestamp(self.date) + pd.to_timedelta(
            np.floor(draft.hour % 24 * 3600).astype(int), unit="s"
        )
        summer = np.ones(len(clock), dtype=np.bool_)
        departure = clock.tz_localize(self.city.timezone, ambiguous=summer, nonexistent="shift_forward")
        departure_s = departure.tz_convert(None).to_numpy().astype("datetime64[s]").astype(np.float64)
        step_s = draft.duration_s / np.maximum(draft.counts - 1, 1)
        since_s = (places_in(draft.counts) * np.repeat(step_s, draft.counts)).round(3)
        return Trips(
            # Rounded as the files are, so that a condition met here is met there.
            lonlat=self.city.projection.to_lonlat(draft.xy_m).round(6),
            time_s=np.repeat(departure_s, draft.counts) + since_s,
            offsets=offsets_of(draft.counts),
            ids=np.arange(len(draft.counts)),
            kind="forged",
        )


def noising_film(trips: Trips, city: City, levels_m: list[float], seed: int) -> Film:
    """The forward process: each frame adds fresh noise to the one before, up to the next level."""
    sigma_m = np.array([0.0, *reversed(levels_m)])
    xy_m = city.projection.to_xy(trips.lonlat)
    noise = np.random.default_rng(seed).standard_normal((len(sigma_m), *xy_m.shape))
    walk_m = np.cumsum(noise * np.sqrt(np.diff(sigma_m**2, prepend=0))[:, None, None], axis=0)
    return Film(sigma_m, city.projection.to_lonlat(xy_m + walk_m), None, trips)
