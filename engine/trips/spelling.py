"""Trips' numbers, times and ids as text, a whole column at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajforge.trips.arrays import Floats
from trajforge.trips.cells import Column
from trajforge.trips.core import Trips

TEXT = pa.large_string()


def joined(*parts: Column | str) -> Column:
    """Row by row, the parts end to end."""
    cells = [pa.scalar(part, TEXT) if isinstance(part, str) else part.cast(TEXT) for part in (*parts, "")]
    return pc.binary_join_element_wise(*cells)


def per_trip(trips: Trips, per_fix: Column, separator: str) -> Column:
    return pc.binary_join(pa.LargeListArray.from_arrays(trips.offsets, per_fix), pa.scalar(separator, TEXT))


def as_bytes(cells: Column) -> bytes:
    whole = pa.LargeListArray.from_arrays([0, len(cells)], cells)
    return bytes(pc.binary_join(whole, pa.scalar("", TEXT))[0].as_buffer())


def decimals(values: Floats, places: int = 6) -> Column:
    """Six places of a degree are 11 cm. Never with an exponent, which GPX forbids."""
    rounded = values.round(places) + 0.0
    cells = pa.array(rounded).cast(TEXT)
    if (tiny := (np.abs(rounded) < 1e-4) & (rounded != 0)).any():
        cells = pc.replace_with_mask(cells, tiny, pa.array([f"{x:.{places}f}" for x in rounded[tiny]], TEXT))
    return cells


def iso_times(time_s: Floats) -> Column:
    """ISO 8601 in UTC, with milliseconds only if some time has them."""
    millis = np.round(time_s * 1000).astype(np.int64)
    if (millis % 1000).any():
        stamps = pa.array(millis, pa.timestamp("ms"))
    else:
        stamps = pa.array(millis // 1000, pa.timestamp("s"))
    return joined(pc.binary_replace_slice(stamps.cast(TEXT), 10, 11, "T"), "Z")


def id_column(trips: Trips) -> Column:
    return pa.array(trips.ids) if trips.ids.dtype.kind in "iu" else pa.array(map(str, trips.ids), pa.string())
