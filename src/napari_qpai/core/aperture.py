"""Where an array of detectors stands, and which way it looks."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_qpai.core.arrays import FloatArray

ROUND = 0.02  # of the radius: how far the elements of a curved array may lie off their circle or sphere
FLATTEST = 20  # radii above this many times the array's extent count as flat


@dataclass(frozen=True)
class Aperture:
    """An array's pose relative to an image. A device's lights are placed by it."""

    focus_mm: tuple[float, float, float]
    """The centre of a curved array's curvature, or the middle of a flat one, as (z, y, x) from the image's centre."""
    facing_rad: float | None
    """Where it looks in the imaging plane: 0 is down, and π/2 along x. None if it looks all ways."""
    curved: bool
    swept: bool = False
    """Whether it moved along y, recording a slice at each position."""

    @classmethod
    def of(cls, positions_mm: FloatArray, image_centre_mm: ArrayLike, swept: bool = False) -> Self:
        centre = centre_of_curvature(positions_mm)
        focus = positions_mm.mean(axis=0) if centre is None else centre
        z, y, x = (focus - np.asarray(image_centre_mm)).round(6).tolist()
        down, _, across = element_normals(positions_mm, image_centre_mm).mean(axis=0)
        facing = round(math.atan2(across, down), 6) if math.hypot(down, across) > 0.05 else None
        return cls((z, y, x), facing, centre is not None, swept)


def turned(vectors: ArrayLike, angle_rad: float) -> FloatArray:
    """(z, y, x) vectors turned about the y axis, from z towards x."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return np.asarray(vectors, float) @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def centre_of_curvature(positions_mm: FloatArray) -> FloatArray | None:
    """The centre of the circle or sphere that the elements lie on, if they do."""
    middle, axes = positions_mm.mean(axis=0), _spanned_axes(positions_mm)
    if len(axes) < 2 or len(positions_mm) <= len(axes) + 1:
        return None
    local = (positions_mm - middle) @ axes.T
    squares = (local**2).sum(axis=1)
    centre = np.linalg.lstsq(2 * local, squares - squares.mean())[0]
    radii = np.linalg.norm(local - centre, axis=1)
    curved = radii.std() < ROUND * radii.mean() and radii.mean() < FLATTEST * np.ptp(local)
    return middle + centre @ axes if curved else None


def element_normals(positions_mm: FloatArray, target_mm: ArrayLike) -> FloatArray:
    """The way each element looks: to the centre of a curved array, square to a flat one, or else at the target."""
    if (centre := centre_of_curvature(positions_mm)) is not None:
        normals = centre - positions_mm
    else:
        normals, axes = np.asarray(target_mm) - positions_mm, _spanned_axes(positions_mm)
        square = normals - normals @ axes.T @ axes
        normals = square if abs(square).max() > 0.01 * abs(normals).max() else normals
    return normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-9)


def _spanned_axes(positions_mm: FloatArray) -> FloatArray:
    """In rows, the directions in which the array has an extent."""
    _, extents, axes = np.linalg.svd(positions_mm - positions_mm.mean(axis=0), full_matrices=False)
    return axes[extents > 1e-3 * extents[0]]
