"""Every sampler against the exact marginals, as in the quantitative comparison of Rempfler et al. 2017."""

import time
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special
from scipy.spatial import KDTree

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.vessels.energy import energy_of
from napari_qpai.vessels.graph import UNDECIDED, HypothesisGraph
from napari_qpai.vessels.inference import feasible_start, sample_posterior
from napari_qpai.vessels.settings import NetworkSettings, Sampler

STYLES: dict[Sampler, tuple[str, str, str]] = {
    "perturbation": ("Perturbation", "#d55e00", "s"),
    "metropolis": ("Metropolised Gibbs", "#009e73", "^"),
    "gibbs": ("Block Gibbs (default)", "#0072b2", "o"),
}


def random_graph(nodes: int, edges: int, seed: int) -> HypothesisGraph:
    """The shortest links between random points in a square, with log odds from N(0, 2²)."""
    rng = np.random.default_rng(seed)
    points = rng.random((nodes, 2))
    pairs = KDTree(points).query_pairs(3 * np.sqrt(edges) / nodes, output_type="ndarray")
    ends = pairs[np.argsort(np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1))[:edges]]
    return HypothesisGraph(tuple(f"n{n}" for n in range(nodes)), ends, special.expit(rng.normal(0, 2, len(ends))))


def small_part(graph: HypothesisGraph, edges: int) -> HypothesisGraph:
    """The graph itself or, if it has more edges, that many around its most doubtful one."""
    if len(graph.ends) <= edges:
        return graph
    taken = [int(np.argmin(abs(graph.probability - 0.5)))]
    for edge in taken:
        beside = np.flatnonzero(np.isin(graph.ends, graph.ends[edge]).any(1)).tolist()
        taken += [other for other in beside if other not in taken][: edges - len(taken)]
    nodes, ends = np.unique(graph.ends[taken], return_inverse=True)
    names = tuple(graph.names[node] for node in nodes)
    return HypothesisGraph(names, ends, graph.probability[taken], None, graph.costs, graph.loops, graph.decided[taken])


def compare_samplers(
    graphs: Sequence[HypothesisGraph], counts: Sequence[int], repeats: int, seed: int = 0, progress: Progress = silent
) -> pd.DataFrame:
    """One row for each run: the mean absolute error of its marginals, and its seconds of CPU."""
    rows = []
    for index, graph in enumerate(graphs):
        if not len(graph.ends):
            raise QpaiError("A graph without edges has no marginals to compare.")
        report, energy = part(progress, index / len(graphs), (index + 1) / len(graphs)), energy_of(graph)
        problem = energy, feasible_start(graph, energy), graph.decided == UNDECIDED
        exact = sample_posterior(*problem, NetworkSettings(sampler="exact")).marginal
        for sampler in STYLES:  # so that compiling is not timed
            sample_posterior(*problem, NetworkSettings(sampler=sampler, samples=8))
        runs = list(product(range(repeats), STYLES, counts))
        for done, (repeat, sampler, count) in enumerate(runs):
            report(done / len(runs), "Comparing the samplers")
            settings, began = NetworkSettings(sampler=sampler, samples=count, seed=seed + repeat), time.process_time()
            marginal = sample_posterior(*problem, settings).marginal
            rows.append(
                (index, sampler, count, settings.seed, abs(marginal - exact).mean(), time.process_time() - began)
            )
    return pd.DataFrame(rows, columns=["graph", "sampler", "samples", "seed", "error", "seconds"])


def comparison_figure(runs: pd.DataFrame) -> Figure:
    """The mean error against the sample count and against time, with the quartiles of the runs."""
    figure = Figure((7, 3), layout="constrained")
    by_count, by_time = figure.subplots(1, 2, sharey=True)
    for sampler, (label, colour, marker) in STYLES.items():
        groups = runs[runs.sampler == sampler].groupby("samples")
        for axes, along in ((by_count, groups.samples.mean()), (by_time, groups.seconds.mean())):
            axes.loglog(along, groups.error.mean(), color=colour, marker=marker, markersize=4, label=label)
            axes.fill_between(along, *map(groups.error.quantile, (0.25, 0.75)), color=colour, alpha=0.15, linewidth=0)
            axes.spines[["top", "right"]].set_visible(False)
    by_count.set(xlabel="Samples", ylabel="Mean error of the marginals")
    by_time.set(xlabel="CPU time (s)")
    by_count.legend(frameon=False, fontsize="small")
    return figure
