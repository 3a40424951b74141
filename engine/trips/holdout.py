"""The fifth of the trips that training never sees."""

import numpy as np
import pandas as pd

from trajforge.trips.arrays import Bools
from trajforge.trips.core import Trips


def split(trips: Trips, salt: int) -> tuple[Trips, Trips]:
    """(training, holdout)."""
    held = held_out(trips, salt)
    return trips[~held], trips[held]


def held_out(trips: Trips, salt: int) -> Bools:
    """By a salted hash of each trip's start, so that ids and order do not matter."""
    hashes = np.full(len(trips), salt % 2**64, dtype=np.uint64)
    for column in (trips.departure_s, *(trips.origins.T * 1e5)):
        hashes = pd.util.hash_array(hashes ^ np.round(column).astype(np.int64).view(np.uint64))
    return np.asarray(hashes % np.uint64(5) == 0)
