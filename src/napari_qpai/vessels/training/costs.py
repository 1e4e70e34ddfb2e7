"""The root, terminal and bifurcation costs, by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.vessels.energy import count_events, energy_of, keep_feasible, log_odds
from napari_qpai.vessels.graph import HypothesisGraph
from napari_qpai.vessels.settings import MAX_COST, Costs
from napari_qpai.vessels.solvers.gibbs import sweeps

ROUNDS, SWEEPS = 16, 40
PRIOR_VARIANCE = 25  # around the default costs. It keeps the cost of an event that never occurs finite.
LOWEST, HIGHEST = (0, -MAX_COST, -MAX_COST, -MAX_COST, 0.1), (MAX_COST, MAX_COST, MAX_COST, MAX_COST, 2)


def fit_costs(
    graphs: Sequence[HypothesisGraph],
    annotations: Sequence[BoolArray],
    seed: int = 0,
    progress: Progress = silent,
    *,
    edge_terms: bool = False,
) -> Costs:
    """The costs under which the annotated networks are most likely. Each annotation marks a graph's true edges.

    The log likelihood's gradient is the mean count of each event under the model less its annotated count, and its
    curvature is their covariance. Newton's method takes both from samples. Where an annotation breaks a constraint,
    its least likely edges are left out. The scale and shift of the edge terms are the first graph's, or are fitted too
    with `edge_terms`.
    """
    if not any(annotation.any() for annotation in annotations):
        raise QpaiError("No edge is annotated as a vessel, so the costs cannot be fitted.")
    first = np.cumsum([0, *(len(graph.names) for graph in graphs)])
    whole = HypothesisGraph(
        ("",) * first[-1],
        np.concatenate([graph.ends + start for graph, start in zip(graphs, first, strict=False)]),
        np.concatenate([graph.probability for graph in graphs]),
        loops=any(graph.loops for graph in graphs),
    )
    state = keep_feasible(energy_of(whole), np.concatenate(annotations), np.argsort(-whole.probability))
    odds, count = log_odds(whole.probability), 5 if edge_terms else 3

    def as_costs(values: FloatArray) -> Costs:
        return graphs[0].costs.model_copy(update=dict(zip(Costs.model_fields, values.tolist(), strict=False)))

    def statistics() -> FloatArray:
        """What each cost multiplies in the energy."""
        return np.r_[count_events(whole.ends, state, len(whole.names)), state.sum(), -odds[state].sum()][:count]

    observed, rng, free = statistics(), np.random.default_rng(seed), np.ones_like(state)
    history = [np.array([cost for _, cost in Costs()], float)[:count]]
    for round_ in range(ROUNDS):
        costs, sampled = history[-1], []
        chain = sweeps(energy_of(replace(whole, costs=as_costs(costs))), state, free, rng)
        for _ in islice(chain, SWEEPS // 8, SWEEPS):
            progress(round_ / ROUNDS, "Fitting the costs")
            sampled.append(statistics())
        gradient = np.mean(sampled, axis=0) - observed - (costs - history[0]) / PRIOR_VARIANCE
        curvature = np.cov(np.transpose(sampled)) + np.eye(count) / PRIOR_VARIANCE
        step = np.linalg.solve(curvature, gradient)
        if costs[0] + step[0] < 0:  # the root cost stops at 0, and the others make up for that
            step[0] = -costs[0]
            step[1:] = np.linalg.solve(curvature[1:, 1:], gradient[1:] - curvature[1:, 0] * step[0])
        history.append((costs + 0.6 * step / max(abs(step).max(), 1)).clip(LOWEST[:count], HIGHEST[:count]))
    return as_costs(np.mean(history[-ROUNDS // 3 :], axis=0).round(2))
