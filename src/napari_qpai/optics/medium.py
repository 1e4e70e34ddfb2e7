"""A box of tissue, and where a device stands relative to it."""

from dataclasses import dataclass, replace

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.resampling import resized_spacing, shrink
from napari_qpai.devices.scanner import Scanner

CLEAR_SHARE = 0.05  # of the highest scattering, below which a voxel counts as clear water


@dataclass(frozen=True, eq=False)
class Medium:
    """Voxels in (z, y, x), with matched refractive indices. Light that leaves the box is lost.

    Coordinates are in mm from the corner of the first voxel.
    """

    absorption_per_cm: FloatArray
    scattering_per_cm: FloatArray | float
    anisotropy: float
    spacing_mm: tuple[float, ...]
    margin_mm: tuple[float, ...] = (0, 0, 0)
    """The box goes on this far below the arrays and either side of them, repeating their outermost voxels."""
    padding: tuple[int, ...] = (0, 0, 0)
    """Voxels of the arrays that lie below the image and either side of it."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.absorption_per_cm.shape

    @property
    def image(self) -> tuple[slice, ...]:
        (nz, ny, nx), (below, y, x) = self.shape, self.padding
        return slice(0, nz - below), slice(y, ny - y), slice(x, nx - x)

    @property
    def size_mm(self) -> FloatArray:
        return np.multiply(self.shape, self.spacing_mm, dtype=float)

    @property
    def box_mm(self) -> FloatArray:
        """The lowest corner, then the highest."""
        return np.array([np.multiply(self.margin_mm, (0, -1, -1)), self.size_mm + self.margin_mm])

    @property
    def scatters(self) -> BoolArray:
        return self.per_voxel(np.asarray(self.scattering_per_cm) > CLEAR_SHARE * np.max(self.scattering_per_cm))

    def per_voxel(self, value: Array | float) -> Array:
        return np.broadcast_to(value, self.shape)

    def origin_mm(self, scanner: Scanner) -> FloatArray:
        depth = self.image[0].stop * self.spacing_mm[0] / 2 if scanner.origin == "centre" else 0
        return np.array([depth, *self.size_mm[1:] / 2])

    def with_anisotropy(self, most: float) -> "Medium":
        """Fewer, wider deflections and the same reduced scattering: similar light that is quicker to simulate."""
        g = min(self.anisotropy, most)
        return replace(self, scattering_per_cm=self.scattering_per_cm * (1 - self.anisotropy) / (1 - g), anisotropy=g)

    def shrunk(self, shape: tuple[int, ...]) -> "Medium":
        return replace(
            self,
            absorption_per_cm=shrink(self.absorption_per_cm, shape),
            scattering_per_cm=shrink(self.per_voxel(self.scattering_per_cm), shape),
            spacing_mm=resized_spacing(self.spacing_mm, self.shape, shape),
            padding=tuple(np.multiply(self.padding, shape) // self.shape),
        )
