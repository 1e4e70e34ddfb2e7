"""A scan's signal with its floor removed, and noise that varies over the image."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import enlarge
from napari_qpai.core.threads import map_threads
from napari_qpai.quantification.noise import MAD_PER_SIGMA, NoiseLevel, least_noise, noise_floor
from napari_qpai.quantification.observation import Observation

BLOCK_VOXELS = 400
FAR_LAG = 3
MOST_CORRELATION = 10
SAME_NOISE = 1.15


class Cleaned(NamedTuple):
    signal: FloatArray
    """(wavelength, z, y, x), as is `std`. Zero is no absorption."""
    std: FloatArray
    noise: list[NoiseLevel]
    """The floor that was removed, and the noise in the quietest parts."""
    correlation: float
    """1 for white noise, and larger after reconstruction or smoothing."""


def clean(observation: Observation, pulse: Callable[[], None] = lambda: None) -> Cleaned:
    def one(wavelength: int) -> tuple[FloatArray, FloatArray, NoiseLevel, float]:
        image, noise = observation.signal[wavelength], observation.noise[wavelength]
        if not observation.noise_is_marked:
            finite = np.where(observation.valid, image, np.nan)
            noise = noise._replace(mean=noise_floor(finite, noise, observation.device.calibration.noise.mean))
        signal = unclipped(image, noise) - np.float32(noise.mean)
        local, quiet, correlation = _noise_in_blocks(signal, observation.valid, noise.std, pulse)
        # Unless the user marked them, the darkest voxels may owe their spread to the signal.
        if not observation.noise_is_marked and 0 < SAME_NOISE * quiet < noise.std:
            noise = noise._replace(std=max(quiet, least_noise(signal)))
        std = noise.std * np.maximum(local / max(quiet, noise.std), 1)
        return signal, enlarge(std, signal.shape), noise, correlation

    signal, std, noise, correlation = zip(*map_threads(one, range(len(observation.signal))), strict=True)
    return Cleaned(np.array(signal), np.array(std), list(noise), float(np.mean(correlation)))


def unclipped(signal: FloatArray, noise: NoiseLevel) -> FloatArray:
    """Where negative values were stored as zero, put back their mean, so that averages carry no bias."""
    if signal.min() != 0 or abs(noise.mean) > 3 * noise.std:
        return signal
    edge = noise.mean / noise.std
    below_zero = noise.mean - noise.std * math.sqrt(2 / math.pi) * math.exp(-(edge**2) / 2) / math.erfc(
        edge / math.sqrt(2)
    )
    return np.where(signal == 0, np.float32(below_zero), signal)


def _noise_in_blocks(
    signal: FloatArray, valid: BoolArray, spread: float, pulse: Callable[[], None]
) -> tuple[FloatArray, float, float]:
    """Each block's standard deviation, that of the quiet blocks, and how far neighbours share their noise."""
    near, far = (_roughness(signal, valid, lag, pulse) for lag in (1, FAR_LAG))
    if not near.any():
        return near, 0, 1
    quiet = (near > 0) & (near <= np.quantile(near[near > 0], 0.5))
    level = float(np.median(near[quiet]))
    # Structures add to both the distant differences and the `spread` of the dark voxels, so the lesser is taken.
    correlation = min(float(np.quantile(far / np.maximum(near, level), 0.25)), spread / level, MOST_CORRELATION)
    correlation = correlation if correlation > SAME_NOISE**2 else 1
    return near * correlation, level * correlation, correlation


def _roughness(signal: FloatArray, valid: BoolArray, lag: int, pulse: Callable[[], None]) -> FloatArray:
    """From the median second difference in both directions of the plane, which ignores layers and slopes."""
    side = math.ceil(BLOCK_VOXELS ** (1 / sum(n > 1 for n in signal.shape)))
    sides = [min(side, n) for n in signal.shape]
    counts = [n // side for n, side in zip(signal.shape, sides, strict=True)]
    stencil = np.zeros(2 * lag + 1)
    stencil[::lag] = np.array([1, -2, 1]) / math.sqrt(6)
    for axis in (0, 2):
        pulse()
        signal = ndimage.convolve1d(signal, stencil, axis, mode="mirror")
    whole = np.where(valid, abs(signal), 0)[tuple(slice(n * side) for n, side in zip(counts, sides, strict=True))]
    blocks = whole.reshape(np.ravel([counts, sides], "F")).transpose(0, 2, 4, 1, 3, 5).reshape(*counts, -1)
    return np.median(blocks, axis=-1) / MAD_PER_SIGMA
