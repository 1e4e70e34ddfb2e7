"""The filter that turns time series into the projections of the initial pressure, as far as noise allows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.faults import noise_density
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.responses import wave
from napari_qpai.acoustics.sound import Sound, Window
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.core.arrays import Array, FloatArray

MODEL_ERROR = 0.8  # of the signal's power; with less, the lowest frequencies take hundreds of steps to converge
WEAKEST = 1e-6  # of the response's peak, which guards the division by it
TINY = 1e-200
ROLL_OFF = 0.4  # the top share of the frequencies


@dataclass(frozen=True, eq=False)
class Whitening:
    """projections = spectrum of (trace × distance^(spreading − (dimensions − 1) / 2)) / response

    With the ramp f^(dimensions − 1), their back-projection is the inverse of the Radon transform.
    """

    acquisition: Acquisition
    field: FieldOfView
    window: Window
    speed_m_s: float
    inverse: Array
    """Of the response."""
    trust: FloatArray
    """Each frequency's weight, from 0 to 1: model error / (model error + noise), both as they show in the image."""
    noise: FloatArray
    """The recording's noise at each frequency, as power in each MHz."""

    @classmethod
    def of(cls, acquisition: Acquisition, field: FieldOfView, slowest_m_s: float, fastest_m_s: float) -> Self:
        window, speed = acquisition.window(field, slowest_m_s, fastest_m_s), (slowest_m_s + fastest_m_s) / 2
        frequencies, fading = window.frequencies_mhz, acquisition.spreading - (field.dimensions - 1) / 2
        transfer = acquisition.transfer(frequencies)
        inverse = transfer.conj() / (abs(transfer) ** 2 + (WEAKEST * abs(transfer).max()) ** 2)
        inverse /= wave(frequencies, speed, acquisition.spreading)

        traces = acquisition.typical
        signal = np.square(abs(window.spectra(traces, speed, fading)), dtype=float).mean(axis=(0, 2))
        density = noise_density(traces[:, acquisition.usable.start :], window.rate_mhz, frequencies)
        noise = density * (window.weights(window.length, speed, fading) ** 2).sum() / window.rate_mhz
        trust = _trust(signal, noise, abs(inverse) ** 2 * frequencies ** (field.dimensions - 1))
        if acquisition.response != "calibrated":
            # Tissue's projections never weaken towards low frequencies. If these do, the response has lost more.
            power = gaussian_filter1d(signal * abs(inverse) ** 2, 2) + TINY
            trust *= (power / np.maximum.accumulate((power * trust)[::-1])[::-1].clip(power)) ** 2
        trust *= abs(transfer) > WEAKEST * abs(transfer).max()
        trust *= window.roll_off(ROLL_OFF)
        return cls(acquisition, field, window, speed, inverse.astype(np.complex64), trust, density)

    @property
    def ramp(self) -> FloatArray:
        """Scaled so that a full view gives back the initial pressure."""
        dimensions, elements = self.field.dimensions, self.acquisition.elements
        speed, per_element = self.speed_m_s / 1000, elements.pitch_mm ** (dimensions - 1)
        scale = 2 * per_element / max(elements.coverage(self.field), 1) / self.window.duration_us / speed
        return scale * (self.window.frequencies_mhz / speed) ** (dimensions - 1) / self.field.pixel_measure

    def projections(self, traces: FloatArray) -> Array:
        power = self.acquisition.spreading - (self.field.dimensions - 1) / 2
        return self.window.spectra(traces, self.speed_m_s, power) * self.inverse[:, None]

    def noise_projections(self) -> Array:
        """What `projections` would make of the electronic noise alone. The same draw every time."""
        shape = (len(self.acquisition.elements), self.window.stop, 1)
        white = np.random.default_rng(0).standard_normal(shape, np.float32)
        density = np.minimum(self.noise, np.median(self.noise))  # an excess at some frequencies is clutter
        return self.projections(white) * np.sqrt(density * self.window.rate_mhz, dtype=np.float32)[:, None]

    def sound(self, speeds: Speeds, weights: FloatArray) -> Sound:
        """From initial pressure to projections, times these weights."""
        spreading = (self.field.dimensions - 1) / 2
        return Sound(self.field, self.acquisition.elements, speeds, self.window, spreading, weights)


def _trust(signal: FloatArray, noise: FloatArray, in_image: FloatArray) -> FloatArray:
    """From each frequency's recorded power, the noise's part of it, and the factor by which both reach the image.

    The electronics' noise is white. Any more at a frequency is clutter, which is weighed against that one's signal.
    """
    # A trace's drift fills only a few frequencies. SciPy 1.15's median filter corrupts memory in one dimension.
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(signal, 4, "reflect"), 9), axis=1)
    clear, white = np.maximum(usual - 2 * noise, 0), np.minimum(noise, np.median(noise))
    error = MODEL_ERROR * np.exp(np.average(np.log(signal * in_image + TINY), weights=clear / (usual + TINY) + 1e-9))
    clutter = np.maximum(noise - 2 * white, 0) + np.maximum(signal - 10 * usual, 0)
    return error / (error + white * in_image) * (usual + TINY) / (usual + 3 * clutter + TINY)
