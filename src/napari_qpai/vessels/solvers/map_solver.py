"""The most probable (MAP) network."""

import time
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.vessels.energy import Energy, count_events, total_energy
from napari_qpai.vessels.solvers.cycle_cuts import starved_sets
from napari_qpai.vessels.solvers.gibbs import cool
from napari_qpai.vessels.solvers.parts import split
from napari_qpai.vessels.solvers.program import STEP, solve_part

SMALL_PART = 150  # edges; up to here a part is solved to the end, whatever gap is allowed


class MapNetwork(NamedTuple):
    state: BoolArray
    energy: float
    bound: float
    """No network has a lower energy."""

    @property
    def gap(self) -> float:
        """By what share of itself the energy may exceed the least."""
        excess = self.energy - self.bound
        return excess / max(abs(self.energy), 1) if excess > 1e-6 else 0


def solve_map(
    energy: Energy,
    start: BoolArray,
    free: BoolArray,
    *,
    gap: float,
    time_limit_s: float,
    progress: Progress = silent,
) -> MapNetwork:
    """Anneal from a feasible start, then prove or improve the result by branch and cut, one part at a time.

    The edges that are not free stay as they are. At the time limit, the best network so far is returned.
    """
    # No best network has an edge that costs more than its two nodes could lose without it.
    useful = free & (energy.edge_cost <= -2 * np.diff(energy.degree_cost).min())
    state, rng = start & (useful | ~free), np.random.default_rng(0)
    trial, least = state.copy(), total_energy(energy, state)
    # A first call compiles, which is not to count against the time limit.
    next(cool(energy, state.copy(), useful, rng, 1))
    starved_sets(np.empty((0, 2), np.int64), np.empty((0, 2)), np.empty(0))
    began = time.monotonic()

    def report(*_: object) -> None:
        progress(min((time.monotonic() - began) / time_limit_s, 1), STEP)

    for _ in cool(energy, trial, useful, rng, _annealing_sweeps(energy, useful)):
        report()
        if (found := total_energy(energy, trial)) < least:
            state, least = trial.copy(), found
        if time.monotonic() > began + time_limit_s / 2:
            break
    excess = 0.0
    for part in split(energy, state, useful, SMALL_PART):
        report()
        allowed = gap * (len(part.edges) > SMALL_PART)
        state[part.edges], more = solve_part(part, state[part.edges], allowed, began + time_limit_s, report)
        excess += more
    least = total_energy(energy, state)
    return MapNetwork(state, least, least - excess)


def _annealing_sweeps(energy: Energy, edges: BoolArray) -> int:
    """Without cycles one block move nearly solves the problem, so the effort follows their share."""
    count = edges.sum()
    cycles = count - len(np.unique(energy.ends[edges])) + count_events(energy.ends, edges, energy.node_count)[0]
    return int(10 + min(1200 * cycles / max(count, 1), cycles / 2))
