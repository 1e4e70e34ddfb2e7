"""Context images (Kirchner et al. 2018): for each voxel, a histogram of all the others by signal and by contribution.

The fluence contribution of v′ to v is φ_h(v′) G(|v − v′|) / φ_h(v), where G is a point source's fluence.
Nearby voxels count one by one, and distant ones in ever larger cubes that share a contribution.
"""

import math
from typing import NamedTuple

import numpy as np
from skimage.measure import block_reduce

from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.threads import kernel

BINS = 12
FEATURES = BINS * BINS
SIGNAL_RANGE = 255
CONTRIBUTION_DECADES = 3
NEAR_CUBES = 2  # a cube is split when it is this many cubes from the voxel, or fewer
KERNEL_POINTS = 2048


class UniformLight(NamedTuple):
    """Natural logarithms of the light in uniform tissue."""

    log_fluence: FloatArray
    """(z, y, x). For a swept probe there are 2 ny − 1 slices, with the probe over the middle one."""
    log_kernel: FloatArray
    """G at even distances from zero to the image's diagonal."""

    def in_plane(self, shape: tuple[int, ...]) -> FloatArray:
        """φ_h: each slice as it is lit while being recorded."""
        swept = self.log_fluence.shape[1] != shape[1]
        return np.broadcast_to(np.exp(self.log_fluence[:, [shape[1] - 1]] if swept else self.log_fluence), shape)


class Context:
    """The signal of one image, counted by bin in cubes of 1, 2, 4, … voxels."""

    def __init__(
        self, signal: FloatArray, top_signal: float, light: UniformLight, spacing_mm: tuple[float, ...]
    ) -> None:
        self._light, self._spacing = light, np.array(spacing_mm, float)
        level = np.log(np.maximum(signal / top_signal, 1e-9)) / math.log(SIGNAL_RANGE) + 1
        self.signal_bins = (level * BINS).clip(0, BINS - 1).astype(np.uint8)
        counts = [np.eye(BINS, dtype=np.float32)[self.signal_bins]]
        while max(counts[-1].shape[:3]) > NEAR_CUBES + 1:
            counts.append(block_reduce(counts[-1], (2, 2, 2, 1), np.sum))
        self._shapes = np.array([level.shape[:3] for level in counts])
        self._counts = np.concatenate([level.reshape(-1, BINS) for level in counts])
        self._points_per_mm = (KERNEL_POINTS - 1) / np.linalg.norm(self._spacing * signal.shape)
        # The voxel itself gets the top bin alone, and its neighbours the next.
        self.top_contribution = float(light.log_kernel[int(self._spacing.min() * self._points_per_mm)]) + 0.9

    def images(self, voxels: IntArray, near_cubes: int = NEAR_CUBES) -> FloatArray:
        """A row of `FEATURES` counts for each flat index: contribution bins outside, signal bins inside."""
        positions = np.stack(np.unravel_index(voxels, self.signal_bins.shape), axis=1)
        steps = (self._spacing * self._points_per_mm).astype(np.float32)
        images = np.zeros((len(voxels), BINS, BINS), np.float32)
        _count(positions, self._counts, self._shapes, *self._light, steps, self.top_contribution, near_cubes, images)
        return images.reshape(-1, FEATURES)


@kernel(fastmath=True)
def _count(
    positions: Array,
    counts: Array,
    shapes: Array,
    log_fluence: Array,
    log_kernel: Array,
    steps: Array,
    top: float,
    near: int,
    images: Array,
) -> None:
    nz, ny, nx = shapes[0]
    bins_per_log = np.float32(BINS / (CONTRIBUTION_DECADES * math.log(10)))
    for n in range(len(positions)):
        z, y, x = positions[n]
        shift = ny - 1 - y if log_fluence.shape[1] != ny else 0
        floor = np.float32(log_fluence[z, y + shift, x] + top - BINS / bins_per_log)
        image, start = images[n], 0
        for level in range(len(shapes)):
            lz, ly, lx = shapes[level]
            size, half = 1 << level, np.float32(((1 << level) - 1) / 2)
            cz, cy, cx = z >> level, y >> level, x >> level
            # The halves of the larger cubes that were split, less the cubes that are themselves split.
            for i in range(max((cz // 2 - near) * 2, 0), min((cz // 2 + near + 1) * 2, lz)):
                dz = (np.float32(i * size - z) + half) * steps[0]
                for j in range(max((cy // 2 - near) * 2, 0), min((cy // 2 + near + 1) * 2, ly)):
                    dy = (np.float32(j * size - y) + half) * steps[1]
                    hollow = level > 0 and abs(i - cz) <= near and abs(j - cy) <= near
                    row = log_fluence[min(i * size + size // 2, nz - 1), min(j * size + size // 2, ny - 1) + shift]
                    for k in range(max((cx // 2 - near) * 2, 0), min((cx // 2 + near + 1) * 2, lx)):
                        if hollow and abs(k - cx) <= near:
                            continue
                        dx = (np.float32(k * size - x) + half) * steps[2]
                        point = np.uint64(min(np.sqrt(dz * dz + dy * dy + dx * dx), np.float32(KERNEL_POINTS - 1)))
                        above = row[np.uint64(min(k * size + size // 2, nx - 1))] + log_kernel[point] - floor
                        if above >= 0:
                            target = np.uint64(min(above * bins_per_log, np.float32(BINS - 1)))
                            cube = np.uint64(start + (i * ly + j) * lx + k)
                            for b in range(BINS):
                                image[target, b] += counts[cube, b]
            start += lz * ly * lx
