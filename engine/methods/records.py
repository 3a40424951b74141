"""Dataclasses of arrays, to named tensors and back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")


def to_tensors(record: Any, name: str) -> dict[str, Tensor]:
    """In 32 bits, each under `name.field`."""
    if not is_dataclass(record):
        array = np.asarray(record)
        return {
            name: torch.from_numpy(
                array.astype(np.int32 if array.dtype.kind == "i" else np.float32, order="C")
            )
        }
    parts = (to_tensors(getattr(record, field.name), f"{name}.{field.name}") for field in fields(record))
    return {key: tensor for part in parts for key, tensor in part.items()}


def from_tensors(kind: type[T], tensors: Mapping[str, Tensor], name: str) -> T:
    def value(kind: Any, name: str) -> Any:
        if isinstance(kind, type) and is_dataclass(kind):
            return kind(*(value(field.type, f"{name}.{field.name}") for field in fields(kind)))
        array = tensors[name].cpu().numpy()
        return (
            float(array)
            if kind is float
            else array.astype(np.int64 if array.dtype.kind == "i" else np.float64)
        )

    record: T = value(kind, name)
    return record
