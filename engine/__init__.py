"""Learn a city's GPS trips, and forge new ones that can stand in for them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trajforge.errors import DownloadError, InputError, ModelError, RequestError, TrajforgeError

if TYPE_CHECKING:
    from trajforge.conditions import Area, Conditions
    from trajforge.learn import train
    from trajforge.model import Model, load
    from trajforge.privacy.release import protect
    from trajforge.roads.network import read_roads
    from trajforge.scores.evaluation import evaluate
    from trajforge.trips import Trips
    from trajforge.trips.read import read_trips

# Imported on first use, so that `trajforge --help` does not wait for torch.
_HOMES = {
    "Area": "conditions",
    "Conditions": "conditions",
    "Model": "model",
    "Trips": "trips",
    "evaluate": "scores.evaluation",
    "load": "model",
    "protect": "privacy.release",
    "read_roads": "roads.network",
    "read_trips": "trips.read",
    "train": "learn",
}

__all__ = [
    "Area",
    "Conditions",
    "DownloadError",
    "InputError",
    "Model",
    "ModelError",
    "RequestError",
    "TrajforgeError",
    "Trips",
    "evaluate",
    "load",
    "protect",
    "read_roads",
    "read_trips",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trajforge' has no attribute {name!r}")
    return getattr(import_module(f"trajforge.{_HOMES[name]}"), name)
