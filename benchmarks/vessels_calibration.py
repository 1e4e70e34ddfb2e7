"""Fit src/napari_qpai/vessels/calibration.json to the shipped vessel models. Run it whenever they change."""

import argparse
import hashlib
import json
import time
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from unittest import mock

import numpy as np
from vessels_cache import CACHE_HELP, cached
from vessels_cases import cluttered, drawn, phantom, wide_field
from vessels_margins import conformal_weights

from napari_qpai import infer_network
from napari_qpai.vessels import hypotheses
from napari_qpai.vessels.calibration import CALIBRATION
from napari_qpai.vessels.energy import energy_of, keep_feasible
from napari_qpai.vessels.error_budget import SIDES, error_terms, errors
from napari_qpai.vessels.gaps import gap_features, with_added_odds
from napari_qpai.vessels.graph import HypothesisGraph
from napari_qpai.vessels.junctions import with_junction_radii
from napari_qpai.vessels.measures import sampled_range
from napari_qpai.vessels.models import shipped_model_path
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.solvers.gibbs import sweeps
from napari_qpai.vessels.training.annotation import true_edges
from napari_qpai.vessels.working import prepare

FIRST_SEED = 6 * 10**8  # far from the training images' and from those of vessels_coverage.py
SMALL = {"mask": {cluttered: 280, phantom: 170, drawn: 40}, "image": {cluttered: 170, phantom: 110, drawn: 40}}
LIT = {wide_field: 50}  # of 3D scans only
ZOOMS = {2: np.geomspace(1.4, 4, 36).round(2), 3: np.geomspace(1.25, 2.2, 36).round(2)}
EVERY = {cluttered: 1, phantom: 1, drawn: 5}  # each takes every nth of the zooms
SETTINGS = NetworkSettings(samples=200, time_limit_s=2)  # as many samples as any run keeps
LARGE_IMPORTANCE = 3  # they are few, and they alone tell the systematic errors from those that average out


def recipes(ndim, source):
    """Rows of (generator, its arguments): the small cases, and the large ones."""
    mask = source == "mask"
    counts, first = SMALL[source] | (LIT if ndim == 3 and not mask else {}), FIRST_SEED + 10**4 * mask
    small = [(make, ndim, mask, first + index) for make, count in counts.items() for index in range(count)]
    zooms = list(enumerate(ZOOMS[ndim].tolist(), first + 1000))
    return small, [(make, ndim, mask, seed, zoom) for make, step in EVERY.items() for seed, zoom in zooms[::step]]


def trace(make, ndim, mask, *arguments):
    """The graph as the classifier scores it, its gap features, its true edges, and the true statistics."""
    case = make(ndim, mask, *arguments)
    with mock.patch.object(hypotheses, "load_calibration", lambda _: mock.Mock(gaps=np.zeros(5))):
        graph = replace(hypotheses.build_graph(case.volume, case.inside, SETTINGS)[0], loops=case.loops)
    if not (graph.tracing and mask):
        return graph, None, None, case.truth
    gaps = gap_features(graph, prepare(case.volume, case.inside, SETTINGS))
    return graph, gaps, true_edges(graph.paths, case.tubes, graph.tracing.voxel), case.truth


def solve(graph, features, gaps):
    network = infer_network(graph if features is None else with_added_odds(graph, features @ gaps), SETTINGS)
    return replace(network, graph=with_junction_radii(network.graph, network.in_map))


def simulate(ndim, source, cache):
    """The weights for a mask's gaps (none for an image), and rows of (network, true statistics, is large)."""
    small, large = recipes(ndim, source)
    keys = [(make.__name__, *arguments) for make, *arguments in small + large]
    rows = [cached(cache, key, trace, *recipe) for key, recipe in zip(keys, small + large, strict=True)]
    with_gaps = [row for row, (make, *_) in zip(rows, small, strict=False) if row[0].tracing and make is not drawn]
    gaps = fit_gaps(with_gaps).tolist() if source == "mask" else []
    return gaps, [
        (cached(cache, (*key, "solved", *gaps), solve, graph, features, gaps), truth, index >= len(small))
        for index, (key, (graph, features, _, truth)) in enumerate(zip(keys, rows, strict=True))
        if graph.tracing
    ]


def fit_gaps(rows):
    """Maximum likelihood of the true networks, by damped Newton steps on sampled marginals."""
    graphs, features, true, _ = zip(*(row for row in rows if not row[0].loops), strict=True)
    first, features = np.cumsum([0, *(len(graph.names) for graph in graphs)]), np.concatenate(features)
    ends = np.concatenate([graph.ends + start for graph, start in zip(graphs, first, strict=False)])
    probability = np.concatenate([graph.probability for graph in graphs])
    whole = HypothesisGraph(("",) * first[-1], ends, probability, costs=graphs[0].costs)
    state = keep_feasible(energy_of(whole), np.concatenate(true), np.argsort(-probability))
    slopes, history, rng = whole.costs.evidence * features, [np.zeros(features.shape[1])], np.random.default_rng(0)
    observed = state @ slopes
    for _ in range(40):
        chain = sweeps(energy_of(with_added_odds(whole, features @ history[-1])), state, np.ones_like(state), rng)
        marginal = np.mean(list(islice(chain, 2, 5)), axis=0)
        curvature = (slopes.T * marginal * (1 - marginal)) @ slopes + np.eye(len(observed))
        history.append(history[-1] + 0.7 * np.linalg.solve(curvature, observed - marginal @ slopes - history[-1]))
    return np.mean(history[-10:], axis=0).round(2)


def fit_margins(rows):
    networks, truths, large = zip(*rows, strict=True)
    terms = np.array([error_terms(each, sampled_range(each.graph, each.posterior.samples)) for each in networks])
    error, importance = np.array([*map(errors, networks, np.array(truths))]), np.where(large, LARGE_IMPORTANCE, 1)
    weights = np.empty(terms.shape[1:])
    for statistic, side in np.ndindex(weights.shape[:2]):
        signed = SIDES[side] * error[:, statistic]
        weights[statistic, side] = conformal_weights(terms[:, statistic, side], signed, importance)
    return np.char.mod("%.3g", weights).astype(float).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help=CACHE_HELP)
    cache, fitted = parser.parse_args().cache, {}
    for ndim, source in product((2, 3), SMALL):
        model = hashlib.sha256(shipped_model_path(ndim).read_bytes()).hexdigest()
        gaps, rows = simulate(ndim, source, cache)
        fitted.setdefault(f"{ndim}d", {"model": model, "gaps": gaps})[source] = fit_margins(rows)
        print(f"{ndim}D, {len(rows)} {source}s: {time.process_time():.0f} s of CPU", flush=True)
    CALIBRATION.write_text(json.dumps(fitted).replace("], ", "],\n") + "\n", "ascii")


if __name__ == "__main__":
    main()
