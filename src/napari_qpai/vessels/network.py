"""The result: a hypothesis graph with its most probable network and the doubt around that."""

from dataclasses import dataclass

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.vessels.graph import REJECTED, UNDECIDED, HypothesisGraph
from napari_qpai.vessels.settings import EdgeSelection, NetworkSettings
from napari_qpai.vessels.solvers.map_solver import MapNetwork
from napari_qpai.vessels.solvers.posterior import Posterior

DOUBT = 0.05  # edges with a marginal nearer than this to 0 or 1 are not in doubt


@dataclass(frozen=True, eq=False)
class Network:
    graph: HypothesisGraph
    best: MapNetwork
    posterior: Posterior
    settings: NetworkSettings
    notes: tuple[str, ...] = ()

    @property
    def in_map(self) -> BoolArray:
        return self.best.state

    @property
    def marginal(self) -> FloatArray:
        return self.posterior.marginal

    def kept(self, selection: EdgeSelection) -> BoolArray:
        offered = self.in_map if selection.keep == "map" else self.graph.decided != REJECTED
        return offered & (self.marginal >= selection.min_probability)

    def doubtful(self) -> IntArray:
        """The undecided edges that are in doubt, those nearest to even odds first."""
        certainty = abs(self.marginal - 0.5)
        edges = np.flatnonzero((certainty < 0.5 - DOUBT) & (self.graph.decided == UNDECIDED))
        return edges[np.argsort(certainty[edges], kind="stable")]
