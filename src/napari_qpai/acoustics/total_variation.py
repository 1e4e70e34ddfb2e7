"""The nearest non-negative image of less total variation, with edges shared among the wavelengths."""

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import kernel

f32 = np.float32


@kernel(fastmath=True)
def denoise(images: Array, weights: Array, dual: Array, rounds: int) -> Array:
    """Steps towards argmin ½‖x − images‖² + Σ weight × |∇x| over x ≥ 0 (Beck and Teboulle 2009).

    Images are (wavelength, z, y, x). `dual` is (axis, wavelength, z + 1, y + 1, x + 1), with zeros first on each
    spatial axis. It is updated, so that the next call goes on from here.
    """
    count, nz, ny, nx = images.shape
    step = f32(1 / (8 if ny == 1 else 12))
    found, scale = np.empty_like(images), np.empty(nx, f32)
    for done in range(rounds + 1):
        for w, z, y in np.ndindex(count, nz, ny):
            row, given = found[w, z, y], images[w, z, y]
            down, up = dual[0, w, z + 1, y + 1, 1:], dual[0, w, z, y + 1, 1:]
            front, back = dual[1, w, z + 1, y + 1, 1:], dual[1, w, z + 1, y, 1:]
            right, left = dual[2, w, z + 1, y + 1, 1:], dual[2, w, z + 1, y + 1]
            for x in range(nx):
                row[x] = max(given[x] + down[x] - up[x] + front[x] - back[x] + right[x] - left[x], f32(0))
        if done == rounds:
            break
        for z, y in np.ndindex(nz, ny):
            scale[:] = 1e-30
            for w in range(count):
                row = found[w, z, y]
                for axis, after in enumerate(
                    (found[w, min(z + 1, nz - 1), y], found[w, z, min(y + 1, ny - 1)], row[1:])
                ):
                    flux = dual[axis, w, z + 1, y + 1, 1:]
                    for x in range(len(after)):
                        flux[x] += step * (after[x] - row[x])
                        scale[x] += flux[x] * flux[x]
            limit = weights[z, y]
            for x in range(nx):
                scale[x] = min(limit[x] / np.sqrt(scale[x]), f32(1))
            for axis, w in np.ndindex(3, count):
                flux = dual[axis, w, z + 1, y + 1, 1:]
                for x in range(nx):
                    flux[x] *= scale[x]
    return found
