"""Solves −∇·D∇φ + μa φ = q on a tensor grid, with D = 1 / (3 (a μa + μs′)) and φ = 2 J·n on the surface.

Conjugate gradients, preconditioned by the exact solution for uniform tissue, which separates by axis.
"""

from collections.abc import Callable, Sequence

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.threads import kernel

MOST_ITERATIONS = 500
ABSORPTION_SHARE = 0.85  # a in D, at which the fluence within vessels best follows Monte Carlo


def solve(
    widths: Sequence[FloatArray],
    absorption: FloatArray,
    reduced: FloatArray,
    facing: FloatArray,
    source: FloatArray,
    guess: FloatArray,
    tolerance: float,
) -> FloatArray:
    """Cells with no scattering lie outside. `facing` scales the leak into them, by axis."""
    tissue = reduced > 0
    typical = [float(np.median(per_mm[tissue][::11])) for per_mm in (absorption, reduced)]
    dz, dy, dx = widths
    links, diagonal = _assemble(dz, dy, dx, absorption, (reduced + ABSORPTION_SHARE * absorption) * tissue, facing)
    uniform_inverse = _uniform_inverse(widths, *typical)
    solution, direction, product = guess.copy(), np.zeros_like(guess), np.empty_like(guess)
    _apply(links, diagonal, solution, product)
    residual = source - product
    inside = (residual * tissue).astype(np.float32)
    goal, error, previous = tolerance**2 * _dot(source, source), _dot(residual, residual), np.inf
    for _ in range(MOST_ITERATIONS):
        if error <= goal:
            break
        corrected = uniform_inverse(inside)
        current = _dot(inside, corrected)
        _turn(direction.ravel(), corrected.ravel(), tissue.ravel(), current / previous)
        _apply(links, diagonal, direction, product)
        step, previous = current / _dot(direction, product), current
        error = _advance(
            solution.ravel(), residual.ravel(), inside.ravel(), direction.ravel(), product.ravel(), tissue.ravel(), step
        )
    return solution


def _uniform_inverse(widths: Sequence[FloatArray], absorption: float, reduced: float) -> Callable[[Array], Array]:
    diffusivity = 1 / (3 * (absorption + reduced))
    rates, modes = [], []
    for width in widths:
        resistance = np.convolve(width / (2 * diffusivity), (1, 1))
        resistance[[0, -1]] += 2
        link = 1 / resistance
        stiffness = np.diag(link[:-1] + link[1:]) - np.diag(link[1:-1], 1) - np.diag(link[1:-1], -1)
        root = width**-0.5
        values, vectors = np.linalg.eigh(stiffness * np.outer(root, root))
        rates.append(values)
        modes.append((vectors * root[:, None]).astype(np.float32))
    gains = np.asarray(1 / sum(np.ix_(*rates), absorption), np.float32)
    mz, my, mx = modes
    iz, iy, ix = (np.ascontiguousarray(mode.T) for mode in modes)

    def transform(array: Array, z: Array, y: Array, x: Array) -> Array:
        array = y @ (z @ array.reshape(len(z), -1)).reshape(array.shape)
        return (array.reshape(-1, len(x)) @ x).reshape(array.shape)

    return lambda b: transform(gains * transform(b, iz, iy, mx), mz, my, ix)


@kernel(fastmath=True)
def _assemble(
    dz: Array, dy: Array, dx: Array, absorption: Array, transport: Array, facing: Array
) -> tuple[Array, Array]:
    """Each cell's conductance to the next along each axis, and the matrix's diagonal."""
    nz, ny, nx = absorption.shape
    links, diagonal = np.zeros((3, nz, ny, nx), np.float32), np.ones((nz, ny, nx))
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if transport[z, y, x] == 0:
                    continue
                volume = dz[z] * dy[y] * dx[x]
                total = absorption[z, y, x] * volume
                for axis in range(3):
                    width = (dz[z], dy[y], dx[x])[axis]
                    own = 1.5 * width * transport[z, y, x]
                    for side in (-1, 1):
                        a, b, c = z + side * (axis == 0), y + side * (axis == 1), x + side * (axis == 2)
                        if not (0 <= a < nz and 0 <= b < ny and 0 <= c < nx):
                            total += volume / width / (own + 2)
                        elif transport[a, b, c] == 0:
                            total += volume / width / (own + 2 / facing[axis, z, y, x])
                        else:
                            other = 1.5 * (dz[a], dy[b], dx[c])[axis] * transport[a, b, c]
                            link = np.float32(volume / width / (own + other))
                            total += link
                            if side == 1:
                                links[axis, z, y, x] = link
                diagonal[z, y, x] = total
    return links, diagonal


@kernel(fastmath=True)
def _apply(links: Array, diagonal: Array, values: Array, out: Array) -> None:
    _, ny, nx = values.shape
    v, result, own = values.ravel(), out.ravel(), diagonal.ravel()
    for i in range(len(v)):
        result[i] = own[i] * v[i]
    for axis, stride in enumerate((ny * nx, nx, 1)):
        link, ahead, beyond = links[axis].ravel(), v[stride:], result[stride:]
        for i in range(len(ahead)):
            result[i] -= link[i] * ahead[i]
        for i in range(len(ahead)):
            beyond[i] -= link[i] * v[i]


@kernel(fastmath=True)
def _dot(a: Array, b: Array) -> float:
    a, b, total = a.ravel(), b.ravel(), 0.0
    for i in range(len(a)):
        total += np.float64(a[i]) * b[i]
    return total


@kernel(fastmath=True)
def _turn(direction: Array, corrected: Array, tissue: Array, momentum: float) -> None:
    for i in range(len(direction)):
        direction[i] = corrected[i] * tissue[i] + momentum * direction[i]


@kernel(fastmath=True)
def _advance(
    solution: Array, residual: Array, inside: Array, direction: Array, product: Array, tissue: Array, step: float
) -> float:
    error = 0.0
    for i in range(len(solution)):
        solution[i] += step * direction[i]
        residual[i] -= step * product[i]
        inside[i] = residual[i] * tissue[i]
        error += residual[i] ** 2
    return error
