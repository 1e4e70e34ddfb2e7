"""The images that other people's software makes of a recording."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.geometry import Elements, FieldOfView
from napari_qpai.acoustics.sound import Sound, Window
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.draws import log_uniform
from napari_qpai.core.resampling import blur
from napari_qpai.devices.calibration import Response


@dataclass(frozen=True, eq=False)
class DelayAndSum:
    """Filters the traces, sums them along the times of flight at one speed, and then clips or takes the envelope."""

    sound: Sound
    window: Window
    output: str

    @classmethod
    def random(
        cls,
        field: FieldOfView,
        elements: Elements,
        rate_mhz: float,
        samples: int,
        response: Response,
        rng: np.random.Generator,
    ) -> Self:
        around, flat = elements.surround(field), np.ptp(elements.positions_mm[:, 0]) < 0.01
        shares = (0.72, 0.25, 0.03) if around else (0.17, 0.18, 0.65) if flat else (0.4, 0.4, 0.2)
        output = rng.choice(["signed", "clipped", "envelope"], p=shares)
        nearest, farthest = field.distances_mm(elements.positions_mm)
        top_mhz = 0.45 * rate_mhz if flat else rng.uniform(4, 10)
        window = Window.covering((nearest / 1.5 - 3, farthest / 1.5 + 3), rate_mhz, 0, range(samples), top_mhz)
        f = window.frequencies_mhz
        heard = responses.fitted(response)(f) * responses.wave(f, 1500, response.spreading)
        if rng.random() < (0.75 if output == "envelope" else 0.08):  # the traces as they are, or their derivative
            transfer = (1j * f) ** rng.choice([0, 0, 0, 1]) * (rng.choice([1, 1j, -1j]) if output != "envelope" else 1)
        else:  # the image's spectrum is the pressure's times f^slope: hazy below 0, and hollow above
            slope = rng.uniform(-0.6, 0.3) if rng.random() < (0.75 if around else 0.5) else rng.uniform(0.3, 1.5)
            low, high = np.searchsorted(f, (0.3, 1.5))
            own = np.log(abs(heard[high] / heard[low])) / np.log(f[high] / f[low])
            phase = np.angle(heard if rng.random() < 0.3 else heard[(low + high) // 2]) + rng.normal(0, 0.2)
            boost = (f / f[high]) ** (slope + 1 - own)  # no software raises the noise below the band without limit
            transfer = boost / np.hypot(1, boost * (f < f[high]) / log_uniform(rng, 3, 25)) * np.exp(-1j * phase)
        transfer = transfer * window.roll_off(rng.uniform(0.2, 0.7)) / (1 + (log_uniform(rng, 0.005, 0.2) / f) ** 2)
        elements = replace(elements, narrowing=rng.choice([0, rng.uniform(0, 6)]) if flat else 0)
        spreading = rng.choice([0, 0, 0, -0.5, 0.5])
        sound = Sound(field, elements, Speeds(1500), window, spreading, np.conj(transfer))
        return cls(sound, window, output)

    def images(self, traces: FloatArray) -> FloatArray:
        """From (image, element, sample) to (image, z, x)."""
        spectra = self.window.spectra(np.moveaxis(traces, 0, -1), 1500, 0)
        image = self.sound.adjoint(spectra)
        if self.output == "envelope":
            image = np.hypot(image, self.sound.adjoint(-1j * spectra))
        return np.moveaxis(image.clip(0) if self.output == "clipped" else image, -1, 0)[:, :, 0]


@dataclass(frozen=True, eq=False)
class Filtered:
    """Stands for other inversions of the whole chain: the pressure, a little blurred, hazy or hollow, and noisy."""

    transfer: FloatArray | float
    noise: float
    grain_pixels: float
    clipped: bool

    @classmethod
    def random(cls, field: FieldOfView, around: bool, noise: float, rng: np.random.Generator) -> Self:
        if rng.random() < 0.4:  # a perfect scanner
            return cls(1, noise * rng.choice([0.01, 1, 2]), 0, rng.random() < 0.2)
        kz, kx = (
            fft.fftfreq(2 * field.shape[0], field.spacing_mm[0])[:, None],
            fft.rfftfreq(2 * field.shape[2], field.spacing_mm[2]),
        )
        k = np.hypot(kz, kx) + 1e-6
        transfer = np.exp(-2 * (np.pi * k * rng.uniform(0, 0.25)) ** 2)
        transfer *= 1 + rng.uniform(-1, 1.5) / (1 + (k / log_uniform(rng, 0.015, 0.15)) ** 2)
        if not around or rng.random() < 0.2:
            transfer *= 1 - rng.uniform(0.2, 1) * abs(kx / k) ** rng.uniform(1, 6)
        return cls(transfer, noise, rng.uniform(0, 1.2), rng.random() < 0.7)

    def images(self, pressure: FloatArray, rng: np.random.Generator) -> FloatArray:
        """(image, z, x)"""
        _, nz, nx = pressure.shape
        image = fft.irfft2(fft.rfft2(pressure, (2 * nz, 2 * nx)) * np.float32(self.transfer))[:, :nz, :nx]
        noise = blur(rng.standard_normal(pressure.shape, np.float32), (self.grain_pixels,) * 2)
        image = image + self.noise * noise / noise.std()
        return image.clip(0) if self.clipped else image
