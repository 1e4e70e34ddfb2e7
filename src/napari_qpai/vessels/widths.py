"""Widths beyond the regressor's: radii read off the image, and vessels wider than those it was trained on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress
from napari_qpai.core.resampling import shrink
from napari_qpai.vessels.centrelines import CentrelineMaps, detect_centrelines, ridge_width
from napari_qpai.vessels.convnet import Weights
from napari_qpai.vessels.graph import Paths
from napari_qpai.vessels.working import WIDEST, WorkingImage

DIAMETERS, RAY_STEPS = 6, 24
HOLLOW, MOST_CORRECTION = 1.25, 0.5  # past these, a profile is not one solid tube, and the regressor knows better
SHORTER_CHORD = 1.1  # so that a slanting chord does not win by the pixels' staircase alone
EDGES_AT_A_TIME = 2000
BINNING, SMALLEST_SIDE = 2.5, 16
SURE_SCORE = 0.6
SHORTEST = 3  # radii; anything shorter is a blob


def with_measured_radii(paths: Paths, working: WorkingImage, progress: Progress) -> Paths:
    """Half the width at half height, along rays across each edge, where that can be read off. All in voxels."""
    image, radius = working.image, paths.radius.copy()
    if image.ndim == 2 and working.vessels is None:  # two rays are too few against noise
        return paths
    chord = paths.tips[:, 1] - paths.tips[:, 0]
    axes = np.linalg.svd(chord[:, None])[2]  # unit vectors along the edge, and then at right angles to it
    angles = np.linspace(0, np.pi, DIAMETERS, endpoint=False)
    directions = np.stack([np.sin(angles), np.cos(angles)], axis=1) @ axes[:, -2:]
    centres = paths.points[paths.starts[:-1, None] + (np.diff(paths.starts)[:, None] * [0.25, 0.5, 0.75]).astype(int)]
    for start in range(0, len(radius), EDGES_AT_A_TIME):
        progress(start / len(radius), "Measuring radii")
        some = slice(start, start + EDGES_AT_A_TIME)
        step = (2 * radius[some] + 2) / RAY_STEPS
        reach = step[:, None, None] * np.outer([-1, 1], np.arange(RAY_STEPS) + 0.5)
        rays = centres[some, :, None, None, None] + np.einsum("eda,ews->edwsa", directions[some], reach)[:, None]
        if working.vessels is not None:
            halves = _steps_to_half(working.in_mask(rays)).mean(-1)
            if image.ndim == 2:  # the one ray across may run up a branch, or an edge may run across its vessel
                halves = np.minimum(halves[..., :1], SHORTER_CHORD * halves.min(-1, keepdims=True))
            measured = np.median(halves, axis=(1, 2)) * step
            sound = measured > 0.25  # an edge across a gap has no wall
        else:
            values = ndimage.map_coordinates(image, np.moveaxis(rays, -1, 0), order=1, mode="nearest")
            profile = np.median(values, axis=(1, 2, 3))
            profile -= profile[:, -RAY_STEPS // 4 :].mean(1, keepdims=True)
            profile /= np.maximum(profile[:, : RAY_STEPS // 6].mean(1, keepdims=True), 1e-9)
            measured = _steps_to_half(profile) * step
            sound = (profile.max(1) < HOLLOW) & (abs(measured / radius[some] - 1) < MOST_CORRECTION)
        radius[some] = np.where(sound, measured, radius[some])
    return replace(paths, radius=radius)


def _steps_to_half(profile: FloatArray) -> FloatArray:
    """Where each profile first falls from 1 through 1/2, between its samples."""
    return np.minimum.accumulate((5 * profile - 2).clip(0, 1), axis=-1).sum(-1)


class Extent(NamedTuple):
    """Of some vessels, in voxels of the working grid. The volume lacks its constant factor."""

    radius: float
    length: float
    volume: float


def wide_vessels(
    weights: Weights, working: WorkingImage, maps: CentrelineMaps, progress: Progress
) -> tuple[float, bool]:
    """The radius of vessels that only coarser grids show, if they hold most of the blood, or else 0.

    And whether they are most of the length too, so that binning for them would gain more than it loses.
    """
    ndim, binning, fine, found = working.image.ndim, BINNING, _extent(maps, 1), []
    while min(shape := np.round(np.divide(working.image.shape, binning)).astype(int).tolist()) >= SMALLEST_SIDE:
        share = shrink(working.inside, shape)
        image = shrink(working.image * working.inside, shape) / np.maximum(share, 0.5)
        wide = _extent(detect_centrelines(weights, image, share > 0.5, progress), binning, WIDEST[ndim])
        if wide.volume > fine.volume and wide.length > max(SHORTEST * wide.radius, fine.length / 10):
            found.append(wide)
        binning *= BINNING
    longest = max(found, key=lambda wide: wide.length, default=Extent(0, 0, 0))
    return longest.radius * working.voxel, longest.length > fine.length


def _extent(maps: CentrelineMaps, binning: float, above: float = 0) -> Extent:
    radius, across = maps.radius[maps.score > SURE_SCORE].astype(float), maps.score.ndim - 1
    radius = radius[radius * binning > above]
    length = binning / (2 * ridge_width(radius)) ** across  # a voxel's share of its ridge's length
    widest = np.quantile(radius, 0.9) * binning if radius.size else 0
    return Extent(float(widest), float(length.sum()), float(length @ (radius * binning) ** across))
