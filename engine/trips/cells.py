"""A table's column as numbers or as text, however its cells were typed."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajforge.trips.arrays import Floats

Column = Any
"""A pyarrow array."""


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_list(column: Column) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def text(column: Column) -> Column:
    """Trimmed, and empty where a cell is missing."""
    return pc.utf8_trim_whitespace(column.cast(pa.large_string()).fill_null(""))


def plain(column: Column) -> Column:
    """`text`, with no-break spaces and full-width digits as ordinary ones."""
    cells = text(column)
    return cells if pc.all(pc.string_is_ascii(cells)).as_py() else pc.utf8_normalize(cells, "NFKC")


def numbers(column: Column) -> Floats:
    """NaN where a cell is no number. A comma is a decimal comma."""
    try:
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        cells = pc.replace_substring(pc.replace_substring(plain(column), ",", "."), "−", "-")
    numeric = pc.match_substring_regex(cells, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return np.asarray(pc.if_else(numeric, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False))


def table_of(frame: pd.DataFrame) -> pa.Table:
    """A DataFrame's columns; one that mixes types becomes text."""
    columns = []
    for place in range(frame.shape[1]):
        series = frame.iloc[:, place]
        # Arrow would bring times with an offset and times without to one kind, silently.
        mixed = series.dtype == object and pd.api.types.infer_dtype(series) == "datetime"
        try:
            columns.append(pa.array(series.astype("string") if mixed else series, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):
            columns.append(pa.array(series.astype("string"), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns])
