"""Candidate edges on the working grid, and what the edge classifier sees of each."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.vessels.centrelines import CentrelineMaps
from napari_qpai.vessels.graph import Paths, check_edge_count
from napari_qpai.vessels.nodes import SPACING, centroid_shift, find_nodes, values_at
from napari_qpai.vessels.routes import trace_routes

DEFAULT_REACH = 3.5  # r_max, in node spacings
FEATURE_COUNT = 19


class Candidates(NamedTuple):
    ends: IntArray
    paths: Paths
    """In voxels."""
    features: FloatArray


def find_candidates(
    maps: CentrelineMaps, inside: BoolArray, r_max: float | None = None, progress: Progress = silent
) -> Candidates:
    progress(0, "Placing nodes")
    nodes, ndim = find_nodes(maps.score), inside.ndim
    check_edge_count(len(nodes))
    reach = r_max or DEFAULT_REACH * SPACING[ndim]
    voxels, starts = trace_routes(maps.score, inside, nodes, reach, part(progress, 0.2, 0.9))
    tips = np.stack([voxels[starts[:-1]], voxels[starts[1:] - 1]], axis=1)
    _, ends = np.unique(np.ravel_multi_index(tuple(tips.transpose(2, 0, 1)), inside.shape), return_inverse=True)
    weight = values_at(maps.score, voxels) ** 2 + 1e-9
    radius = np.add.reduceat(weight * values_at(maps.radius, voxels), starts[:-1]) / np.add.reduceat(
        weight, starts[:-1]
    )
    paths = _smooth(voxels + centroid_shift(maps.score, voxels, 1.8), starts, radius)
    return Candidates(ends, paths, _features(maps, voxels, starts, paths))


def _smooth(points: FloatArray, starts: IntArray, radius: FloatArray) -> Paths:
    """Take the staircase out of each path, with its ends held, and keep every second point."""
    edge = np.repeat(np.arange(len(radius)), np.diff(starts))
    place = np.arange(len(points)) - starts[edge]
    last = np.arange(len(points)) == starts[edge + 1] - 1
    inner = np.flatnonzero((place > 0) & ~last)
    for _ in range(3):
        points[inner] = (points[inner - 1] + points[inner] + points[inner + 1]) / 3
    kept = last | (place % 2 == 0)
    return Paths(points[kept], np.r_[0, np.cumsum(kept)][starts], radius)


def _features(maps: CentrelineMaps, voxels: IntArray, starts: IntArray, paths: Paths) -> FloatArray:
    """None depends on which way an edge runs, or on any other edge."""
    first, count = starts[:-1], np.diff(starts)
    columns = []
    for image in (maps.score, maps.contrast, np.log(maps.radius)):
        values = values_at(image, voxels)
        columns += [
            np.add.reduceat(values, first) / count,
            *(f.reduceat(values, first) for f in (np.minimum, np.maximum)),
        ]
    chord = paths.tips[:, 1] - paths.tips[:, 0]
    span = np.linalg.norm(chord, axis=1)
    direction = chord / np.maximum(span, 1e-6)[:, None]
    for beyond in (0, 2, 5):  # whether the ridge goes on in the edge's direction, at its weaker and stronger end
        probes = paths.tips + beyond * np.stack([-direction, direction], axis=1)
        found = ndimage.map_coordinates(maps.score, probes.transpose(2, 1, 0), order=1, mode="nearest")
        columns += list(np.sort(found, axis=0))
    middle = paths.tips.mean(1)
    margin = np.minimum(middle, np.subtract(maps.score.shape, 1) - middle).min(1).clip(max=6)
    slowness = np.add.reduceat(1 / (values_at(maps.score, voxels) + 0.01), first) / count
    return np.stack([*columns, paths.length, span / np.maximum(paths.length, 1e-6), margin, slowness], axis=1)
