"""The probabilistic model over subgraphs (Rempfler et al. 2017): P(x) ∝ exp(-E(x)), where

    E(x) = Σ -log(p / (1 - p)) over the edges + root × trees + terminal × ends + bifurcation × branch points.

No node has more than three edges, and there is no cycle unless loops are allowed. Since
trees = nodes in use - edges + cycles, the root cost splits into a term for each node, each edge and each cycle.
A trained model also scales and shifts the edge terms: see `Costs`.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.connectivity import components, degrees, join
from napari_qpai.vessels.graph import HypothesisGraph

FORBIDDEN = 1e6  # an energy whose probability is exactly 0, but which can still be subtracted
SUREST = 1e-9  # probabilities of 0 and 1 are moved this far in


class Energy(NamedTuple):
    ends: IntArray
    node_count: int
    edge_cost: FloatArray
    degree_cost: FloatArray
    """For a node with 0 to 4 edges."""
    cycle_cost: float


def log_odds(probability: FloatArray) -> FloatArray:
    return special.logit(probability.astype(float).clip(SUREST, 1 - SUREST))


def energy_of(graph: HypothesisGraph) -> Energy:
    root, terminal, bifurcation, edge, evidence = (float(cost) for _, cost in graph.costs)
    return Energy(
        np.ascontiguousarray(graph.ends, np.int64),
        len(graph.names),
        edge - evidence * log_odds(graph.probability) - root,
        np.array([0, root + terminal, root, root + bifurcation, FORBIDDEN]),
        root if graph.loops else FORBIDDEN,
    )


def count_events(ends: IntArray, state: BoolArray, node_count: int) -> IntArray:
    """The numbers of trees, loose ends and branch points."""
    degree, labels = degrees(ends, state, node_count), components(ends, state, node_count)
    trees = (labels == np.arange(node_count)) & (degree > 0)
    return np.array([trees.sum(), (degree == 1).sum(), (degree >= 3).sum()])


def total_energy(energy: Energy, state: BoolArray) -> float:
    """E(x); infinite for a network that breaks a constraint."""
    degree = degrees(energy.ends, state, energy.node_count)
    cycles = state.sum() - np.count_nonzero(degree) + count_events(energy.ends, state, energy.node_count)[0]
    if degree.max(initial=0) > 3 or (cycles and energy.cycle_cost == FORBIDDEN):
        return np.inf
    return float(energy.edge_cost[state].sum() + energy.degree_cost[degree].sum() + cycles * energy.cycle_cost)


@kernel()
def keep_feasible(energy: Energy, wanted: Array, order: Array) -> Array:
    """Take the wanted edges in this order, leaving out each one that would break a constraint."""
    state = np.zeros(len(wanted), np.bool_)
    parent, degree = np.arange(energy.node_count), np.zeros(energy.node_count, np.int64)
    for edge in order:
        a, b = energy.ends[edge, 0], energy.ends[edge, 1]
        if wanted[edge] and degree[a] < 3 and degree[b] < 3 and (join(parent, a, b) or energy.cycle_cost < FORBIDDEN):
            state[edge] = True
            degree[a] += 1
            degree[b] += 1
    return state


def greedy_state(energy: Energy, fixed: BoolArray, free: BoolArray, noise: FloatArray | float = 0) -> BoolArray:
    """A feasible network: the fixed edges that are on, and then the free ones that pay, the best first."""
    cost = energy.edge_cost + energy.degree_cost[2] + noise
    return keep_feasible(energy, np.where(free, cost < 0, fixed), np.lexsort((cost, free)))
