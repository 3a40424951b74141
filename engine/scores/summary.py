"""What a saved city keeps of its real trips, and the file that holds it."""

import json
from dataclasses import asdict, dataclass, fields
from math import ceil
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from trajforge.errors import InputError, ModelError
from trajforge.files import staged
from trajforge.scores.bins import MEASURES
from trajforge.scores.density import Density
from trajforge.scores.frame import Frame
from trajforge.scores.hourly import Hourly
from trajforge.scores.reference import Reference, Tally
from trajforge.trips import Projection, Trips

FORMAT = 1
MOST_CROWD_FIXES = 3_000_000
_TALLY_TYPES = {"kept": np.int32, "counts": np.uint32, "scatter": np.float32, "floors": np.float64}


@dataclass(frozen=True, eq=False)
class Summary(Reference):
    """A reference that may be handed on, as it obeys the crowd rule, with the streets for the map."""

    density: Density

    @classmethod
    def of(cls, train: Trips | None, holdout: Trips, projection: Projection, timezone: str) -> "Summary":
        if not len(holdout):
            raise InputError("There are no held-out trips to summarise.")
        sides = [train, holdout] if train else [holdout]
        # A crowd among some of the trips is a crowd among all, so a part can stand for a very large set.
        part = min(1, MOST_CROWD_FIXES / sum(len(side.time_s) for side in sides))
        everyone = Trips.concat([side.sample(ceil(part * len(side))) for side in sides])
        frame = Frame.of(holdout, projection, timezone, everyone)
        reference = Reference.counted(train, holdout, frame=frame, crowd=everyone)
        return cls(**vars(reference), density=Density.of_crowds(everyone, projection))

    def save(self, path: str | PathLike[str]) -> None:
        """One safetensors file, with the scalars as JSON in its metadata."""
        header = {
            "format": FORMAT,
            "frame": asdict(self.frame),
            "holdout_trips": self.holdout_trips,
            "training_trips": self.training_trips,
            "density": {"cell_m": self.density.cell_m, "drawn_from": self.density.drawn_from},
        }
        arrays: dict[str, NDArray[Any]] = {
            "density.cells": self.density.cells.astype(np.int32),
            "density.trips": self.density.trips.astype(np.int32),
            **{f"hourly.{name}": values for name, values in vars(self.hourly).items()},
        }
        for measure, tally in self.tallies.items():
            for name, dtype in _TALLY_TYPES.items():
                arrays[f"{measure.name}.{name}"] = getattr(tally, name).astype(dtype)
        with staged(Path(path)) as draft:
            draft.write_bytes(save(arrays, {"summary": json.dumps(header)}))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Summary":
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()["summary"])
                if header["format"] > FORMAT:
                    raise ModelError(f"{path} was written by a newer trajforge. Upgrade to open it.")
                return cls._read(header, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(
                f"{path} is missing or damaged, so the model cannot be opened: {error}"
            ) from error

    @classmethod
    def _read(cls, header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> "Summary":
        projection = Projection(**header["frame"]["projection"])
        tallies = {
            measure: Tally(
                measure,
                arrays[f"{measure.name}.kept"].astype(np.int64),
                *(arrays[f"{measure.name}.{name}"].astype(float) for name in ("counts", "scatter", "floors")),
            )
            for measure in MEASURES
        }
        return cls(
            frame=Frame(**header["frame"] | {"projection": projection}),
            holdout_trips=header["holdout_trips"],
            training_trips=header["training_trips"],
            tallies=tallies,
            hourly=Hourly(*(arrays[f"hourly.{field.name}"] for field in fields(Hourly))),
            density=Density(
                projection,
                cells=arrays["density.cells"].astype(np.int64),
                trips=arrays["density.trips"].astype(np.int64),
                **header["density"],
            ),
        )
