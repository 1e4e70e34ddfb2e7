"""What a traced network shows of how far its statistics may be off."""

import numpy as np
from scipy.spatial import KDTree

from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.vessels.connectivity import components, degrees
from napari_qpai.vessels.junctions import clearance
from napari_qpai.vessels.measures import branches, measure
from napari_qpai.vessels.network import Network

PIECE = 10  # voxels: the unit of a network's size, about an edge or two


def error_signs(network: Network) -> tuple[float, FloatArray]:
    """The network's size in pieces, from 1, and how much of each sign it has for each piece. None is negative.

    Two copies of a network side by side have twice the size, and the same signs.
    """
    graph, state, marginal = network.graph, network.in_map, network.marginal
    assert graph.tracing and graph.paths and graph.paths.grid
    paths, voxel, best = graph.paths, graph.tracing.voxel, measure(graph, state)
    length, radius = paths.length / voxel, np.maximum(paths.radius / voxel, 0.5)
    total = length[state].sum() + PIECE
    degree, found = degrees(graph.ends, state, len(graph.names))[graph.ends], branches(graph, state)
    tree = components(graph.ends, state, len(graph.names))[graph.ends]
    tree_length = np.bincount(tree[state, 0], length[state])
    middle, corner = paths.tips.mean(1), np.subtract(graph.paths.grid.shape, 1) * graph.paths.grid.spacing
    from_face = np.minimum(middle, corner - middle)[:, corner > 0].min(1, initial=np.inf) / voxel
    lengths = (
        length @ (marginal * (1 - marginal)),  # in doubt
        length @ (state * (1 - graph.probability)),  # kept, but unsure
        length @ (~state * graph.probability),  # left out, but plausible
        radius @ (state * (degree == 1).sum(1)),  # at loose ends
        radius @ (state * (degree == 3).sum(1)),  # within junctions
        found.length @ (found.length < 4 * (found.radius + voxel)) / voxel,  # in branches under two widths long
        length @ (state / radius**2),  # too thin to resolve
        length @ (state & (from_face < radius / 2 + 1)),  # cut by a face of the image
        length @ (state * (1 - clearance(graph, state))),  # within other branches
    )
    events = (
        best.branch_points,
        best.trees,
        np.sum((1 - tree_length[tree_length > 0] / (5 * PIECE)).clip(0)),  # trees so short that they may be fragments
        (~state & (tree[:, 0] == tree[:, 1])) @ graph.probability**2 * (not graph.loops),  # loops that are cut
        _near_trees(middle[state] / voxel, radius[state], tree[state, 0]),
    )
    shares, varied = np.divide(lengths, total), length * state @ np.log(radius * voxel / best.mean_radius) ** 2 / total
    signs = np.r_[1, shares, shares**2, np.multiply(events, PIECE / total), np.log(best.tortuosity), np.sqrt(varied)]
    return float(total / PIECE), np.nan_to_num(signs, posinf=0).clip(0)


def _near_trees(points: FloatArray, radius: FloatArray, tree: IntArray) -> int:
    """The pairs of trees whose walls come within a piece of each other, so that they may be one."""
    a, b = KDTree(points).query_pairs(2 * radius.max(initial=0) + PIECE, output_type="ndarray").T
    near = (np.linalg.norm(points[a] - points[b], axis=1) < radius[a] + radius[b] + PIECE) & (tree[a] != tree[b])
    return len(np.unique(np.sort(np.c_[tree[a], tree[b]][near]), axis=0))
