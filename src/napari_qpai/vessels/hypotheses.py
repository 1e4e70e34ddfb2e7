"""From an image to its hypothesis graph."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.volume import Volume
from napari_qpai.vessels.calibration import load_calibration
from napari_qpai.vessels.candidates import Candidates, find_candidates
from napari_qpai.vessels.centrelines import detect_centrelines
from napari_qpai.vessels.crossings import split_crossings
from napari_qpai.vessels.gaps import gap_features, with_added_odds
from napari_qpai.vessels.graph import HypothesisGraph, Paths, Tracing
from napari_qpai.vessels.models import load_model
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.widths import wide_vessels, with_measured_radii
from napari_qpai.vessels.working import prepare

DARK_SKEW = -0.1


def build_graph(
    volume: Volume, mask: BoolArray | None, settings: NetworkSettings, progress: Progress = silent
) -> tuple[HypothesisGraph, tuple[str, ...]]:
    """The graph, with the model's costs, and notes for the user."""
    progress(0, "Preparing the image")
    working = prepare(volume, mask, settings)
    if not working.inside.any() or min(working.image.shape) < 2:
        nothing = Paths(
            np.empty((0, len(working.grid.shape))), np.zeros(1, int), np.empty(0), working.unit, working.grid
        )
        return HypothesisGraph((), np.empty((0, 2), int), np.empty(0), nothing), working.notes
    model = load_model(working.image.ndim, settings.model)
    maps = detect_centrelines(model.regressor, working.image, working.inside, part(progress, 0.05, 0.65))
    notes = working.notes
    if working.vessels is None and not settings.max_radius:
        surveying = part(progress, 0.65, 0.75, "Looking for wide vessels")
        widest, worth_binning = wide_vessels(model.regressor, working, maps, surveying)
        if worth_binning:
            binned = settings.model_copy(update={"max_radius": widest})
            return build_graph(volume, mask, binned, part(progress, 0.75, 1))
        if widest:
            notes += (f"Wider vessels may have been missed. If so, run with --max-radius {widest:.2g}.",)
    r_max = settings.max_edge_length and settings.max_edge_length / working.voxel
    candidates = find_candidates(maps, working.inside, r_max, part(progress, 0.75, 0.95))
    candidates = candidates._replace(paths=with_measured_radii(candidates.paths, working, part(progress, 0.95, 1)))
    graph = scored_graph(candidates, model.classifier.predict(candidates.features))
    if _skew(maps.contrast) < DARK_SKEW:
        advice = "bright. If so, run without --dark" if settings.dark else "dark. If so, run with --dark"
        notes += (f"The vessels may be {advice}.",)
    tracing = Tracing("image" if working.vessels is None else "mask", working.voxel)
    graph = replace(graph, paths=working.to_original(graph.known_paths()), costs=model.costs, tracing=tracing)
    if working.vessels is not None:
        graph = with_added_odds(graph, gap_features(graph, working) @ load_calibration(working.image.ndim).gaps)
    return graph, notes


def scored_graph(candidates: Candidates, log_odds: FloatArray) -> HypothesisGraph:
    names = tuple(f"n{node}" for node in range(candidates.ends.max(initial=-1) + 1))
    probability = special.expit(log_odds.astype(float))
    return split_crossings(HypothesisGraph(names, candidates.ends, probability, candidates.paths))


def _skew(contrast: FloatArray) -> float:
    """Thin bright structures make it positive."""
    values = ndimage.uniform_filter(contrast[tuple(slice(max(n // 2 - 256, 0), n // 2 + 256) for n in contrast.shape)])
    values -= values.mean()
    return float(np.mean(values**2 * values) / (values.var() ** 1.5 + 1e-30))
