"""The speed of sound in the water and in the body."""

from dataclasses import dataclass

import numpy as np

from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.threads import kernel

STEP_MM = 0.4


@dataclass(frozen=True, eq=False)
class Body:
    speed_m_s: float
    inside: BoolArray
    """(z, y, x). Above its field of view is water. Below and beside it, the outermost pixels go on."""
    field: FieldOfView

    def path_mm(self, starts_mm: FloatArray, ends_mm: FloatArray) -> FloatArray:
        """(start, end): how much of the straight way between them lies in the body."""
        starts, ends = ((points - self.field.first_mm) / self.field.spacing_mm + 0.5 for points in (starts_mm, ends_mm))
        return _march(np.ascontiguousarray(self.inside), starts, ends, np.array(self.field.spacing_mm))


@dataclass(frozen=True, eq=False)
class Speeds:
    water_m_s: float
    body: Body | None = None

    @property
    def range_m_s(self) -> tuple[float, float]:
        other = self.body.speed_m_s if self.body else self.water_m_s
        return min(self.water_m_s, other), max(self.water_m_s, other)


@kernel(fastmath=True)
def _march(inside: Array, starts: Array, ends: Array, spacing_mm: Array) -> Array:
    paths, (nz, ny, nx) = np.empty((len(starts), len(ends)), np.float32), inside.shape
    for i, j in np.ndindex(paths.shape):
        z, y, x = starts[i, 0], starts[i, 1], starts[i, 2]
        dz, dy, dx = ends[j, 0] - z, ends[j, 1] - y, ends[j, 2] - x
        length = np.sqrt((dz * spacing_mm[0]) ** 2 + (dy * spacing_mm[1]) ** 2 + (dx * spacing_mm[2]) ** 2)
        steps, count = int(length / STEP_MM) + 1, 0
        for step in range(steps):
            t = (step + 0.5) / steps
            count += (z + t * dz >= 0) * inside[
                min(max(int(z + t * dz), 0), nz - 1),
                min(max(int(y + t * dy), 0), ny - 1),
                min(max(int(x + t * dx), 0), nx - 1),
            ]
        paths[i, j] = length * count / steps
    return paths
