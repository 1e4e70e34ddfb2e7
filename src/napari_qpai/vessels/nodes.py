"""Nodes: maxima of the centreline score that survive non-maximum suppression."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.threads import kernel

LOWEST_SCORE = 0.1
SPACING = {2: 6.0, 3: 3.5}  # the least distance between two nodes, in voxels
HIGHER_NEIGHBOURS = {2: 2, 3: 3}  # the most that a voxel on a ridge has
TIP_SCORE, TIP_LEAN = 0.4, 0.8


def offsets(ndim: int, radius: float) -> IntArray:
    """The other voxels within the radius of one."""
    cube = np.array(list(product(range(-int(radius), int(radius) + 1), repeat=ndim)))
    return cube[(np.linalg.norm(cube, axis=1) <= radius) & cube.any(1)]


def neighbour_offsets(ndim: int) -> IntArray:
    return offsets(ndim, 1.8)


def values_at(array: Array, voxels: IntArray) -> Array:
    """0 outside the array."""
    within = np.all((voxels >= 0) & (voxels < array.shape), axis=1)
    return array[tuple((voxels * within[:, None]).T)] * within


def centroid_shift(score: FloatArray, voxels: IntArray, radius: float) -> FloatArray:
    """From each voxel to the centre of the squared score around it."""
    total, moment = values_at(score, voxels) ** 2 + 1e-9, np.zeros(voxels.shape)
    for offset in offsets(score.ndim, radius):
        weight = values_at(score, voxels + offset) ** 2
        total += weight
        moment += weight[:, None] * offset
    return moment / total[:, None]


def find_nodes(score: FloatArray) -> IntArray:
    """Voxels on the score's ridges, each the best within the spacing. Tips go first, so that no vessel is cut short."""
    voxels = np.argwhere(score > LOWEST_SCORE)
    value = values_at(score, voxels)
    around = neighbour_offsets(score.ndim)
    higher = np.stack([values_at(score, voxels + offset) > value for offset in around], axis=1)
    on_face = (voxels == 0) | (voxels == np.subtract(score.shape, 1))
    leaving = (on_face & ~(higher @ (around == 0))).any(1) & (value > TIP_SCORE)  # a maximum within the image's face
    ridge = leaving | (higher.sum(1) <= HIGHER_NEIGHBOURS[score.ndim])
    voxels, value = voxels[ridge], value[ridge]
    lean = np.linalg.norm(centroid_shift(score, voxels, 3), axis=1)  # at a tip, all the ridge is to one side
    voxels = voxels[np.argsort(-value - lean * ((value > TIP_SCORE) & (lean > TIP_LEAN)), kind="stable")]
    pairs = KDTree(voxels).query_pairs(SPACING[score.ndim] - 1e-6, output_type="ndarray")
    return voxels[_unsuppressed(pairs[np.argsort(pairs[:, 0])], len(voxels))]


@kernel()
def _unsuppressed(pairs: Array, count: int) -> Array:
    kept = np.ones(count, np.bool_)
    for row in range(len(pairs)):
        if kept[pairs[row, 0]]:
            kept[pairs[row, 1]] = False
    return kept
