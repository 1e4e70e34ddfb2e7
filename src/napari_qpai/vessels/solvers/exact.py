"""Exact marginals, by enumerating every subgraph of each independent part."""

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.connectivity import join
from napari_qpai.vessels.energy import FORBIDDEN, Energy
from napari_qpai.vessels.solvers.parts import Part, split
from napari_qpai.vessels.solvers.posterior import KEPT_SAMPLES, Posterior

MAX_EXACT_EDGES = 22


def exact_posterior(
    energy: Energy, state: BoolArray, free: BoolArray, rng: np.random.Generator, progress: Progress = silent
) -> Posterior:
    """The marginals and independent samples. The edges that are not free stay as in `state`."""
    parts = list(split(energy, state, free))
    if parts and len(parts[-1].edges) > MAX_EXACT_EDGES:
        raise QpaiError(
            f"Enumeration is limited to {MAX_EXACT_EDGES} connected edges, and this graph has "
            f"{len(parts[-1].edges):,}. Use the gibbs sampler."
        )
    marginal, samples = state.astype(float), np.tile(state, (KEPT_SAMPLES, 1))
    for index, part in enumerate(parts):
        progress(index / len(parts), "Enumerating networks")
        codes, energies = feasible_states(part)
        weight = np.exp(energies.min() - energies)
        weight /= weight.sum()
        marginal[part.edges] = [min(weight @ (codes >> bit & 1), 1) for bit in range(len(part.edges))]
        samples[:, part.edges] = decode(rng.choice(codes, KEPT_SAMPLES, p=weight), part)
    return Posterior(marginal, samples)


def feasible_states(part: Part) -> tuple[IntArray, FloatArray]:
    """Every feasible subgraph, as a number with one bit for each edge, and its energy."""
    energies = _energies(part)
    codes = np.flatnonzero(energies < FORBIDDEN / 2)
    return codes, energies[codes]


def decode(codes: IntArray, part: Part) -> BoolArray:
    return (codes[:, None] >> np.arange(len(part.edges)) & 1).astype(bool)


@kernel()
def _energies(part: Part) -> Array:
    energies = np.empty(1 << len(part.edges))
    parent, degree = np.empty_like(part.group), np.empty_like(part.group)
    for code in range(len(energies)):
        for node in range(len(parent)):
            parent[node], degree[node] = node, 0
        total = 0.0
        for edge in range(len(part.edges)):
            if code >> edge & 1 and total < FORBIDDEN / 2:
                a, b = part.ends[edge, 0], part.ends[edge, 1]
                total += part.edge_cost[edge] + (0 if join(parent, part.group[a], part.group[b]) else part.cycle_cost)
                for node in (a, b):
                    total += part.degree_cost[node, degree[node] + 1] - part.degree_cost[node, degree[node]]
                    degree[node] += 1
        energies[code] = total
    return energies
