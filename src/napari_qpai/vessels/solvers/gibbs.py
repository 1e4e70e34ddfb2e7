"""Markov chain samplers: the Metropolised Gibbs sampler of Rempfler et al. 2017, and a block Gibbs sampler."""

from collections.abc import Iterator

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.vessels.energy import FORBIDDEN, Energy, greedy_state
from napari_qpai.vessels.settings import MAX_COST
from napari_qpai.vessels.solvers.blocks import block_move
from napari_qpai.vessels.solvers.flips import flip_in_forest, flip_with_loops, swap_in_forest
from napari_qpai.vessels.solvers.posterior import KEPT_SAMPLES, Posterior

CHAINS = 4
EDGE_UPDATES_PER_JOB = 50_000  # between two chances to cancel


def sweeps(
    energy: Energy, state: BoolArray, free: BoolArray, rng: np.random.Generator, *, blocks: bool = True
) -> Iterator[FloatArray]:
    """Change `state` in place, sweep after sweep, and yield each sweep's estimate of the free edges' marginals."""
    edges = np.flatnonzero(free)

    def one_round() -> FloatArray:
        if energy.cycle_cost < FORBIDDEN:
            flip_with_loops(energy, state, edges, rng)
        else:
            flip_in_forest(energy, state, free, edges, blocks, rng)
            if blocks:
                swap_in_forest(energy, state, edges, rng)
        return block_move(energy, state, free, edges, rng) if blocks else state[edges].astype(float)

    while True:
        yield (one_round() + one_round()) / 2 if blocks else one_round()


def sample_chains(
    energy: Energy,
    state: BoolArray,
    free: BoolArray,
    samples: int,
    rng: np.random.Generator,
    *,
    blocks: bool,
    progress: Progress = silent,
) -> Posterior:
    """Share the sweeps among chains that start far apart. Each first runs a tenth more, which is thrown away.

    Without `blocks` a marginal is the share of samples with the edge. With them it is the mean of the conditional
    marginals (Rao-Blackwellisation). The edges that are not free stay as in `state`.
    """
    streams, half = rng.spawn(CHAINS), -(-samples // (2 * CHAINS))
    states = [greedy_state(energy, state, free, 2 * stream.logistic(size=len(free))) for stream in streams]
    chains = [sweeps(energy, x, free, stream, blocks=blocks) for x, stream in zip(states, streams, strict=True)]
    sums = np.zeros((CHAINS, 2, free.sum()))
    chosen = set(np.linspace(0, 2 * half - 1, KEPT_SAMPLES // CHAINS).astype(int).tolist())
    kept: list[list[BoolArray]] = [[] for _ in chains]
    steps, batch = range(-max(half // 5, 10), 2 * half), 1 + EDGE_UPDATES_PER_JOB // (len(free) + 100)

    def advance(job: tuple[int, range]) -> None:
        chain, some = job
        for step, estimate in zip(some, chains[chain], strict=False):
            if step >= 0:
                sums[chain, step // half] += estimate
            if step in chosen:
                kept[chain].append(states[chain].copy())

    for start in range(0, len(steps), batch):
        for _ in map_threads(advance, [(chain, steps[start : start + batch]) for chain in range(CHAINS)]):
            progress(start / len(steps), "Sampling networks")
    means = sums.reshape(2 * CHAINS, -1) / half
    marginal, r_hat = state.astype(float), np.ones(len(free))
    marginal[free] = means.mean(0)
    # The floor on the variance within chains keeps one rare flip from counting as disagreement.
    r_hat[free] = np.sqrt(1 + means.var(0, ddof=1) / np.maximum(np.mean(means * (1 - means), axis=0), 0.02))
    return Posterior(marginal, np.concatenate(kept), r_hat)


def cool(energy: Energy, state: BoolArray, free: BoolArray, rng: np.random.Generator, steps: int) -> Iterator[None]:
    """Simulated annealing of `state`, in place, one sweep at a time."""
    coldest = min(12, 2 * MAX_COST / max(abs(energy.degree_cost[:4]).max(), 1))
    for coldness in np.geomspace(1, coldest, steps):
        colder = energy._replace(
            edge_cost=energy.edge_cost * coldness,
            degree_cost=np.minimum(energy.degree_cost * coldness, FORBIDDEN),
            cycle_cost=float(min(energy.cycle_cost * coldness, FORBIDDEN)),
        )
        next(sweeps(colder, state, free, rng))
        yield
