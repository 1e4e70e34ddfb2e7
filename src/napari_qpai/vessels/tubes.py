"""Vessels as straight pieces with a radius, and drawing them on a grid."""

from dataclasses import dataclass

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.threads import kernel


@dataclass(frozen=True, eq=False)
class Tubes:
    ends: FloatArray
    """(pieces, 2, axes)"""
    radius: FloatArray

    def nearest(
        self, shape: tuple[int, ...], reach: FloatArray, spacing: FloatArray | None = None
    ) -> tuple[IntArray, FloatArray]:
        """For each voxel, the piece that is nearest in units of its `reach` (-1 if none reaches), and that distance."""
        missing = 3 - len(shape)
        piece, distance = np.full((1,) * missing + shape, -1, np.int32), np.ones((1,) * missing + shape, np.float32)
        ends = np.pad(self.ends.astype(float), ((0, 0), (0, 0), (missing, 0)))
        steps = np.ones(3) if spacing is None else np.r_[np.ones(missing), spacing]
        _draw(ends, reach.astype(float), steps, piece, distance)
        return piece.reshape(shape), np.sqrt(distance).reshape(shape)

    def points(self, step: float) -> tuple[FloatArray, IntArray]:
        """Points at most `step` apart along all the pieces, ends included, and the piece of each."""
        start, along = self.ends[:, 0], self.ends[:, 1] - self.ends[:, 0]
        counts = np.ceil(np.linalg.norm(along, axis=1) / step).astype(int).clip(1) + 1
        piece = np.repeat(np.arange(len(counts)), counts)
        share = (np.arange(len(piece)) - (np.cumsum(counts) - counts)[piece]) / (counts[piece] - 1)
        return start[piece] + share[:, None] * along[piece], piece


@kernel()
def _draw(ends: Array, reach: Array, spacing: Array, piece: Array, squared: Array) -> None:
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for index in range(len(ends)):
        a, b = ends[index]
        for axis in range(3):
            low[axis] = max(np.ceil((min(a[axis], b[axis]) - reach[index]) / spacing[axis]), 0)
            high[axis] = min(np.floor((max(a[axis], b[axis]) + reach[index]) / spacing[axis]) + 1, piece.shape[axis])
        u, v, w = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        per_length, per_reach = 1 / max(u * u + v * v + w * w, 1e-30), 1 / reach[index] ** 2
        for i in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for k in range(low[2], high[2]):
                    z, y, x = i * spacing[0] - a[0], j * spacing[1] - a[1], k * spacing[2] - a[2]
                    t = min(max((z * u + y * v + x * w) * per_length, 0.0), 1.0)
                    found = ((z - t * u) ** 2 + (y - t * v) ** 2 + (x - t * w) ** 2) * per_reach
                    if found < squared[i, j, k]:
                        squared[i, j, k], piece[i, j, k] = found, index
