"""What a mask says of an edge that the classifier cannot see: whether it leaves the mask, and how broken that is."""

from dataclasses import replace

import numpy as np
from scipy import special

from napari_qpai.core.arrays import FloatArray
from napari_qpai.vessels.drawing import tubes_of
from napari_qpai.vessels.energy import log_odds
from napari_qpai.vessels.graph import HypothesisGraph
from napari_qpai.vessels.working import WorkingImage

OUTSIDE = 0.05  # the interpolated mask is this low only about a whole voxel from any vessel


def gap_features(graph: HypothesisGraph, working: WorkingImage) -> FloatArray:
    """(edges, 5). The last tells a ragged mask, whose gaps are often breaks in a vessel, from a clean one."""
    odds = log_odds(graph.probability)
    tubes, edge = tubes_of(graph.known_paths(), np.ones(len(odds), bool))
    points, piece = tubes.points(working.voxel / 2)
    leaves = np.bincount(edge[piece], working.in_mask(working.to_voxels(points)) < OUTSIDE, len(odds)) > 0
    broken = (np.sum(leaves & (odds > 0)) + 0.1) / (np.sum(odds > 0) + 100)  # never 0, however few the edges
    return np.stack([~leaves, ~leaves * odds, leaves, leaves * odds, leaves * np.log(broken)], axis=1)


def with_added_odds(graph: HypothesisGraph, added: FloatArray) -> HypothesisGraph:
    return replace(graph, probability=special.expit(log_odds(graph.probability) + added))
