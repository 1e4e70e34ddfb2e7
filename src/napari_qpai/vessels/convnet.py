"""A small residual U-Net (Ronneberger et al. 2015) in 2D or 3D, on NumPy's matrix product. Channels come last."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.threads import kernel

INPUTS, OUTPUTS = 2, 2
WIDTHS = {2: (32, 48, 64, 64), 3: (24, 32, 48)}  # channels at 1/2, 1/4, ... of the resolution
BLOCK_ROWS = 96  # neighbourhoods gathered at a time, so that they stay in the cache

Weights = dict[str, FloatArray]
"""One matrix for each layer. Its last row is the bias."""
Backward = Callable[[FloatArray, Weights], FloatArray]
"""Takes the loss's gradient at the output, adds the weights' gradients to the dict, and gives that at the input."""


def stride(ndim: int) -> int:
    """Every side of an input must be a multiple of this."""
    return 1 << len(WIDTHS[ndim])


def weight_shapes(ndim: int) -> dict[str, tuple[int, int]]:
    widths, cell, taps = WIDTHS[ndim], 2**ndim, 3**ndim
    shapes = {"stem": (INPUTS * cell * taps, widths[0]), "head": (widths[0], OUTPUTS * cell)}
    for level, width in enumerate(widths):
        shapes |= {f"{name}{level}": (width * taps, width) for name in ("before", "after", "last")}
        if level + 1 < len(widths):
            shapes[f"down{level}"] = (width * cell, widths[level + 1])
            shapes[f"up{level}"] = (widths[level + 1], width * cell)
    return {name: (rows + 1, columns) for name, (rows, columns) in shapes.items()}


def forward(weights: Weights, image: FloatArray) -> tuple[FloatArray, Backward]:
    """The output at every voxel, and the function that backpropagates through it."""
    levels = len(WIDTHS[image.ndim - 1])

    def layer(name: str, *, wide: bool) -> _Step:
        return _chain(_rectify, lambda x: _convolve(x, weights, name, wide))

    def level(index: int) -> _Step:
        steps = [_residual(layer(f"{name}{index}", wide=True)) for name in ("before", "after", "last")]
        if index + 1 < levels:
            down, up = layer(f"down{index}", wide=False), layer(f"up{index}", wide=False)
            steps.insert(1, _residual(_chain(_halve, down, level(index + 1), up, _double)))
        return _chain(*steps)

    stem = _chain(_halve, lambda x: _convolve(x, weights, "stem", True))
    return _chain(stem, level(0), layer("head", wide=False), _double)(image)


_Step = Callable[[FloatArray], tuple[FloatArray, Backward]]


def _chain(*steps: _Step) -> _Step:
    def run(x: FloatArray) -> tuple[FloatArray, Backward]:
        tape = []
        for step in steps:
            x, back = step(x)
            tape.append(back)

        def backward(gradient: FloatArray, total: Weights) -> FloatArray:
            for back in reversed(tape):
                gradient = back(gradient, total)
            return gradient

        return x, backward

    return run


def _residual(step: _Step) -> _Step:
    def run(x: FloatArray) -> tuple[FloatArray, Backward]:
        y, back = step(x)
        return x + y, lambda gradient, total: gradient + back(gradient, total)

    return run


def _rectify(x: FloatArray) -> tuple[FloatArray, Backward]:
    return np.maximum(x, 0), lambda gradient, _: gradient * (x > 0)


def _halve(x: FloatArray) -> tuple[FloatArray, Backward]:
    """Fold each cell of 2 × 2 (× 2) voxels into channels."""
    ndim, half = x.ndim - 1, [side // 2 for side in x.shape[:-1]]
    cells = x.reshape(*(n for side in half for n in (side, 2)), -1)
    folded = cells.transpose(*range(0, 2 * ndim, 2), *range(1, 2 * ndim, 2), 2 * ndim).reshape(*half, -1)
    return folded, lambda gradient, _: _double(gradient)[0]


def _double(x: FloatArray) -> tuple[FloatArray, Backward]:
    """The inverse of `_halve`."""
    ndim, half = x.ndim - 1, x.shape[:-1]
    cells = x.reshape(*half, *[2] * ndim, -1)
    order = [n for axis in range(ndim) for n in (axis, ndim + axis)]
    unfolded = cells.transpose(*order, 2 * ndim).reshape(*(2 * side for side in half), -1)
    return unfolded, lambda gradient, _: _halve(gradient)[0]


def _convolve(x: FloatArray, weights: Weights, name: str, wide: bool) -> tuple[FloatArray, Backward]:
    """A linear map of each voxel's channels or, if `wide`, of its 3 × 3 (× 3) neighbourhood's."""
    matrix, bias = weights[name][:-1], weights[name][-1]
    shape, channels = x.shape[:-1], x.shape[-1]
    source = _neighbourhoods(x) if wide else None

    def backward(gradient: FloatArray, total: Weights) -> FloatArray:
        rows = gradient.reshape(-1, len(bias))
        total[name][-1] += rows.sum(0)
        if source is None:
            total[name][:-1] += x.reshape(-1, channels).T @ rows
            return (rows @ matrix.T).reshape(x.shape)
        total[name][:-1] += _correlate(*source, rows)
        mirrored = matrix.reshape(-1, channels, len(bias))[::-1].transpose(0, 2, 1).reshape(-1, channels)
        return _multiply(*_neighbourhoods(gradient), np.ascontiguousarray(mirrored)).reshape(x.shape)

    y = x.reshape(-1, channels) @ matrix if source is None else _multiply(*source, matrix)
    y += bias
    return y.reshape(*shape, -1), backward


def _neighbourhoods(x: FloatArray) -> tuple[FloatArray, IntArray, IntArray]:
    """The array padded with zeros and flattened, where each neighbourhood starts, and where its rows start."""
    padded = np.zeros((*(side + 2 for side in x.shape[:-1]), x.shape[-1]), x.dtype)
    padded[(slice(1, -1),) * (x.ndim - 1)] = x
    corners, rows = _offsets(x.shape[:-1])
    return padded.ravel(), corners * x.shape[-1], rows * x.shape[-1]


@lru_cache(16)
def _offsets(shape: tuple[int, ...]) -> tuple[IntArray, IntArray]:
    index = np.arange(np.prod(np.add(shape, 2))).reshape(np.add(shape, 2))
    rows = [index[(*corner, 0)] for corner in product(range(3), repeat=len(shape) - 1)]
    return index[(slice(-2),) * len(shape)].ravel(), np.array(rows)


@kernel()
def _gather(flat: Array, corners: Array, rows: Array, block: Array) -> Array:
    run = block.shape[1] // len(rows)
    for i in range(len(corners)):
        for j in range(len(rows)):
            source, target = flat[corners[i] + rows[j] :], block[i, j * run :]
            for k in range(run):
                target[k] = source[k]
    return block[: len(corners)]


@kernel()
def _multiply(flat: Array, corners: Array, rows: Array, matrix: Array) -> Array:
    result = np.empty((len(corners), matrix.shape[1]), flat.dtype)
    block = np.empty((BLOCK_ROWS, len(matrix)), flat.dtype)
    for start in range(0, len(corners), BLOCK_ROWS):
        stop = start + BLOCK_ROWS
        np.dot(_gather(flat, corners[start:stop], rows, block), matrix, result[start:stop])
    return result


@kernel()
def _correlate(flat: Array, corners: Array, rows: Array, gradient: Array) -> Array:
    width = len(rows) * (len(flat) - corners[-1] - rows[-1])  # the last row of all ends the array
    result = np.zeros((width, gradient.shape[1]), flat.dtype)
    block = np.empty((4 * BLOCK_ROWS, width), flat.dtype)
    for start in range(0, len(corners), len(block)):
        stop = start + len(block)
        result += _gather(flat, corners[start:stop], rows, block).T @ gradient[start:stop]
    return result
