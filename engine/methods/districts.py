"""Totals by neighbourhood, for comparing where planned and real trips spend their metres and seconds."""

import numpy as np
from scipy.spatial import KDTree

from trajforge.roads.learned import StreetGraph
from trajforge.trips.arrays import Floats, Ints, group_means
from trajforge.trips.crowd import cell_keys

LEAST_CELL_M = 500.0


class Districts:
    """Square cells that hold streets, each blurred into its neighbours."""

    def __init__(self, graph: StreetGraph) -> None:
        self.cell_m = max(LEAST_CELL_M, 6 * graph.radius_m)
        self.of_node = np.unique(cell_keys(graph.xy_m, self.cell_m), return_inverse=True)[1]
        self.centres = KDTree(group_means(graph.xy_m, self.of_node))
        self.blur = self.centres.sparse_distance_matrix(
            self.centres, 2.5 * self.cell_m, output_type="coo_matrix"
        )
        self.blur.data = np.exp(-((self.blur.data / self.cell_m) ** 2))

    def shares(self, xy_m: Floats, amounts: Floats) -> Floats:
        """For each node, its neighbourhood's share. A place off the graph counts for the nearest."""
        totals = np.bincount(self._holding(xy_m), amounts, self.centres.n)
        # The floor keeps the ratio of two shares near 1 where hardly anyone drives.
        shares: Floats = (self.blur @ totals / totals.sum() + 1e-4)[self.of_node]
        return shares

    def _holding(self, xy_m: Floats) -> Ints:
        _, first, cell = np.unique(cell_keys(xy_m, self.cell_m), return_index=True, return_inverse=True)
        middles_m = (np.floor(xy_m[first] / self.cell_m) + 0.5) * self.cell_m
        return np.asarray(self.centres.query(middles_m)[1], np.int64)[cell]
