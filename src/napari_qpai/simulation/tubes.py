"""Curved, branching tubes."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.threads import kernel

STEP_MM = 0.75
MOST_STEPS = 200
BRANCH_EVERY_MM = 25
THINNEST_PARENT_MM = 0.45


def grow_vessel(
    rng: np.random.Generator,
    start_mm: FloatArray,
    heading: FloatArray,
    radius_mm: float,
    box_mm: FloatArray,
    branching: bool,
) -> list[FloatArray]:
    """A vessel through `start_mm` that runs both ways until it leaves the box: rows of (z, y, x, radius)."""
    bendiness = rng.uniform(0.005, 0.09) / math.sqrt(max(radius_mm, 1))
    return [
        path
        for sign in (1, -1)
        for path in _grow(rng, start_mm, sign * heading, radius_mm, box_mm, bendiness, 2 * branching)
    ]


def _grow(
    rng: np.random.Generator,
    point: FloatArray,
    course: FloatArray,
    radius: float,
    box_mm: FloatArray,
    bendiness: float,
    generations: int,
) -> Iterator[FloatArray]:
    heading = course = course / np.linalg.norm(course)
    turning = rng.normal(0, bendiness, 3)
    taper = rng.uniform(0.99, 1) if generations else 1
    path = [(*point, radius)]
    while len(path) < MOST_STEPS and (point > -radius).all() and (point < box_mm + radius).all():
        turning = 0.92 * turning + rng.normal(0, 0.4 * bendiness, 3)
        heading = heading + STEP_MM * (turning * (0.5, 1, 1) + 0.05 * (course - heading))
        heading /= np.linalg.norm(heading)
        point, radius = point + STEP_MM * heading, radius * taper
        path.append((*point, radius))
        if generations and radius > THINNEST_PARENT_MM and rng.random() < STEP_MM / BRANCH_EVERY_MM:
            aside = np.cross(heading, rng.normal(size=3) * (1, 0.3, 0.3))
            fork = heading + rng.uniform(0.5, 1.4) * aside / np.linalg.norm(aside)
            yield from _grow(rng, point, fork, radius * rng.uniform(0.45, 0.85), box_mm, bendiness, generations - 1)
            radius *= 0.9
    yield np.array(path)


def fill_share(paths: Sequence[FloatArray], shape: Sequence[int], spacing_mm: Sequence[float]) -> FloatArray:
    """About how much of each voxel the tubes fill: more than a half where its centre is inside."""
    share = np.zeros(shape, np.float32)
    for path in paths:
        _paint(share, path, np.array(spacing_mm, float))
    return share


@kernel()
def _paint(share: FloatArray, path: FloatArray, spacing: FloatArray) -> None:
    edge = spacing.min()
    first, last = np.empty(3, np.int64), np.empty(3, np.int64)
    for n in range(len(path) - 1):
        a, b = path[n], path[n + 1]
        reach = max(a[3], b[3]) + edge
        for k in range(3):
            first[k] = max(int((min(a[k], b[k]) - reach) / spacing[k]), 0)
            last[k] = min(int((max(a[k], b[k]) + reach) / spacing[k]) + 1, share.shape[k])
        dz, dy, dx = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        for i in range(first[0], last[0]):
            for j in range(first[1], last[1]):
                for k in range(first[2], last[2]):
                    z, y, x = (
                        (i + 0.5) * spacing[0] - a[0],
                        (j + 0.5) * spacing[1] - a[1],
                        (k + 0.5) * spacing[2] - a[2],
                    )
                    t = min(max((z * dz + y * dy + x * dx) / (dz * dz + dy * dy + dx * dx + 1e-12), 0), 1)
                    gap = math.sqrt((z - t * dz) ** 2 + (y - t * dy) ** 2 + (x - t * dx) ** 2)
                    depth = a[3] + t * (b[3] - a[3]) - gap
                    share[i, j, k] = max(share[i, j, k], min(0.5 + depth / edge, 1))
