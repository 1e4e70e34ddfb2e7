"""Random vessel trees that fill a training image, from straight to tortuous and from sparse to crowded."""

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.tubes import Tubes

STEP = 2.0  # voxels
MAX_PIECES = 4000


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def grow_trees(
    rng: np.random.Generator, shape: tuple[int, ...], widest: float, thinnest: float, length: float
) -> tuple[Tubes, FloatArray]:
    """Trees of about that total length, and for each piece a number from 0 to 1 that its whole tree shares."""
    size, ndim = np.array(shape, float), len(shape)
    branch_every = log_uniform(rng, 35, 160) if ndim == 2 else log_uniform(rng, 16, 90)
    trees: list[FloatArray] = []
    kinds: list[float] = []
    while STEP * len(kinds) < length:
        start = size * rng.uniform(0, 1, ndim)
        heading = size * rng.uniform(0.2, 0.8, ndim) - start
        if rng.random() < 0.85:  # most trees enter through a face
            axis = rng.integers(ndim)
            start[axis] = -2 if heading[axis] > 0 else size[axis] + 1
        radius = widest if not trees or rng.random() < 0.25 else log_uniform(rng, thinnest, widest)
        bend = log_uniform(rng, 0.015, 0.16)
        if rng.random() < 0.06:  # a straight vessel along an axis, as in a phantom
            heading, bend = heading * (abs(heading) == abs(heading).max()), 0
        budget = min(int(rng.uniform(0.3, 0.7) * length / STEP) + 20, MAX_PIECES)
        tree = _grow(rng, start, heading, radius, thinnest, bend, branch_every, size, budget)
        trees.append(tree)
        kinds += [rng.random()] * len(tree)
        if ndim == 2 and rng.random() < 0.12:  # an artery beside its vein
            beside = tree[: rng.integers(20, 120)].copy()
            across = (beside[-1, 2:4] - beside[0, :2])[::-1] * (1, -1)
            drift = np.linspace(rng.uniform(2, 4.5), rng.uniform(2, 4.5), len(beside))[:, None] * (radius + 1)
            beside[:, :4] += np.tile(drift * across / (np.linalg.norm(across) + 1e-9), 2)
            beside[:, 4] = np.maximum(beside[:, 4] * rng.uniform(0.5, 1), thinnest)
            jumps = np.flatnonzero((tree[1 : len(beside), :2] != tree[: len(beside) - 1, 2:4]).any(1))
            trees.append(beside[: jumps[0] + 1] if len(jumps) else beside)
            kinds += [rng.random()] * len(trees[-1])
    pieces = np.concatenate(trees)
    return Tubes(pieces[:, :-1].reshape(-1, 2, ndim), pieces[:, -1]), np.array(kinds)


def grow_mesh(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[Tubes, FloatArray]:
    """A capillary bed: a turned and shaken lattice, with some of its links missing."""
    ndim = len(shape)
    pitch = log_uniform(rng, 10, 45) if ndim == 2 else log_uniform(rng, 7, 22)
    side = int(np.linalg.norm(shape) / pitch) + 3
    knots = np.moveaxis(np.indices((side,) * ndim, float), 0, -1) - side / 2
    knots += rng.normal(0, rng.uniform(0, 0.22), knots.shape)
    knots = pitch * knots @ np.linalg.qr(rng.normal(size=(ndim, ndim)))[0] + np.divide(shape, 2)
    rows = (np.moveaxis(knots, axis, 0) for axis in range(ndim))
    links = np.concatenate([np.stack([row[:-1], row[1:]], axis=-2).reshape(-1, 2, ndim) for row in rows])
    links = links[rng.random(len(links)) < rng.uniform(0.5, 1)]
    radius = log_uniform(rng, 0.6, pitch / 6) * rng.uniform(0.8, 1.2, len(links))
    return Tubes(links, radius), rng.uniform(0, 0.4, len(links))


@kernel()
def _grow(
    rng: np.random.Generator,
    start: Array,
    heading: Array,
    radius: float,
    thinnest: float,
    bend: float,
    branch_every: float,
    size: Array,
    budget: int,
) -> Array:
    """Rows of (start, end, radius). Radii split by Murray's law, and each vessel runs until it leaves or thins out."""
    ndim = len(size)
    pieces, count = np.empty((MAX_PIECES, 2 * ndim + 1)), 0
    tips, grown, found = np.empty((MAX_PIECES + 1, 2 * ndim + 1)), 0, 1  # rows of (point, heading, radius)
    tips[0, :ndim], tips[0, ndim:-1], tips[0, -1] = start, heading / np.linalg.norm(heading), radius
    while grown < found and count < budget:
        point, course, radius = tips[grown, :ndim].copy(), tips[grown, ndim:-1].copy(), tips[grown, -1]
        grown += 1
        heading, turn = course.copy(), np.zeros(ndim)
        for step in range(int(rng.uniform(0.15, 1.0) * size.max() * max(radius / thinnest, 1.0) / STEP) + 5):
            turn = 0.75 * turn + bend / np.sqrt(max(radius, 1.0)) * rng.standard_normal(ndim)
            heading = heading + turn + 0.08 * course
            heading /= np.linalg.norm(heading)
            if count == MAX_PIECES or (point < -6).any() or (point > size + 5).any():
                break
            pieces[count, :ndim] = point
            point = point + STEP * heading
            pieces[count, ndim:-1], pieces[count, -1] = point, radius
            count += 1
            radius = max(radius * 0.998, thinnest)
            if step > 3 and rng.random() < STEP / branch_every:
                aside = rng.standard_normal(ndim)
                aside -= (aside @ heading) * heading
                aside /= np.linalg.norm(aside)
                share, angle = rng.uniform(0.2, 0.8), rng.uniform(0.5, 1.6)
                tips[found, :ndim], tips[found, -1] = point, max(share * radius, thinnest)
                tips[found, ndim:-1] = np.cos(angle) * heading + np.sin(angle) * aside
                found += 1
                radius = max(radius * (1 - share**3) ** (1 / 3), thinnest)
                heading = heading - share**2 * aside
                course = heading / np.linalg.norm(heading)
    return pieces[:count]
