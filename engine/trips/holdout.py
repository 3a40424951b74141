"""The fifth of the trips that training never sees."""

import numpy as np
import pandas as pd

from trajforge.trips.core import Trips


def split(trips: Trips, salt: int) -> tuple[Trips, Trips]:
    """(training, holdout), by a salted hash of each trip's start, so that ids and order do not matter."""
    hashes = np.full(len(trips), salt % 2**64, dtype=np.uint64)
    for column in (trips.departure_s, *(trips.origins.T * 1e5)):
        hashes = pd.util.hash_array(hashes ^ np.round(column).astype(np.int64).view(np.uint64))
    held = hashes % np.uint64(5) == 0
    return trips[~held], trips[held]
