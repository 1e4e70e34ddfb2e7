"""Fit src/napari_qpai/vessels/calibration.json to the shipped vessel models. Run it whenever they change."""

import hashlib
import json
import time
from dataclasses import replace
from itertools import islice, product
from unittest import mock

import numpy as np
from scipy import optimize, special
from vessels_cases import cluttered, phantom, wide_field

from napari_qpai import infer_network
from napari_qpai.vessels import hypotheses
from napari_qpai.vessels.calibration import CALIBRATION, Calibration
from napari_qpai.vessels.energy import energy_of, keep_feasible
from napari_qpai.vessels.gaps import gap_features, with_added_odds
from napari_qpai.vessels.graph import HypothesisGraph
from napari_qpai.vessels.intervals import error_terms, offsets
from napari_qpai.vessels.junctions import with_junction_radii
from napari_qpai.vessels.measures import measure, sampled_range
from napari_qpai.vessels.models import shipped_model_path
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.solvers.gibbs import sweeps
from napari_qpai.vessels.training.annotation import true_edges
from napari_qpai.vessels.working import prepare

FIRST_SEED = 6 * 10**8  # far from the training images' and from those of vessels_coverage.py
COUNTS = {cluttered: 280, phantom: 170}
LIT_COUNTS = {wide_field: 100}  # of 3D scans only
SETTINGS = NetworkSettings(samples=200, time_limit_s=2)  # as many samples as any run keeps
LEVELS = np.array([[0.85], [0.95], [0.975]])  # the lower ones share the last one's shape, and steady it
RIDGE, SMOOTHING, FOLDS = 2, 0.05, 5


def traced(ndim, mask):
    """Rows of (the graph as the classifier scores it, its gap features, its true edges, the true statistics)."""
    with mock.patch.object(hypotheses, "load_calibration", lambda _: Calibration(np.zeros(5), {})):
        for generator, count in (COUNTS | LIT_COUNTS if ndim == 3 and not mask else COUNTS).items():
            for index in range(count):
                case = generator(ndim, mask, FIRST_SEED + 10**4 * mask + index)
                graph = replace(hypotheses.build_graph(case.volume, case.inside, SETTINGS)[0], loops=case.loops)
                if graph.tracing:
                    gaps = gap_features(graph, prepare(case.volume, case.inside, SETTINGS)) if mask else None
                    yield graph, gaps, true_edges(graph.paths, case.tubes, graph.tracing.voxel), case.truth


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


def terms_and_errors(graph, truth):
    network = infer_network(graph, SETTINGS)
    network = replace(network, graph=with_junction_radii(graph, network.in_map))
    offset, found = offsets(network), measure(network.graph, network.in_map)
    terms = error_terms(network, sampled_range(network.graph, network.posterior.samples))
    return terms, np.log((truth + offset) / (found + offset))


def quantile_weights(terms, error):
    """Quantile regression (Koenker and Bassett 1978) with no negative weight."""
    scale, unit = np.sqrt(np.mean(terms**2, axis=0)) + 1e-9, abs(error).mean()
    terms, error, share = terms / scale, error / unit, 1 / np.sqrt(1 - LEVELS)

    def loss(values):
        weights, factors = values[:-2], np.r_[values[-2:], 1][:, None]
        excess = error - factors * (terms @ weights)
        pinball = share * (LEVELS * excess + SMOOTHING * np.logaddexp(0, -excess / SMOOTHING))
        slope = share * (special.expit(-excess / SMOOTHING) - LEVELS)
        gradient = np.r_[(slope * factors).sum(0) @ terms + 2 * RIDGE * weights, slope[:2] @ terms @ weights]
        return pinball.sum() + RIDGE * weights @ weights, gradient

    bounds = [(0.01, None)] + [(0, None)] * (terms.shape[1] - 1) + [(None, 1)] * 2
    found = optimize.minimize(loss, np.r_[np.full(terms.shape[1], 0.3), 0.5, 0.8], jac=True, bounds=bounds)
    return found.x[:-2] * unit / scale


def conformal_weights(terms, error):
    """Scaled so that 2.5% of the errors exceed the margin that was fitted without them (cross-conformal prediction)."""
    terms, error = terms[np.isfinite(error)], error[np.isfinite(error)]
    fold, ratio = np.arange(len(error)) % FOLDS, np.empty(len(error))
    for out in (fold == index for index in range(FOLDS)):
        ratio[out] = error[out] / (terms[out] @ quantile_weights(terms[~out], error[~out]))
    factor = np.sort(ratio)[int(np.ceil(LEVELS[-1, 0] * (len(ratio) + 1))) - 1]
    return quantile_weights(terms, error) * max(factor, 1)  # a count's ratio can be 0, for it is so often right


def fit_margins(terms, errors):
    sides = list(enumerate((-1, 1)))
    weights = [[conformal_weights(terms[:, k, side], sign * errors[:, k]) for side, sign in sides] for k in range(5)]
    return np.round(weights, 4).tolist()


def main():
    fitted = {}
    for ndim, mask in product((2, 3), (True, False)):
        model = hashlib.sha256(shipped_model_path(ndim).read_bytes()).hexdigest()
        own, rows = fitted.setdefault(f"{ndim}d", {"model": model}), list(traced(ndim, mask))
        if mask:
            own["gaps"] = fit_gaps(rows).tolist()
        pairs = (
            terms_and_errors(with_added_odds(graph, gaps @ own["gaps"]) if mask else graph, truth)
            for graph, gaps, _, truth in rows
        )
        own["mask" if mask else "image"] = fit_margins(*map(np.array, zip(*pairs, strict=True)))
        print(f"{ndim}D, {len(rows)} {'masks' if mask else 'images'}: {time.process_time():.0f} s of CPU", flush=True)
    CALIBRATION.write_text(json.dumps(fitted).replace("], ", "],\n") + "\n", "ascii")


if __name__ == "__main__":
    main()
