"""The radius of a branch where it runs inside another vessel, on its way to that one's centreline."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.vessels.drawing import tubes_of
from napari_qpai.vessels.graph import HypothesisGraph
from napari_qpai.vessels.measures import branches


def clearance(graph: HypothesisGraph, state: BoolArray) -> FloatArray:
    """For each edge of a traced network, from 0 on another branch's centreline to 1 where it is clear of all others."""
    paths, found = graph.known_paths(), np.ones(len(state))
    if not state.any() or not graph.tracing:
        return found
    label, edges, middle = branches(graph, state).label, np.flatnonzero(state), paths.tips.mean(1)
    tubes, owner = tubes_of(paths, state)
    points, piece = tubes.points(graph.tracing.voxel)
    reach = tubes.radius[piece] + 2 * graph.tracing.voxel  # the wall's blur, and the error of the radius
    near = KDTree(middle[edges]).query_ball_point(points, reach)
    point, edge = np.repeat(np.arange(len(near)), [*map(len, near)]), edges[np.concatenate(near).astype(int)]
    other = label[edge] != label[owner[piece[point]]]
    point, edge = point[other], edge[other]
    np.minimum.at(found, edge, np.linalg.norm(middle[edge] - points[point], axis=1) / reach[point])
    return found


def with_junction_radii(graph: HypothesisGraph, state: BoolArray) -> HypothesisGraph:
    """An edge within another branch shows that one's width, so it is no wider than its own branch's nearest clear edge.

    If a branch has no clear edge, the one that stands out farthest serves.
    """
    paths, label, standing = graph.known_paths(), branches(graph, state).label, clearance(graph, state)
    edges, radius, middle = np.flatnonzero(state & (paths.length > 0)), paths.radius.copy(), paths.tips.mean(1)
    if not len(edges):
        return graph
    edges = edges[np.argsort(label[edges], kind="stable")]
    for branch in np.split(edges, np.flatnonzero(np.diff(label[edges])) + 1):
        is_clear = standing[branch] == standing[branch].max()
        clear, buried = branch[is_clear], branch[~is_clear]
        nearest = np.linalg.norm(middle[buried, None] - middle[clear], axis=2).argmin(1)
        radius[buried] = np.minimum(radius[buried], radius[clear[nearest]])
    return replace(graph, paths=replace(paths, radius=radius))
