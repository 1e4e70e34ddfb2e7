"""Fresh noise that is like a plane's own, for finding what noise does to its estimate."""

import numpy as np
from scipy import fft, ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import blur

LEAST_EMPTY = 0.02  # of the pixels
HAZE_PIXELS = 8


def noise_like(signal: FloatArray, empty: BoolArray) -> FloatArray:
    """(wavelength, z, x), with the spatial spectrum of the `empty` pixels, or of the finest detail if they are few."""
    haze_pixels, empty = (HAZE_PIXELS, empty) if empty.mean() > LEAST_EMPTY else (1, np.ones_like(empty))
    inner = ndimage.binary_erosion(empty, iterations=2, border_value=1)
    empty, widths = inner if inner.any() else empty, (haze_pixels,) * 2
    detail = signal - blur(signal * empty, widths) / (blur(empty, widths) + 1e-6)
    # Streaks have the spectra of a few absorbers. The weakest mix of wavelengths is noise alone.
    values = detail[:, empty].astype(float)
    sample = np.tensordot(np.linalg.eigh(values @ values.T)[1][:, 0], detail, 1)
    amplitude = abs(fft.rfft2(sample * empty)) / np.sqrt(empty.sum())
    white = np.random.default_rng(0).standard_normal(signal.shape)
    return fft.irfft2(fft.rfft2(white) * amplitude, empty.shape).astype(np.float32)
