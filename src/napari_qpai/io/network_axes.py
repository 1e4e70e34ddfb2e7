"""A network's coordinates in files: the world of the image's own file.

If that file has no origin or directions, x, y and z run along its columns, rows and slices, from its first voxel.
"""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.vessels.graph import Grid

FLAT = 1e-6  # directions that span less volume than this describe no space


def to_xyz(points: FloatArray, grid: Grid | None) -> FloatArray:
    """Points of a 2D image get a z only if it lies outside the world's plane z = 0."""
    if not grid:
        return points[..., ::-1]
    steps, origin = _world(grid)
    return _flip_depth(points, grid) @ steps + origin


def from_xyz(points: FloatArray, grid: Grid | None) -> FloatArray:
    if not grid:
        return points[..., ::-1]
    steps, origin = _world(grid)
    return _flip_depth((points - origin) @ np.linalg.pinv(steps), grid)


def axis_names(grid: Grid) -> str:
    return "xyz"[: len(_world(grid)[1])]


def world_scale(grid: Grid | None) -> float:
    """What takes a radius into the unit of the coordinates. It is 1 unless the file's voxel size has no unit."""
    return float(np.exp(np.log(grid.world_steps).mean())) if grid and grid.world_steps else 1


def _world(grid: Grid) -> tuple[FloatArray, FloatArray]:
    """The world's step for a unit of length along each of the grid's axes, and the first stored voxel's place."""
    placement, count = grid.placement, len(grid.shape)
    directions, origin = np.array(placement.directions, float), np.array(placement.origin_mm, float)
    if len(directions) != count or not np.linalg.det(directions @ directions.T) > FLAT**2:
        directions = np.eye(3)[:count][::-1]
    steps = directions[list(placement.order or range(count))] * np.array(grid.world_steps or [1])[:, None]
    used = 3 if steps[:, 2].any() or origin[2] else 2
    return steps[:, :used], origin[:used]


def _flip_depth(points: FloatArray, grid: Grid) -> FloatArray:
    if not grid.placement.upwards:
        return points
    return np.concatenate([(grid.shape[0] - 1) * grid.spacing[0] - points[..., :1], points[..., 1:]], axis=-1)
