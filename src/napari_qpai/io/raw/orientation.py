"""From a file's own (x, y, z) to (depth, elevation, lateral), for its detectors and its images alike."""

from dataclasses import dataclass

import numpy as np

from napari_qpai.core.aperture import centre_of_curvature, element_normals
from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.core.time_series import Span

ONE_SIDED = 0.62  # The length of the elements' mean normal: 0.64 on a half circle, and 0.3 on 270°.


@dataclass(frozen=True, eq=False)
class Grid:
    """An image's pixels along the file's x, y and z."""

    counts: IntArray
    spans_mm: FloatArray
    """(3, 2): the centres of the outer pixels. NaN where the file does not say."""

    @property
    def pixels_mm(self) -> FloatArray:
        return np.where(self.counts > 1, np.ptp(self.spans_mm, axis=1) / (self.counts - 1).clip(1), 0)

    @property
    def centre_mm(self) -> FloatArray:
        return np.nan_to_num(self.spans_mm.mean(axis=1))

    @property
    def normal(self) -> int | None:
        """The axis across the image, if it is a plane."""
        return int(self.counts.argmin()) if self.counts.min() == 1 else None

    @property
    def is_known(self) -> bool:
        return bool((self.counts > 1).sum() >= 2 and (self.pixels_mm[self.counts > 1] > 0).all())

    @property
    def edges_mm(self) -> FloatArray:
        edges = self.spans_mm + self.pixels_mm[:, None] * [-0.5, 0.5]
        return np.where(self.counts[:, None] > 1, edges, self.centre_mm[:, None])

    @property
    def pixel_mm(self) -> float:
        return float(f"{self.pixels_mm[self.counts > 1].min():.12g}")


@dataclass(frozen=True)
class Orientation:
    axes: tuple[int, ...]
    """Which of the file's x, y and z becomes z, y and x."""
    upwards: bool = False
    """Whether the file's coordinate falls with depth."""
    assumed: bool = False
    """Whether the detectors left the direction of depth open."""

    def __call__(self, points: FloatArray) -> FloatArray:
        return points[..., list(self.axes)] * [-1 if self.upwards else 1, 1, 1] + 0.0

    def field_of_view(self, edges_mm: FloatArray) -> tuple[Span, Span, Span]:
        z, y, x = ((low, high) for low, high in np.sort(self(edges_mm.T).T).round(9).tolist())
        return z, y, x


def flat_axes(positions_mm: FloatArray) -> list[int]:
    """The axes along which an array has no extent."""
    extents = np.ptp(positions_mm, axis=0)
    return np.flatnonzero(extents <= 1e-3 * extents.max()).tolist()


def facing_away(positions_mm: FloatArray | None, grid: Grid | None = None) -> Orientation:
    """Depth runs away from an array that lies to one side. A ring's plane is turned as PATATO draws it."""
    normal = grid.normal if grid else None if positions_mm is None else _plane_of(positions_mm)
    axes = [2, 1, 0]
    if normal is not None:
        axes.remove(normal)
        axes.insert(1, normal)
    if positions_mm is None:
        return Orientation(tuple(axes), upwards=normal is not None, assumed=True)
    curved = centre_of_curvature(positions_mm) is not None
    facing = element_normals(positions_mm, grid.centre_mm if grid else np.zeros(3)).mean(axis=0)
    if normal is not None:
        facing[normal] = 0
    depth = int(abs(facing).argmax())
    if abs(facing[depth]) < (0.1 if normal is None else ONE_SIDED):
        return Orientation(tuple(axes), upwards=normal is not None and bool(grid or curved), assumed=not curved)
    axes[axes.index(depth)], axes[0] = axes[0], depth
    return Orientation(tuple(axes), upwards=bool(facing[depth] < 0))


def _plane_of(positions_mm: FloatArray) -> int | None:
    """The axis across the plane that a curved or linear array images."""
    flat = flat_axes(positions_mm)
    if len(flat) == 2:  # A line images the plane through it and the origin, or else the one along z.
        return min(flat, key=lambda axis: abs(positions_mm[0, axis]).round(6))
    return flat[0] if len(flat) == 1 and centre_of_curvature(positions_mm) is not None else None
