"""A network as images on the grid that it came from."""

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.vessels.graph import Grid, HypothesisGraph, Paths
from napari_qpai.vessels.measures import branches
from napari_qpai.vessels.tubes import Tubes


def tubes_of(paths: Paths, state: BoolArray) -> tuple[Tubes, IntArray]:
    """The straight pieces of these edges, and the edge of each."""
    pieces, edge = paths.segments
    kept = state[edge]
    return Tubes(pieces[kept], np.nan_to_num(paths.radius[edge[kept]])), edge[kept]


def draw_paths(graph: HypothesisGraph, values: Array) -> Array:
    """Each edge's value along its path. Where paths meet, the highest."""
    paths, grid = _placed(graph)
    tubes, edge = tubes_of(paths, values != 0)
    points, piece = Tubes(tubes.ends / grid.spacing, tubes.radius).points(0.9)
    voxels = np.round(points).astype(int).clip(0, np.subtract(grid.shape, 1))
    image = np.zeros(grid.shape, values.dtype)
    np.maximum.at(image, tuple(voxels.T), values[edge[piece]])
    return image


def branch_labels(graph: HypothesisGraph, state: BoolArray) -> IntArray:
    """A region for each branch: the voxels within its radius."""
    paths, grid = _placed(graph)
    label = branches(graph, state).label
    label = label.astype(np.uint16 if label.max(initial=0) < 2**16 else np.uint32)
    tubes, edge = tubes_of(paths, state)
    piece, _ = tubes.nearest(grid.shape, np.maximum(tubes.radius, min(grid.spacing) / 2), np.array(grid.spacing))
    labels = np.append(label[edge], label.dtype.type(0))[piece]
    return np.where(labels > 0, labels, draw_paths(graph, label))


def _placed(graph: HypothesisGraph) -> tuple[Paths, Grid]:
    paths = graph.known_paths()
    if paths.grid is None:
        raise QpaiError("This graph does not say which image it came from, so it cannot be drawn in voxels.")
    return paths, paths.grid
