"""Training a whole vessel model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.trees import Trees
from napari_qpai.learning import require_torch
from napari_qpai.vessels.candidates import find_candidates
from napari_qpai.vessels.centrelines import detect_centrelines
from napari_qpai.vessels.convnet import Weights
from napari_qpai.vessels.hypotheses import scored_graph
from napari_qpai.vessels.models import VesselModel, load_model
from napari_qpai.vessels.settings import Costs, TrainingSettings
from napari_qpai.vessels.training.annotation import true_edges
from napari_qpai.vessels.training.costs import fit_costs
from napari_qpai.vessels.training.example import Example
from napari_qpai.vessels.training.synthesis import simulate_example

FROM_SCRATCH = {2: (2000, 6000), 3: (1500, 6500)}  # simulated images and steps
ON_LABELS = (60, 300)
FIRST_HELD_OUT_SEED = 10**6
HELD_OUT_SHARE = 0.3
MOST_HELD_OUT = 300
MOST_GRAPHS = 150  # for five costs, more add only time
FOLDS, TREES = 3, 150
FEWEST_TRUE_EDGES = 200  # in labelled images, for the costs to be fitted to them alone


def train_model(
    ndim: int, labelled: Sequence[Example], settings: TrainingSettings, progress: Progress = silent
) -> VesselModel:
    """Train from scratch on simulated images or, given labelled ones, go on from the shipped model.

    The classifier and the costs learn from images that the regressor has not seen: further simulated ones, and a
    slab of each labelled one.
    """
    require_torch()
    from napari_qpai.vessels.training.regressor import train_regressor, training_stack

    count, steps = ON_LABELS if labelled else FROM_SCRATCH[ndim]
    count, steps, first = settings.simulated or count, settings.steps or steps, 2 * FIRST_HELD_OUT_SEED * settings.seed
    stacks = []
    for index in range(count):
        progress(0.1 * index / count, "Simulating images")
        stacks.append(training_stack(simulate_example(ndim, first + index)))
    own = [training_stack(_slab(example, held_out=False)) for example in labelled]
    stacks += own * -(-3 * count // max(len(own), 1))  # three crops in four come from the labelled images
    start = load_model(ndim).regressor if labelled else None
    weights = train_regressor(stacks, steps, settings.seed, start, part(progress, 0.1, 0.85))
    weights = {name: matrix.astype(np.float16).astype(np.float32) for name, matrix in weights.items()}  # as stored
    del stacks
    simulated = []
    for index in range(min(count, MOST_HELD_OUT)):  # the costs are those of trees, so these images hold no mesh
        progress(0.85, "Simulating images")
        simulated.append(simulate_example(ndim, first + FIRST_HELD_OUT_SEED + index, meshes=False))
    slabs = [_slab(example, held_out=True) for example in labelled]
    classifier, costs = train_edges(weights, slabs, simulated, settings.seed, part(progress, 0.85, 1))
    origin = f"{len(labelled)} labelled and {count} simulated images, {steps} steps, seed {settings.seed}"
    return VesselModel(ndim, weights, classifier, costs, origin)


def train_edges(
    weights: Weights, labelled: Sequence[Example], simulated: Sequence[Example], seed: int, progress: Progress = silent
) -> tuple[Trees, Costs]:
    """The edge classifier, calibrated on its out-of-fold answers (Platt 1999), and the costs that go with those."""
    examples, found = [*labelled, *simulated], []
    for index, example in enumerate(examples):
        progress(0.5 * index / len(examples), "Collecting candidate edges")
        found.append(find_candidates(detect_centrelines(weights, example.image, example.inside), example.inside))
    true = np.concatenate([true_edges(c.paths, example.tubes) for c, example in zip(found, examples, strict=True)])
    features, counts = np.concatenate([c.features for c in found]), [len(c.ends) for c in found]
    source = np.repeat(np.arange(len(found)), counts)
    own = source < len(labelled)
    if min(true.sum(), (~true).sum()) < 5 * FOLDS:
        raise QpaiError("The regressor finds too few true and false edges to learn from. Train it for more steps.")
    weight = np.where(own, np.clip((~own).sum() / max(own.sum(), 1), 1, 10), 1)
    fold = np.where(own, np.arange(len(own)) * FOLDS // max(own.sum(), 1), source % FOLDS)
    classifier, log_odds = _calibrated_trees(features, true, weight, fold, seed, part(progress, 0.5, 0.7))
    graphs = [scored_graph(c, odds) for c, odds in zip(found, np.split(log_odds, np.cumsum(counts)), strict=False)]
    graphs = graphs[: len(labelled) if true[own].sum() >= FEWEST_TRUE_EDGES else MOST_GRAPHS]
    annotations = [true_edges(g.known_paths(), example.tubes) for g, example in zip(graphs, examples, strict=False)]
    return classifier, fit_costs(graphs, annotations, seed, part(progress, 0.7, 1), edge_terms=True)


def _calibrated_trees(
    features: FloatArray, true: BoolArray, weight: FloatArray, fold: IntArray, seed: int, progress: Progress
) -> tuple[Trees, FloatArray]:
    def fit(rows: BoolArray) -> Trees:
        model = HistGradientBoostingClassifier(
            learning_rate=0.06, max_leaf_nodes=15, l2_regularization=10, early_stopping=False, random_state=seed
        )
        with threadpool_limits(1):
            return Trees.from_boosting(model.set_params(max_iter=TREES).fit(features[rows], true[rows], weight[rows]))

    raw = np.empty(len(true))
    for index in range(FOLDS):
        progress(index / (FOLDS + 1), "Training the edge classifier")
        raw[fold == index] = fit(fold != index).predict(features[fold == index])
    platt = LogisticRegression().fit(raw[:, None], true, weight)
    slope, shift, trees = platt.coef_.item(), platt.intercept_.item(), fit(fold >= 0)
    return replace(trees, offset_and_scale=trees.offset_and_scale * slope + (shift, 0)), raw * slope + shift


def _slab(example: Example, *, held_out: bool) -> Example:
    """One side of a cut across the longest axis, which leaves the held-out side its share of the centrelines."""
    axis = int(np.argmax(example.image.shape))
    side = example.image.shape[axis]
    cut = int(np.clip(np.quantile(example.tubes.ends[..., axis], 1 - HELD_OUT_SHARE), 1, side - 1))
    rows = (*[slice(None)] * axis, slice(cut, None) if held_out else slice(cut))
    ends = example.tubes.ends - held_out * cut * np.eye(example.image.ndim)[axis]
    return Example(example.image[rows], example.inside[rows], replace(example.tubes, ends=ends))
