"""A network's coordinates in files: x, y and z along the columns, rows and slices of the image's own file."""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.vessels.graph import Grid


def to_xyz(points: FloatArray, grid: Grid | None) -> FloatArray:
    order = grid.placement.order if grid else ()
    return _flip_depth(points, grid)[..., np.argsort(order or range(points.shape[-1]))[::-1]]


def from_xyz(points: FloatArray, grid: Grid | None) -> FloatArray:
    order = grid.placement.order if grid else ()
    return _flip_depth(points[..., ::-1][..., list(order or range(points.shape[-1]))], grid)


def _flip_depth(points: FloatArray, grid: Grid | None) -> FloatArray:
    if not grid or not grid.placement.upwards:
        return points
    return np.concatenate([(grid.shape[0] - 1) * grid.spacing[0] - points[..., :1], points[..., 1:]], axis=-1)
