"""Delay and sum, and its transpose, for several images at once.

The image is cut into square tiles. For a tile and a block of detectors, one loop finds each pair's sample and
weights, and another moves the values of all the images, which lie side by side in vector lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from napari_qpai.acoustics.vectors import add_scaled, load, store
from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import kernel

f32, i32 = np.float32, np.int32
TILE = 16
PIXELS = TILE * TILE
BLOCK = 8  # detectors whose samples, near one tile, stay in the first-level cache
# The pairs of one detector and one tile lie in one flat array with constant offsets, so that LLVM can see that nothing
# overlaps. The extra in its stride spreads the detectors over the cache.
INDEX, EARLY, LATE = range(0, 3 * PIXELS, PIXELS)
STRIDE = 3 * PIXELS + 16
DOWN, ACROSS = (np.indices((TILE, TILE), f32) / TILE).reshape(2, PIXELS)
ZERO, ONE = f32(0), f32(1)


class Rays(NamedTuple):
    """The way from every pixel to every detector. Lengths are in samples, and count from the first pixel."""

    elements: Array
    """(detector, 7): position, normal and weight. There is a whole number of blocks."""
    pixel: Array
    lags: Array
    """(y, z, x, detector): what is added to the distance, at the corners of the tiles. Any axis may have length 1."""
    narrowing: Any
    """An element's sensitivity at an angle to its normal is cos / (1 + narrowing × sin²)."""
    samples: int


@kernel(fastmath=True)
def _locate(rays: Rays, detector: int, y: int, row: int, column: int, images: int, pairs: Array) -> None:
    """For each pixel of a tile: the earlier sample's index, as a float's bits, and its weight and the next one's."""
    lags, element = rays.lags, rays.elements
    plane, at = min(y, len(lags) - 1), min(detector, lags.shape[3] - 1)
    upper, lower = min(row, lags.shape[1] - 1), min(row + 1, lags.shape[1] - 1)
    left, right = min(column, lags.shape[2] - 1), min(column + 1, lags.shape[2] - 1)
    lag = lags[plane, upper, left, at]
    down, across = lags[plane, lower, left, at] - lag, lags[plane, upper, right, at] - lag
    twist = lags[plane, lower, right, at] - lag - down - across
    tall, wide = f32(TILE) * rays.pixel[0], f32(TILE) * rays.pixel[2]
    z0, x0 = f32(row) * tall - element[detector, 0], f32(column) * wide - element[detector, 2]
    dy, weight = f32(y) * rays.pixel[1] - element[detector, 1], element[detector, 6]
    nz, ny, nx = element[detector, 3], element[detector, 4], element[detector, 5]
    narrowing, last, start = rays.narrowing, f32(rays.samples - 2), i32(detector * rays.samples * images)
    for p in range(PIXELS):
        dz, dx = z0 + DOWN[p] * tall, x0 + ACROSS[p] * wide
        square = dz * dz + dy * dy + dx * dx + f32(1e-3)
        inverse = ONE / np.sqrt(square)
        cosine = max((dz * nz + dy * ny + dx * nx) * inverse, ZERO)
        size = weight * cosine / (ONE + narrowing - narrowing * cosine * cosine)
        time = min(max(square * inverse + lag + DOWN[p] * down + ACROSS[p] * (across + DOWN[p] * twist), ZERO), last)
        sample = i32(time)
        late = size * (time - f32(sample))
        pairs[INDEX + p] = i32(start + i32(sample * i32(images))).view(np.float32)
        pairs[EARLY + p], pairs[LATE + p] = size - late, late


@kernel(fastmath=True)
def gather(rays: Rays, traces: Array, tiles: Array, y: int, row: int, lanes: Any) -> None:
    """Add the (detector, sample, image) traces to one row of the (y, row, column, pixel, image) tiles."""
    images, flat = traces.shape[2], traces.reshape(-1)
    pairs = np.empty((BLOCK, STRIDE), f32)
    numbers, index = pairs.reshape(-1), pairs.reshape(-1).view(np.uint32)
    for first in range(0, len(rays.elements), BLOCK):
        for column in range(tiles.shape[2]):
            for d in range(BLOCK):
                _locate(rays, first + d, y, row, column, images, pairs[d])
            tile = tiles[y, row, column].reshape(-1)
            for lane in range(0, images, len(lanes)):
                early, late = flat[lane:], flat[lane + images :]
                for p in range(PIXELS):
                    total = load(tile, p * images + lane, lanes)
                    for d in range(BLOCK):
                        pair = d * STRIDE + p
                        at = index[INDEX + pair]
                        total = add_scaled(total, numbers[EARLY + pair], load(early, at, lanes))
                        total = add_scaled(total, numbers[LATE + pair], load(late, at, lanes))
                    store(tile, p * images + lane, total)


@kernel(fastmath=True)
def scatter(rays: Rays, tiles: Array, traces: Array, first: int, lanes: Any) -> None:
    """Add the tiles to the traces of one block of detectors."""
    images, flat = traces.shape[2], traces.reshape(-1)
    pairs = np.empty((BLOCK, STRIDE), f32)
    numbers, index = pairs.reshape(-1), pairs.reshape(-1).view(np.uint32)
    for y, row, column in np.ndindex(tiles.shape[:3]):
        for d in range(BLOCK):
            _locate(rays, first + d, y, row, column, images, pairs[d])
        tile = tiles[y, row, column].reshape(-1)
        for lane in range(0, images, len(lanes)):
            early, late = flat[lane:], flat[lane + images :]
            for p in range(PIXELS):
                value = load(tile, p * images + lane, lanes)
                for d in range(BLOCK):
                    pair = d * STRIDE + p
                    at, sooner, later = index[INDEX + pair], numbers[EARLY + pair], numbers[LATE + pair]
                    store(early, at, add_scaled(load(early, at, lanes), sooner, value))
                    store(late, at, add_scaled(load(late, at, lanes), later, value))
