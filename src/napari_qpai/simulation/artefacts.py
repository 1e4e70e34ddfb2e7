"""What scanners' software and users do to a scan, for learning and testing how the methods bear it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.resampling import enlarge, shrink
from napari_qpai.core.volume import Volume

Alteration = Callable[[FloatArray, float, np.random.Generator], FloatArray]
"""From a signal as (wavelength, z, y, x) and its voxels' depth in mm, to one that has lost something."""


def smoothed(signal: FloatArray, depth_mm: float, rng: np.random.Generator) -> FloatArray:
    sigma = rng.uniform(0.4, 1.8)
    return ndimage.gaussian_filter(signal, (0, sigma, sigma * (rng.random() < 0.8), sigma))


def median_filtered(signal: FloatArray, depth_mm: float, rng: np.random.Generator) -> FloatArray:
    size = rng.choice([3, 3, 5])
    return ndimage.median_filter(signal, (1, size, 3 if signal.shape[2] > 2 and rng.random() < 0.8 else 1, size))


def resampled(signal: FloatArray, depth_mm: float, rng: np.random.Generator) -> FloatArray:
    """Interpolated from a coarser grid."""
    coarse = np.ceil(np.divide(signal.shape[1:], rng.uniform(1.1, 2.5))).astype(int)
    return enlarge(shrink(signal, coarse.tolist()), signal.shape[1:])


def cropped(signal: FloatArray, depth_mm: float, rng: np.random.Generator) -> FloatArray:
    """Without its top rows."""
    return signal[:, min(int(rng.uniform(0, 2) / depth_mm) + 1, signal.shape[1] // 4) :]


def time_gained(signal: FloatArray, depth_mm: float, rng: np.random.Generator) -> FloatArray:
    decibels = rng.uniform(0.05, 0.7) * depth_mm * np.arange(signal.shape[1], dtype=np.float32)
    return signal * 10 ** (np.minimum(decibels, 60)[:, None, None] / 20)


def rescaled(signal: FloatArray, depth_mm: float, rng: np.random.Generator) -> FloatArray:
    """So that the stated gain is wrong."""
    return signal * rng.uniform(1.4, 4) ** int(rng.choice([-1, 1]))


def reordered(signal: FloatArray, depth_mm: float, rng: np.random.Generator) -> FloatArray:
    """With its wavelengths in another order."""
    order = rng.permutation(len(signal))
    return signal[order[::-1] if (np.diff(order) > 0).all() else order]


ALTERATIONS: tuple[Alteration, ...] = (smoothed, median_filtered, resampled, cropped, time_gained, rescaled, reordered)


def as_linear_array(scan: Volume, half_angle_rad: float = 0.7, centre_per_mm: float = 0.5) -> Volume:
    """Keep the waves that travel up within an angle, in a band of spatial frequencies as wide as its centre."""
    spacing_mm, axes = scan.known_spacing_mm(), (-len(scan.spatial_axes), -1)
    kz = np.fft.fftfreq(scan.spatial_shape[0], spacing_mm[0]).reshape(-1, *[1] * (len(spacing_mm) - 1))
    kx = np.fft.fftfreq(scan.spatial_shape[-1], spacing_mm[-1])
    band = np.exp(-4 * np.log(2) * (np.hypot(kz, kx) / centre_per_mm - 1) ** 2)
    seen = abs(kx) <= abs(kz) * np.tan(half_angle_rad)
    return replace(
        scan, data=np.fft.ifft2(np.fft.fft2(scan.data, axes=axes) * band * seen, axes=axes).real.astype(np.float32)
    )
