"""What a wave's spreading, the elements and their electronics do to each frequency."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_qpai.acoustics.faults import noise_density
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.devices.calibration import Response

STEEPEST_TISSUE = -3.3  # −3, and some room for the fit's own error
Transfer = Callable[[FloatArray], Array]
"""From positive frequencies in MHz to complex factors."""


def wave(frequencies_mhz: FloatArray, speed_m_s: float, spreading: float) -> Array:
    """(i f / c)^a / 2c: the far field of the wave equation in 2D for a = ½, and its exact solution in 3D for a = 1."""
    speed = speed_m_s / 1000
    return (1j * frequencies_mhz / speed) ** spreading / (2 * speed)


def band_pass(band_mhz: tuple[float, float], order: int) -> Transfer:
    """Equal resonators in a row, which together fall to half their peak at the band's ends. Order 0 is flat."""
    low, high = band_mhz
    steepness = np.sqrt(4 ** (1 / max(order, 1)) - 1) / (high - low)
    return lambda frequencies: (1 + 1j * steepness * (frequencies - low * high / frequencies)) ** -order


def nominal(traces: FloatArray, rate_mhz: float, band_mhz: tuple[float, float] | None, spreading: float) -> Transfer:
    """A band-pass that is as steep below its band as (element, sample, image) traces suggest.

    Detectors of one nominal band range from flat to very steep there. Tissue has sharp edges, so the power of its
    projections falls no faster than f⁻³: this is the steepest response that is true to that.
    """
    some = traces[:: 1 + len(traces) // 64].mean(axis=2, keepdims=True, dtype=float)
    frequencies = np.fft.rfftfreq(some.shape[1], 1 / rate_mhz)[1:]
    power = np.mean(abs(np.fft.rfft(some, axis=1)[:, 1:]) ** 2, axis=(0, 2)) / some.shape[1] / rate_mhz
    noise = noise_density(some, rate_mhz, frequencies)
    loudest = frequencies[
        gaussian_filter1d(power * frequencies * (frequencies < 0.4 * rate_mhz), len(power) / 100).argmax()
    ]
    band_mhz = band_mhz or (0.65 * loudest, 1.35 * loudest)
    below = (frequencies > band_mhz[0] / 12) & (frequencies < 0.8 * band_mhz[0]) & (power > 2 * noise)
    if below.sum() < 4:
        return band_pass(band_mhz, 0)
    logs = np.log([frequencies[below], (power - noise)[below]])
    slope = np.polyfit(logs[0], logs[1], 1, w=frequencies[below] ** -0.5)[0] - 2 * spreading
    return band_pass(band_mhz, int(np.clip((slope - STEEPEST_TISSUE) // 2, 0, 2)))


def measured(impulse_response: FloatArray, rate_mhz: float) -> Transfer:
    """Scaled to a peak of 1. The zero time is in the middle."""
    count = 1 << int(4 * len(impulse_response) + 1024).bit_length()
    centred = np.roll(np.pad(impulse_response, (0, count - len(impulse_response))), -(len(impulse_response) // 2))
    known, spectrum = np.fft.rfftfreq(count, 1 / rate_mhz), np.fft.rfft(centred)
    return lambda frequencies: np.interp(frequencies, known, spectrum / abs(spectrum).max(), right=0)


def fitted(response: Response) -> Transfer:
    """Magnitude and phase are straight lines in log frequency between the table's rows."""
    logs = np.log(response.magnitude) + 1j * np.array(response.phase_rad)
    known = np.log(response.frequencies_mhz)
    return lambda f: np.exp(np.interp(np.log(f), known, logs) - 2j * np.pi * f * response.delay_us)
