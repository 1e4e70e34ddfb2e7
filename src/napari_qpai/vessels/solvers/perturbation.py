"""The perturbation sampler (Papandreou and Yuille 2011), of first order. It is biased, but needs no burn-in."""

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.vessels.energy import Energy
from napari_qpai.vessels.solvers.exact import decode, feasible_states
from napari_qpai.vessels.solvers.map_solver import solve_map
from napari_qpai.vessels.solvers.parts import split
from napari_qpai.vessels.solvers.posterior import KEPT_SAMPLES, Posterior

MAX_LISTED_EDGES = 20  # up to here, looking through all of a part's networks beats branch and cut
STEP = "Solving perturbed networks"


def gumbel_differences(rng: np.random.Generator, shape: tuple[int, ...]) -> FloatArray:
    return rng.gumbel(size=shape) - rng.gumbel(size=shape)


def sample_perturbed(
    energy: Energy,
    state: BoolArray,
    free: BoolArray,
    samples: int,
    rng: np.random.Generator,
    *,
    gap: float,
    time_limit_s: float,
    progress: Progress = silent,
) -> Posterior:
    """Each sample is the MAP network once every edge's cost w has become w + Δγ, a difference of two Gumbel samples.

    `state` is a feasible start, and the edges that are not free stay as in it.
    """
    counts, kept = np.where(free, 0, samples * state), np.tile(state, (min(samples, KEPT_SAMPLES), 1))
    large = free.copy()

    def record(first: int, edges: Array, found: BoolArray) -> None:
        counts[edges] += found.sum(0)
        kept[first : first + len(found), edges] = found[: max(len(kept) - first, 0)]

    for small in split(energy, state, free):
        if len(small.edges) <= MAX_LISTED_EDGES:
            codes, energies = feasible_states(small)
            states, batch = decode(codes, small).astype(float), 1 + 2**21 // len(codes)
            for first in range(0, samples, batch):
                progress(first / samples, STEP)
                noise = gumbel_differences(rng, (min(batch, samples - first), len(small.edges)))
                record(first, small.edges, states[np.argmin(noise @ states.T + energies, axis=1)] > 0)
            large[small.edges] = False
    for index in range(samples if large.any() else 0):
        perturbed = energy._replace(edge_cost=energy.edge_cost + gumbel_differences(rng, free.shape))
        report = part(progress, index / samples, (index + 1) / samples, STEP)
        found = solve_map(perturbed, state, large, gap=gap, time_limit_s=time_limit_s, progress=report)
        record(index, large, found.state[None, large])
    return Posterior(counts / samples, kept)
