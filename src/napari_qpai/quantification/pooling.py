"""Denoising within structures: a voxel is averaged with those neighbours that agree with it within their noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.threads import kernel, map_threads
from napari_qpai.optics.illumination import Illumination

f32 = np.float32
SLAB_VOXELS = 100_000
SMALLEST_VARIANCE, LARGEST_VARIANCE = 1e-12, 1e6


class Pooled(NamedTuple):
    """Absorption and its variance, as (wavelength, z, y, x)."""

    value: FloatArray
    variance: FloatArray


def measured(signal: FloatArray, std: FloatArray, light: Illumination) -> Pooled:
    """Each voxel alone. An infinite `std` marks a voxel that holds no information."""
    value = np.clip(light.inverse(signal), -1e3, 1e3)
    variance = np.minimum(light.inverse(std), 1e3) ** 2
    return Pooled(value, variance.clip(SMALLEST_VARIANCE, LARGEST_VARIANCE))


def pool(
    pooled: Pooled,
    stride: int,
    classes: Array,
    tolerance: float,
    independence: float,
    *,
    only_marked: bool = False,
    pulse: Callable[[], None] = lambda: None,
) -> Pooled:
    """One pass over the 27 voxels at this stride that share a voxel's class, with one weight for all wavelengths.

    `tolerance` is the values' relative error, on top of their variance. An `independence` below 1 allows
    for neighbours whose noise is already shared. With `only_marked`, voxels of class zero stay as they are.
    """
    result = Pooled(pooled.value.copy(), pooled.variance.copy())
    classes = classes.view(np.uint8)
    depths = np.array_split(np.arange(len(classes)), min(len(classes), 2 + classes.size // SLAB_VOXELS))
    for _ in map_threads(
        lambda z: _pool(*pooled, classes, stride, f32(tolerance), only_marked, z[0], z[-1] + 1, *result), depths
    ):
        pulse()
    if independence < 1:
        np.multiply(pooled.variance, (result.variance / pooled.variance) ** f32(independence), out=result.variance)
    return result


@kernel(fastmath=True)
def _pool(
    value: Array,
    variance: Array,
    classes: Array,
    stride: int,
    tolerance: np.float32,
    only_marked: bool,
    first: int,
    last: int,
    new_value: Array,
    new_variance: Array,
) -> None:
    count, nz, ny, nx = value.shape
    reach = f32(1 / (10 + 2 * count))  # weights fall to zero where χ² reaches this reciprocal
    slack = tolerance * tolerance
    weight = np.empty(nx, np.float32)
    sums = np.empty((3, count, nx), np.float32)
    for z in range(first, last):
        for y in range(ny):
            if only_marked and not classes[z, y].any():
                continue
            sums[:] = 0
            for i in range(z - stride, z + stride + 1, stride):
                for j in range(y - stride, y + stride + 1, stride):
                    if not (0 <= i < nz and 0 <= j < ny):
                        continue
                    for shift in (-stride, 0, stride):
                        own, other = np.uint64(max(-shift, 0)), np.uint64(max(shift, 0))
                        span = np.uint64(max(nx - abs(shift), 0))
                        for k in range(span):
                            weight[k] = classes[z, y, own + k] == classes[i, j, other + k]
                        for w in range(count):
                            for k in range(span):
                                a, b = value[w, z, y, own + k], value[w, i, j, other + k]
                                spread = variance[w, z, y, own + k] + variance[w, i, j, other + k]
                                spread += slack * (a * a + b * b)
                                weight[k] -= reach * (a - b) * (a - b) / spread
                        for w in range(count):
                            for k in range(span):
                                share, noise = max(weight[k], f32(0)), variance[w, i, j, other + k]
                                # The centre's value sets the relative error: a neighbour's own would favour low ones.
                                a = value[w, z, y, own + k]
                                precision = share * share / (noise + slack * a * a)
                                sums[0, w, own + k] += precision
                                sums[1, w, own + k] += precision * value[w, i, j, other + k]
                                sums[2, w, own + k] += precision * noise * precision
            for w in range(count):
                for k in range(nx):
                    if only_marked and not classes[z, y, k]:
                        continue
                    new_value[w, z, y, k] = sums[1, w, k] / sums[0, w, k]
                    new_variance[w, z, y, k] = max(sums[2, w, k] / sums[0, w, k] / sums[0, w, k], SMALLEST_VARIANCE)
