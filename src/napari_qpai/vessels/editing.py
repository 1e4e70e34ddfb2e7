"""Accepting or rejecting one edge, and updating the network around it."""

from dataclasses import replace
from itertools import islice

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.connectivity import components, degrees
from napari_qpai.vessels.energy import Energy, energy_of, keep_feasible
from napari_qpai.vessels.graph import ACCEPTED, REJECTED, UNDECIDED
from napari_qpai.vessels.inference import feasible_start
from napari_qpai.vessels.network import Network
from napari_qpai.vessels.solvers.gibbs import sweeps
from napari_qpai.vessels.solvers.map_solver import solve_map
from napari_qpai.vessels.solvers.posterior import Posterior

WINDOW_EDGES = 120
BURN_IN, SWEEPS = 2, 3  # for each stored sample
TIME_LIMIT_S = 0.4


def decide(network: Network, edge: int, accept: bool, progress: Progress = silent) -> Network:
    """The network given that this edge is, or is not, a vessel. The old one is untouched: keep it to undo.

    The nearest edges are solved and sampled again, within each stored sample. The rest stays as it was.
    """
    decisions = network.graph.decided.copy()
    decisions[edge] = ACCEPTED if accept else REJECTED
    graph = replace(network.graph, decisions=decisions)
    energy, free = energy_of(graph), decisions == UNDECIDED
    feasible_start(graph, energy)
    order = np.lexsort((energy.edge_cost, free))

    def repaired(state: BoolArray) -> BoolArray:
        """The least likely edges make way for the decision."""
        return keep_feasible(energy, np.where(free, state, decisions == ACCEPTED), order)

    start = repaired(network.in_map)
    window = _window(energy, edge, network.in_map, start) & free
    best = solve_map(energy, start, window, gap=0, time_limit_s=TIME_LIMIT_S, progress=progress)
    old, rng, edges = network.posterior, np.random.default_rng([network.settings.seed, edge]), np.flatnonzero(window)
    samples, local = np.empty_like(old.samples), np.zeros(len(edges))
    for index, sample in enumerate(old.samples):
        progress(index / len(samples), "Updating the network")
        samples[index] = repaired(sample)
        small, state = _surroundings(energy, samples[index], edges)
        local += sum(islice(sweeps(small, state, np.arange(len(state)) < len(edges), rng), BURN_IN, BURN_IN + SWEEPS))
        samples[index, edges] = state[: len(edges)]
    marginal = (old.marginal + samples.mean(0) - old.samples.mean(0)).clip(0, 1)
    marginal[edges], marginal[~free] = local / (SWEEPS * len(samples)), start[~free]
    # The bound from before the decision still holds; the window's own does not hold for the whole graph.
    bound = best.bound if (window == free).all() else min(network.best.bound, best.energy)
    if network.graph.decided[edge] != UNDECIDED and (window != free).any():
        bound = -np.inf
    return replace(
        network, graph=graph, best=best._replace(bound=bound), posterior=Posterior(marginal, samples, old.r_hat)
    )


def _window(energy: Energy, edge: int, before: BoolArray, after: BoolArray) -> BoolArray:
    """The edges near the decided one, near any that made way for it, and near likely ones that could mend a cut."""
    was, now = (components(energy.ends, state, energy.node_count)[energy.ends] for state in (before, after))
    mending = np.flatnonzero((was[:, 0] == was[:, 1]) & (now[:, 0] != now[:, 1]))
    window = before != after
    window[[edge, *mending[np.argsort(energy.edge_cost[mending])[:3]]]] = True
    while window.sum() < WINDOW_EDGES:
        wider = (degrees(energy.ends, window, energy.node_count) > 0)[energy.ends].any(1)
        if (wider == window).all():
            break
        window = wider
    return window


@kernel()
def _surroundings(energy: Energy, state: Array, edges: Array) -> tuple[Energy, Array]:
    """A small problem with the same distribution over `edges`, which come first in it, and its state.

    The rest matters only through the degrees and the connections that it gives their nodes. Stubs keep the degrees,
    and a chain through one stub of each node keeps the connections.
    """
    held = state.copy()
    held[edges] = False
    group, degree = components(energy.ends, held, energy.node_count), degrees(energy.ends, held, energy.node_count)
    number, last_stub = np.full(energy.node_count, -1), np.full(energy.node_count, -1)
    ends, count, size = np.empty((9 * len(edges), 2), np.int64), len(edges), 0
    for index, edge in enumerate(edges):
        for side in range(2):
            node = energy.ends[edge, side]
            if number[node] < 0:
                number[node], size = size, size + 1
                for _ in range(degree[node]):
                    ends[count, 0], ends[count, 1], count, size = number[node], size, count + 1, size + 1
                if degree[node]:
                    if last_stub[group[node]] >= 0:
                        ends[count, 0], ends[count, 1], count = last_stub[group[node]], size - 1, count + 1
                    last_stub[group[node]] = size - 1
            ends[index, side] = number[node]
    cost, small = np.zeros(count), np.ones(count, np.bool_)
    for index, edge in enumerate(edges):
        cost[index], small[index] = energy.edge_cost[edge], state[edge]
    return Energy(ends[:count], size, cost, energy.degree_cost, energy.cycle_cost), small
