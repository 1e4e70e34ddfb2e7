"""Which edges of a hypothesis graph are true vessels."""

import numpy as np
from scipy.spatial import KDTree

from napari_qpai.core.arrays import BoolArray
from napari_qpai.vessels.graph import Paths
from napari_qpai.vessels.tubes import Tubes

TOLERANCE = 2.0  # voxels, or half the vessel's radius if that is more


def true_edges(paths: Paths, truth: Tubes, voxel: float = 1) -> BoolArray:
    """An edge is true if three quarters of it lie near a true centreline, and it runs along that, not across."""
    if not len(truth.radius) or not len(paths.radius):
        return np.zeros(len(paths.radius), bool)
    points, piece = truth.points(voxel / 4)
    tree = KDTree(points)
    pieces, edge = paths.segments
    probes, owner = Tubes(pieces, paths.radius[edge]).points(voxel)
    distance, nearest = tree.query(probes)
    near = distance <= np.maximum(TOLERANCE * voxel, truth.radius[piece[nearest]] / 2)
    share = np.bincount(edge[owner], near) / np.bincount(edge[owner])
    feet = points[tree.query(paths.tips)[1]]
    advance, span = (np.linalg.norm(tips[:, 1] - tips[:, 0], axis=1) for tips in (feet, paths.tips))
    return (share >= 0.75) & (advance >= 0.5 * span - voxel / 2)
