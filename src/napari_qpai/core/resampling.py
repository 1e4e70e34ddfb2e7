"""Moving an image between grids that cover the same box."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage, sparse

from napari_qpai.core.arrays import Array, FloatArray


def coarse_shape(
    shape: Sequence[int], spacing_mm: Sequence[float], finest_mm: float, most_voxels: int
) -> tuple[int, ...]:
    """The finest grid, no finer than the given one or than about `finest_mm`, with at most `most_voxels`."""
    while True:
        counts = tuple(
            max(1, round(n * size / finest_mm)) if finest_mm > 1.3 * size else n
            for n, size in zip(shape, spacing_mm, strict=True)
        )
        if math.prod(counts) <= most_voxels:
            return counts
        finest_mm *= 1.05


def resized_spacing(spacing_mm: Sequence[float], old: Sequence[int], new: Sequence[int]) -> tuple[float, ...]:
    return tuple(size * before / after for size, before, after in zip(spacing_mm, old, new, strict=True))


def shrink(array: Array, shape: Sequence[int]) -> FloatArray:
    """The mean within each coarser voxel of the last axes."""
    return _by_axis(array, shape, _overlaps)


def enlarge(array: Array, shape: Sequence[int]) -> FloatArray:
    """Linear interpolation between the voxel centres of the last axes."""
    return _by_axis(array, shape, _tents)


def blur(array: Array, sigmas: Sequence[float] | Array) -> FloatArray:
    """A Gaussian blur of the last axes, with widths in voxels. Wide ones are done on a coarser grid."""
    full = array.shape[-len(sigmas) :]
    shape = [math.ceil(n / max(int(sigma / 1.2), 1)) for n, sigma in zip(full, sigmas, strict=True)]
    coarse = [sigma * new / old * (old > 1) for sigma, new, old in zip(sigmas, shape, full, strict=True)]
    blurred = ndimage.gaussian_filter(
        shrink(array, shape), coarse, mode="nearest", truncate=3, axes=range(-len(full), 0)
    )
    return enlarge(blurred, full)


def _overlaps(old: int, new: int) -> Array:
    edges = np.linspace(0, old, new + 1)[:, None] - np.arange(old)
    return np.diff(edges.clip(0, 1), axis=0) * new / old


def _tents(old: int, new: int) -> Array:
    centres = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return np.maximum(1 - abs(centres[:, None] - np.arange(old)), 0)


def _by_axis(array: Array, shape: Sequence[int], weights: Callable[[int, int], Array]) -> FloatArray:
    array = np.asarray(array, np.float32)
    axes = [axis for axis in range(-len(shape), 0) if array.shape[axis] != shape[axis]]
    # The first axis needs no transposed copy, so it is done while the array is largest.
    for axis in axes if math.prod(shape) < math.prod(array.shape[-len(shape) :]) else axes[::-1]:
        moved = np.moveaxis(array, axis, 0)
        matrix = sparse.csr_array(weights(len(moved), shape[axis]).astype(np.float32))
        array = np.moveaxis((matrix @ moved.reshape(len(moved), -1)).reshape(-1, *moved.shape[1:]), 0, axis)
    return np.ascontiguousarray(array)
