"""An image as a sum of octave bands, each the difference of two Gaussian blurs."""

import numpy as np
from scipy import fft

from napari_qpai.core.arrays import FloatArray

BLURS_MM = np.array([0, 0.15, 0.3, 0.6, 1.2, 2.4, 4.8])


def band_filters(shape: tuple[int, ...], spacing_mm: tuple[float, ...]) -> FloatArray:
    """(band, z, x) weights for `filtered`, finest first. What is coarser than the last band is left out."""
    kz, kx = (np.pi * np.arange(n) / (n * size) for n, size in zip(shape, spacing_mm, strict=True))
    along_z, along_x = (np.exp(-(np.outer(BLURS_MM, k) ** 2) / 2, dtype=np.float32) for k in (kz, kx))
    return -np.diff(along_z[:, :, None] * along_x[:, None], axis=0)


def filtered(planes: FloatArray, weights: FloatArray) -> FloatArray:
    """Multiply the cosine transform of the last two axes, so that the image's edges act as mirrors."""
    return fft.idctn(fft.dctn(planes, axes=(-2, -1)) * weights, axes=(-2, -1))
