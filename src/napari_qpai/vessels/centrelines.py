"""Centreline detection by regression (after Sironi et al. 2015): a score that peaks on the centreline, and a radius."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage, special

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.vessels import convnet

BACKGROUND_BOX = {2: 41, 3: 21}  # voxels; wider than the widest vessel
TILE_AND_MARGIN = {2: (512, 64), 3: (80, 16)}


@dataclass(frozen=True, eq=False)
class CentrelineMaps:
    """What the regressor sees and says, on a grid of cubic voxels."""

    score: FloatArray
    """From 0 to 1; 0 outside the mask."""
    radius: FloatArray
    """In voxels. It means something only where the score is high."""
    contrast: FloatArray
    """The image less its background, over the local variation."""


def ridge_width(radius: FloatArray) -> FloatArray:
    """σ, in voxels: at distance d from a centreline the score is exp(-d² / 2σ²)."""
    return 0.9 + 0.15 * radius


def normalise(image: FloatArray, inside: BoolArray, progress: Progress = silent) -> FloatArray:
    """The regressor's two inputs: the image less its background, over the whole image's variation and the local one.

    Neither depends on the image's gain or offset, and nothing outside the mask reaches them.
    """
    box, done = BACKGROUND_BOX[image.ndim], iter(np.linspace(0, 1, 6 * image.ndim))

    def smooth(array: FloatArray) -> FloatArray:
        for axis in 2 * [*range(array.ndim)]:
            progress(next(done), "Removing the background")
            array = ndimage.uniform_filter1d(array, box, axis, mode="constant")
        return array

    weight = inside.astype(np.float32)
    share = weight / np.maximum(smooth(weight), 1e-4)
    detail = (image - smooth(image * weight) * share) * weight
    local = np.maximum(smooth(abs(detail)) * share, 0)
    overall = np.float32(np.square(local).sum(dtype=float) / max(local.sum(dtype=float), 1e-30) + 1e-30)
    return np.stack([np.arcsinh(detail / overall), np.arcsinh(detail / (local + 0.05 * overall))], axis=-1)


def detect_centrelines(
    weights: convnet.Weights, image: FloatArray, inside: BoolArray, progress: Progress = silent
) -> CentrelineMaps:
    """Run the regressor in overlapping tiles, and average over the image and its mirror image."""
    inputs = normalise(image, inside, part(progress, 0, 0.15))
    (tile, margin), stride = TILE_AND_MARGIN[image.ndim], convnet.stride(image.ndim)
    output = np.zeros((*image.shape, convnet.OUTPUTS), np.float32)
    cores = [tuple(slice(n, n + tile) for n in corner) for corner in product(*(range(0, n, tile) for n in image.shape))]
    jobs = [(core, step) for core in cores if inside[core].any() for step in (1, -1)]
    regress = convnet.predictor(image.ndim, weights)

    def predict(job: tuple[tuple[slice, ...], int]) -> FloatArray:
        core, step = job
        starts = [max(side.start - margin, 0) for side in core]
        seen = inputs[tuple(slice(start, side.stop + margin) for start, side in zip(starts, core, strict=True))]
        mirror = (slice(None, None, step),) * image.ndim
        padded = np.pad(seen, [*((0, -n % stride) for n in seen.shape[:-1]), (0, 0)])
        found = regress(padded[mirror])[mirror][tuple(map(slice, seen.shape))]
        if not np.isfinite(found).all():
            raise QpaiError("The vessel model is damaged: its regressor overflows.")
        return found[tuple(slice(s.start - start, s.stop - start) for start, s in zip(starts, core, strict=True))]

    for index, found in enumerate(map_threads(predict, jobs)):
        progress(0.15 + 0.85 * index / len(jobs), "Finding centrelines")
        output[jobs[index][0]] += found / 2
    return CentrelineMaps(special.expit(output[..., 0]) * inside, np.exp(output[..., 1].clip(-1, 4)), inputs[..., 1])
