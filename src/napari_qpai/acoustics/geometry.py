"""Where the pixels and the elements are, in the (z, y, x) frame of the raw data."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from napari_qpai.core.aperture import element_normals
from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.time_series import Span


@dataclass(frozen=True)
class FieldOfView:
    """A box of pixels. One slice in y is an imaging plane."""

    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    centre_mm: tuple[float, ...]

    @classmethod
    def spanning(cls, edges_mm: FloatArray, pixel_mm: float) -> Self:
        """From the (low, high) outer edges on each axis. The box keeps its centre, and the pixels their size."""
        shape = tuple(max(round(size / pixel_mm), 1) for size in np.ptp(edges_mm, axis=1))
        return cls(shape, (pixel_mm,) * 3, tuple(np.mean(edges_mm, axis=1).tolist()))

    @property
    def dimensions(self) -> int:
        return 2 if self.shape[1] == 1 else 3

    @property
    def size_mm(self) -> FloatArray:
        return np.multiply(self.shape, self.spacing_mm)

    @property
    def edges_mm(self) -> tuple[Span, Span, Span]:
        """As `spanning` takes them."""
        half = self.size_mm / 2 * (1, self.dimensions == 3, 1)
        z, y, x = zip((self.centre_mm - half).tolist(), (self.centre_mm + half).tolist(), strict=True)
        return z, y, x

    @property
    def first_mm(self) -> FloatArray:
        """The centre of the first pixel."""
        return self.centre_mm - (self.size_mm - self.spacing_mm) / 2

    @property
    def pixel_measure(self) -> float:
        """A pixel's area in mm², or a voxel's volume in mm³."""
        return math.prod(self.spacing_mm[:: 4 - self.dimensions])

    def resized(self, shape: tuple[int, ...]) -> Self:
        return replace(self, shape=shape, spacing_mm=tuple((self.size_mm / shape).tolist()))

    def padded(self, margin: IntArray) -> Self:
        """With this many more pixels at either end of each axis."""
        return replace(self, shape=tuple((self.shape + 2 * margin).tolist()))

    def distances_mm(self, points_mm: FloatArray) -> tuple[float, float]:
        """From the points to the box: the shortest and the longest."""
        offsets, half = abs(points_mm - self.centre_mm), self.size_mm / 2
        nearest, farthest = (np.linalg.norm(way, axis=1) for way in (np.maximum(offsets - half, 0), offsets + half))
        return float(nearest.min()), float(farthest.max())


@dataclass(frozen=True, eq=False)
class Elements:
    """The detector's elements, one a row."""

    positions_mm: FloatArray
    normals: FloatArray
    pitch_mm: float
    """The usual distance to the nearest other element."""
    narrowing: float = 0
    """The directivity at an angle to the normal is cos / (1 + narrowing × sin²)."""

    @classmethod
    def facing(cls, field: FieldOfView, positions_mm: FloatArray, narrowing: float = 0) -> Self:
        pitch = float(np.median(KDTree(positions_mm).query(positions_mm, [2])[0]))
        return cls(positions_mm, element_normals(positions_mm, field.centre_mm), pitch, narrowing)

    def __len__(self) -> int:
        return len(self.positions_mm)

    def only(self, kept: BoolArray | slice) -> Self:
        return replace(self, positions_mm=self.positions_mm[kept], normals=self.normals[kept])

    def surround(self, field: FieldOfView) -> bool:
        """Whether they see the image from opposite sides, so that a body lies within them."""
        return self.coverage(field) > 1.15

    def coverage(self, field: FieldOfView) -> float:
        """The angle that the array fills from the image's centre: 1 is half a circle, or half a sphere."""
        ways = field.centre_mm - self.positions_mm
        distances = np.linalg.norm(ways, axis=1).clip(self.pitch_mm)
        cosines = np.maximum((ways * self.normals).sum(axis=1), 0) / distances
        return float(cosines @ (self.pitch_mm / distances) ** (field.dimensions - 1) / np.pi / (field.dimensions - 1))
