"""The statistics of simulated vessels, as far as they lie in the image."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.vessels.connectivity import components, degrees, join
from napari_qpai.vessels.graph import HypothesisGraph, Paths
from napari_qpai.vessels.measures import Statistics, branches, measure
from napari_qpai.vessels.tubes import Tubes

SHORTEST = 3  # radii, for a vessel by itself; anything shorter is a blob


def true_statistics(tubes: Tubes, inside: BoolArray, spacing: FloatArray | float = 1) -> Statistics:
    """Trees that touch are joined where they are nearest, and four vessels that meet are two branch points.

    Every vessel counts, however faint, but for blobs and for stubs that stand out by less than their own width.
    Tortuosity is the vessels' own, without those joins, which could make a hairpin of two straight vessels.
    """
    points, piece = tubes.points(float(np.min(spacing)) / 2)
    voxels = np.round(points / spacing).astype(int)
    seen = inside[tuple(voxels.clip(0, np.subtract(inside.shape, 1)).T)]
    seen &= ((voxels >= 0) & (voxels < inside.shape)).all(1)
    first = np.flatnonzero((piece[:-1] == piece[1:]) & seen[:-1] & seen[1:])
    tips, radius = np.stack([points[first], points[first + 1]], axis=1), tubes.radius[piece[first]]
    nodes, ends = np.unique(tips.reshape(-1, inside.ndim).round(6), axis=0, return_inverse=True)
    ends, state, width = ends.reshape(-1, 2), np.ones(len(first), bool), np.zeros(len(nodes))
    np.maximum.at(width, ends, radius[:, None])

    pairs = KDTree(nodes).query_pairs(2 * width.max(initial=0), output_type="ndarray")
    tree, same = components(ends, state, len(nodes)), np.arange(len(nodes))
    pairs = pairs[tree[pairs[:, 0]] != tree[pairs[:, 1]]]
    apart = np.linalg.norm(nodes[pairs[:, 0]] - nodes[pairs[:, 1]], axis=1) / width[pairs].sum(1)
    for a, b in pairs[np.argsort(apart)[: np.sum(apart < 1)]]:
        if join(tree, a, b):
            join(same, a, b)
    unjoined = ends
    ends = components(np.c_[np.arange(len(nodes)), same], np.ones(len(nodes), bool), len(nodes))[ends]
    np.maximum.at(width, ends, radius[:, None])

    paths = Paths(tips.reshape(-1, inside.ndim), 2 * np.arange(len(tips) + 1), radius)
    graph = HypothesisGraph(("",) * len(nodes), ends, np.ones(len(ends)), paths)
    for loose_ends in (1, 2):
        found, degree = branches(graph, state), degrees(ends, state, len(nodes))[ends]
        loose, host = (
            np.bincount(found.label, each.sum(1), len(found.length) + 1)[1:]
            for each in (degree == 1, (degree > 2) * width[ends])
        )
        shortest = host + 2 * found.radius if loose_ends == 1 else SHORTEST * found.radius
        state &= ~np.r_[False, (loose == loose_ends) & (found.length < shortest)][found.label]
    forks = np.maximum(degrees(ends, state, len(nodes)) - 2, 0).sum()
    tortuosity = measure(replace(graph, ends=unjoined), state).tortuosity
    return measure(graph, state)._replace(branch_points=int(forks), tortuosity=tortuosity)
