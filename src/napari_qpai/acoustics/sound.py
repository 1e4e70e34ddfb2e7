"""From initial pressure to the spectra of the time series."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from napari_qpai.acoustics.flight import Flight
from napari_qpai.acoustics.geometry import Elements, FieldOfView
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import thread_count

OVERSAMPLING = 4  # samples in the shortest period, at which linear interpolation aliases a ninth of it
FADE_PERIODS = 2  # of the highest frequency


@dataclass(frozen=True)
class Window:
    """The stretch of a recording, and the frequencies, that an image is made from."""

    rate_mhz: float
    delay_us: float
    first: int
    stop: int
    """The recorded samples from `first` to before `stop` are used."""
    length: int
    """With the zeros after them, into which the model's late arrivals fall."""
    top_mhz: float

    @classmethod
    def covering(
        cls, arrivals_us: tuple[float, float], rate_mhz: float, delay_us: float, usable: range, top_mhz: float
    ) -> Self:
        spare_us = 2 * FADE_PERIODS / top_mhz
        early, late = ((time - delay_us) * rate_mhz for time in np.add(arrivals_us, (-spare_us, spare_us)))
        first, stop = max(math.floor(early), usable.start), min(math.ceil(late), usable.stop)
        if stop - first < 2 * spare_us * rate_mhz:
            raise QpaiError(
                "No sound from the field of view arrives during the recording. "
                "Check the detectors' positions, the sampling rate and the delay."
            )
        length = fft.next_fast_len(stop - first + math.ceil(spare_us * rate_mhz), True)
        return cls(rate_mhz, delay_us, first, stop, length, top_mhz)

    @property
    def start_us(self) -> float:
        return self.delay_us + self.first / self.rate_mhz

    @property
    def duration_us(self) -> float:
        return self.length / self.rate_mhz

    @cached_property
    def frequencies_mhz(self) -> FloatArray:
        """Above zero, which no element hears."""
        return np.arange(1, min(self.top_mhz * self.duration_us, self.length / 2)) / self.duration_us

    def roll_off(self, share: float) -> FloatArray:
        """For each frequency: 1, falling to 0 over this top share of them."""
        return np.sin(np.pi / 2 * ((1 - self.frequencies_mhz / self.top_mhz) / share).clip(0, 1)) ** 2

    def weights(self, samples: int, speed_m_s: float, power: float) -> FloatArray:
        """For this many samples of the window: distance to this power, faded to zero at either end."""
        since = np.arange(samples) * self.duration_us / samples
        margin = np.minimum(since, (self.stop - self.first) / self.rate_mhz - since) * self.top_mhz / FADE_PERIODS
        distance_mm = np.maximum(self.start_us + since, 1 / self.top_mhz) * speed_m_s / 1000
        return (np.sin(np.pi / 2 * margin.clip(0, 1)) ** 2 * distance_mm**power).astype(np.float32)[:, None]

    def spectra(self, traces: FloatArray, speed_m_s: float, power: float) -> Array:
        """The Fourier transform of (element, sample, image) traces times distance to this power."""
        weights = self.weights(self.length, speed_m_s, power)[: self.stop - self.first] / np.float32(self.rate_mhz)
        spectra = fft.rfft(traces[:, self.first : self.stop] * weights, self.length, axis=1, workers=thread_count())
        return spectra[:, 1 : 1 + len(self.frequencies_mhz)]

    def traces(self, spectra: Array) -> FloatArray:
        """The window's samples, from their spectra."""
        return fft.irfft(np.pad(spectra, ((0, 0), (1, 0), (0, 0))), self.length, axis=1) * np.float32(self.rate_mhz)


class Sound:
    """spectrum(element, f) = transfer(f) × ∫ pressure × directivity × distance^−spreading × exp(−2πi f flight time) dV

    Images are (z, y, x, image), and spectra (element, frequency, image) at the window's frequencies.
    The inner product of spectra is the real part of the complex one.
    """

    def __init__(
        self, field: FieldOfView, elements: Elements, speeds: Speeds, window: Window, spreading: float, transfer: Array
    ) -> None:
        self._samples = fft.next_fast_len(math.ceil(OVERSAMPLING * window.top_mhz * window.duration_us), True)
        rate_mhz = self._samples / window.duration_us
        self._flight = Flight(field, elements, speeds, window.start_us, rate_mhz, self._samples)
        self._weights = window.weights(self._samples, speeds.water_m_s, -spreading)
        transfer = transfer * field.pixel_measure / self._flight.blur(window.frequencies_mhz / rate_mhz)
        self._transfer = transfer.astype(np.complex64)[:, None]

    def forward(self, pressure: FloatArray) -> Array:
        spectra = fft.rfft(self._flight.forward(pressure) * self._weights, axis=1, workers=thread_count())
        return spectra[:, 1 : 1 + len(self._transfer)] * self._transfer

    def adjoint(self, spectra: Array, progress: Progress = silent) -> FloatArray:
        padded = np.zeros((len(spectra), self._samples // 2 + 1, spectra.shape[2]), np.complex64)
        np.multiply(spectra, self._transfer.conj() / 2, out=padded[:, 1 : 1 + len(self._transfer)])
        traces = fft.irfft(padded, self._samples, axis=1, norm="forward", workers=thread_count())
        traces *= self._weights
        return self._flight.adjoint(traces, progress)
