"""Denoising within structures: a voxel is averaged with those neighbours that agree with it within their errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.threads import kernel, map_threads
from napari_qpai.optics.illumination import Illumination

f32 = np.float32
SLAB_VOXELS = 100_000
SMALLEST_VARIANCE, LARGEST = 1e-14, 1e4  # so that the squares of weights fit in float32


class Pooled(NamedTuple):
    """Absorption, and the variance that noise gives it, as (wavelength, z, y, x)."""

    value: FloatArray
    variance: FloatArray


def divided(signal: FloatArray, std: FloatArray, relative_noise: float, light: Illumination) -> Pooled:
    """Each voxel alone."""
    # In the dark the scale is compressed, and not capped, so that darker voxels still rank lower.
    variance = LARGEST * np.log1p(light.inverse(std) / LARGEST)
    value = (signal / std * variance).clip(-10 * LARGEST, 10 * LARGEST)
    variance *= variance
    variance += (f32(relative_noise) * value) ** 2 + f32(SMALLEST_VARIANCE)
    return Pooled(value, variance)


def pool(
    pooled: Pooled,
    stride: int,
    classes: Array,
    tolerance: FloatArray | float,
    heartbeat: Callable[[], None] = lambda: None,
) -> Pooled:
    """One pass over the 27 voxels at this stride that share a voxel's class. Class zero stays as it is.

    `tolerance` is the fluence's relative error. All wavelengths share it, so it excuses no difference in spectrum.
    """
    result = Pooled(pooled.value.copy(), pooled.variance.copy())
    classes, slack = classes.view(np.uint8), np.square(tolerance, dtype=f32)
    slack = slack if slack.ndim else np.full(classes.shape, slack)
    depths = np.array_split(np.arange(len(classes)), min(len(classes), 2 + classes.size // SLAB_VOXELS))
    for _ in map_threads(lambda z: _pool(*pooled, classes, slack, stride, z[0], z[-1] + 1, *result), depths):
        heartbeat()
    return result


@kernel(fastmath=True)
def _pool(
    value: Array,
    variance: Array,
    classes: Array,
    slack: Array,
    stride: int,
    first: int,
    last: int,
    new_value: Array,
    new_variance: Array,
) -> None:
    count, nz, ny, nx = value.shape
    reach = f32(1 / (10 + 2 * count))  # weights fall to zero at about χ²'s 99.9th percentile
    weight, noise, along, length = np.empty(nx, f32), np.empty(nx, f32), np.empty(nx, f32), np.empty(nx, f32)
    total, power, sums = np.empty(nx, f32), np.empty(nx, f32), np.empty((2, count, nx), f32)
    for z in range(first, last):
        for y in range(ny):
            if not classes[z, y].any():
                continue
            sums[:], total[:], power[:] = 0, 0, 0
            for w in range(count):
                for k in range(nx):
                    power[k] += value[w, z, y, k] * value[w, z, y, k]
            for i in range(z - stride, z + stride + 1, stride):
                for j in range(y - stride, y + stride + 1, stride):
                    if not (0 <= i < nz and 0 <= j < ny):
                        continue
                    for shift in (-stride, 0, stride):
                        own, other = np.uint64(max(-shift, 0)), np.uint64(max(shift, 0))
                        span = np.uint64(max(nx - abs(shift), 0))
                        weight[:], noise[:], along[:], length[:] = 0, 0, 0, 0
                        for w in range(count):
                            for k in range(span):
                                a, b = value[w, z, y, own + k], value[w, i, j, other + k]
                                precision = f32(1) / (variance[w, z, y, own + k] + variance[w, i, j, other + k])
                                mean = f32(0.5) * (a + b)
                                weight[k] += (a - b) * (a - b) * precision
                                along[k] += (a - b) * mean * precision
                                length[k] += mean * mean * precision
                                noise[k] += variance[w, i, j, other + k]
                        for k in range(span):
                            both = slack[z, y, own + k] + slack[i, j, other + k]
                            chi2 = weight[k] - along[k] * (along[k] * both / (f32(1) + length[k] * both))
                            share = max(f32(1) - reach * max(chi2, f32(0)), f32(0))
                            share *= f32(classes[z, y, own + k] == classes[i, j, other + k])
                            # The centre's value scales the tolerance: a neighbour's own would favour low ones.
                            weight[k] = share * share / (noise[k] + slack[i, j, other + k] * power[own + k])
                            total[own + k] += weight[k]
                        for w in range(count):
                            for k in range(span):
                                sums[0, w, own + k] += weight[k] * value[w, i, j, other + k]
                                sums[1, w, own + k] += weight[k] * variance[w, i, j, other + k] * weight[k]
            for w in range(count):
                for k in range(nx):
                    if classes[z, y, k] and total[k] > 0:
                        new_value[w, z, y, k] = sums[0, w, k] / total[k]
                        new_variance[w, z, y, k] = max(sums[1, w, k] / total[k] / total[k], SMALLEST_VARIANCE)
