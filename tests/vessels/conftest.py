"""An oracle for the energy that shares no code with the product, and drawn vessels."""

from itertools import product

import networkx as nx
import numpy as np
import pytest

from napari_qpai.vessels.graph import HypothesisGraph
from napari_qpai.vessels.settings import Costs


def _random_graph(seed, nodes=7, edges=10, loops=False):
    """Dense, with the odd parallel edge, and with costs of either sign."""
    rng = np.random.default_rng(seed)
    ends = np.array([rng.choice(nodes, 2, replace=False) for _ in range(edges)])
    costs = Costs(root=rng.uniform(0, 2), terminal=rng.uniform(-0.5, 1.5), bifurcation=rng.uniform(-0.5, 1.5))
    probability = 1 / (1 + np.exp(-rng.normal(1, 2, edges)))
    return HypothesisGraph(tuple(f"n{n}" for n in range(nodes)), ends, probability, costs=costs, loops=loops)


def _energy(graph, state):
    chosen = nx.MultiGraph(graph.ends[state].tolist())
    degree, trees = [d for _, d in chosen.degree], nx.number_connected_components(chosen)
    if max(degree, default=0) > 3 or (not graph.loops and state.sum() > len(degree) - trees):
        return np.inf
    p, costs = graph.probability[state], graph.costs
    events = costs.root * trees + costs.terminal * degree.count(1) + costs.bifurcation * degree.count(3)
    return events - np.log(p / (1 - p)).sum()


def _enumerate(graph):
    """Every subgraph that agrees with the decisions, its energy and its probability."""
    states = np.array(list(product(*([d > 0] if d else [False, True] for d in graph.decided))))
    energies = np.array([_energy(graph, state) for state in states])
    weights = np.exp(energies.min() - energies)
    return states, energies, weights / weights.sum()


def _tubes(shape, spacing, lines, radius):
    points, mask = np.moveaxis(np.indices(shape), 0, -1) * spacing, np.zeros(shape, bool)
    for a, b in np.array(lines, float):
        along = ((points - a) @ (b - a) / ((b - a) @ (b - a))).clip(0, 1)
        mask |= np.linalg.norm(points - a - along[..., None] * (b - a), axis=-1) <= radius
    return mask


@pytest.fixture
def random_graph():
    return _random_graph


@pytest.fixture
def true_energy():
    return _energy


@pytest.fixture
def enumerate_states():
    return _enumerate


@pytest.fixture
def draw_tubes():
    return _tubes
