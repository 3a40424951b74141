"""A saved city on disk: a JSON manifest, the summary, forged samples, and one safetensors file a method."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from trajforge.errors import ModelError
from trajforge.files import staged
from trajforge.methods import NAMES
from trajforge.methods.protocol import City
from trajforge.scores.scorecard import Scorecard
from trajforge.scores.summary import Summary
from trajforge.trips import Projection, Trips

FORMAT = 1
MANIFEST = "manifest.json"
SUMMARY = "summary.safetensors"
SAMPLES = "samples.safetensors"
SAMPLE_TRIPS = 500
_SAMPLE_ARRAYS = ("lonlat", "time_s", "offsets")


@dataclass(frozen=True)
class Record:
    """One trained method."""

    settings: Mapping[str, Any]
    tensors: Mapping[str, Tensor]
    scorecard: Scorecard
    minutes: float
    """That training took, every stage included."""
    trips_per_s: float
    """At the default steps, on the device that trained it."""
    device: str
    sample: Trips | None = None
    """The first trips that it forged when it was scored, to be shown without a wait. Optional in format 1."""


def check_destination(folder: Path, overwrite: bool) -> None:
    """Raises unless a model can be saved there and nothing be lost that was not asked for."""
    if folder.exists() and not folder.is_dir():
        raise ModelError(f"{folder} is a file. Name a folder for the model.")
    if not folder.exists() or not any(folder.iterdir()):
        return
    if not (folder / MANIFEST).is_file() or not (folder / SUMMARY).is_file():
        raise ModelError(f"{folder} holds other files and no model. Name a new or empty folder.")
    if not overwrite:
        raise ModelError(f"{folder} already holds a model. Name another folder, or give --overwrite.")


def write(folder: Path, city: City, summary: Summary, records: Mapping[str, Record], overwrite: bool) -> None:
    folder = folder.resolve()
    check_destination(folder, overwrite)
    methods = {
        name: {**vars(record), "tensors": f"{name}.safetensors", "scorecard": record.scorecard.to_json()}
        for name, record in records.items()
    }
    samples = {name: sample for name, entry in methods.items() if (sample := entry.pop("sample"))}
    arrays = {f"{name}.{key}": getattr(samples[name], key) for name in samples for key in _SAMPLE_ARRAYS}
    manifest = {"format": FORMAT, "city": asdict(city), "methods": methods, "samples": list(samples)}
    ours = {MANIFEST, SUMMARY, SAMPLES, *(f"{name}.safetensors" for name in NAMES)}
    try:
        with staged(folder, keep=lambda name: name not in ours) as draft:
            draft.mkdir()
            summary.save(draft / SUMMARY)
            if samples:
                (draft / SAMPLES).write_bytes(safetensors.numpy.save(arrays))
            for name, record in records.items():
                (draft / f"{name}.safetensors").write_bytes(safetensors.torch.save(dict(record.tensors)))
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    except (OSError, SafetensorError) as error:
        raise ModelError(f"The model was not saved to {folder}: {error}") from None


def read(folder: Path) -> tuple[City, Summary, dict[str, Record]]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT or not set(manifest["methods"]) <= set(NAMES):
            raise ModelError(f"The model in {folder} was saved by a newer trajforge. Upgrade to open it.")
        city = City(**{**manifest["city"], "projection": Projection(**manifest["city"]["projection"])})
        samples = _samples(folder, manifest.get("samples", []))
        records = {
            name: _record(folder, name, {**entry, "sample": samples.get(name)})
            for name, entry in manifest["methods"].items()
        }
        return city, Summary.load(folder / SUMMARY), records
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise ModelError(
            f"The model in {folder} is damaged or incomplete ({error}). Copy it again."
        ) from None


def _samples(folder: Path, methods: list[str]) -> dict[str, Trips]:
    arrays = safetensors.numpy.load((folder / SAMPLES).read_bytes()) if methods else {}
    samples = {}
    for name in methods:
        lonlat, time_s, offsets = (arrays[f"{name}.{key}"] for key in _SAMPLE_ARRAYS)
        samples[name] = Trips(lonlat, time_s, offsets, np.arange(len(offsets) - 1), kind="forged")
    return samples


def _record(folder: Path, name: str, entry: Mapping[str, Any]) -> Record:
    tensors = safetensors.torch.load((folder / f"{name}.safetensors").read_bytes())
    return Record(**{**entry, "tensors": tensors, "scorecard": Scorecard.from_json(entry["scorecard"])})
