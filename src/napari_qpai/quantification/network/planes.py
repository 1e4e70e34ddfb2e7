"""A scan as the planes that the network works on, and the network's maps of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import blur, enlarge, resized_spacing, shrink
from napari_qpai.optics import spectra
from napari_qpai.optics.uniform import arriving_light
from napari_qpai.quantification.network.inputs import (
    Imaging,
    Inputs,
    empty_pixels,
    first_gain,
    network_inputs,
    without_baseline,
)
from napari_qpai.quantification.network.light import typical_light
from napari_qpai.quantification.network.noise import noise_like
from napari_qpai.quantification.network.outputs import Outputs
from napari_qpai.quantification.network.spectral_basis import SpectralBasis
from napari_qpai.quantification.observation import Observation, by_wavelength

PIXELS_MM = (0.125, 0.15)  # pixels finer than the first are merged to the second, as in training
FEWEST_PIXELS, MOST_PIXELS = 64, 512  # along the shorter and the longer side, as far as merging decides
STRIDE, MARGIN = 16, 8
LEAST_CHANGE = 1e-4
Network = Callable[..., Sequence[FloatArray]]


class Prediction(NamedTuple):
    """Of one plane. Spectra are (wavelength, z, x)."""

    absorption: FloatArray
    fluence: FloatArray
    outputs: Outputs[FloatArray]
    disagreement: FloatArray
    so2_disagreement: FloatArray
    """Between the plane and its mirror image: in log absorption, and in the blood's oxy share."""


class Planes:
    """With square pixels, and cut down to the tissue. Images are (wavelength, z, y, x), over the stated gains."""

    def __init__(self, observation: Observation, tissue: BoolArray, network: Network) -> None:
        self._network, device = network, observation.device
        size_mm = np.multiply(observation.shape, observation.spacing_mm)[::2]
        pixel_mm = float(np.sqrt(np.prod(observation.spacing_mm[::2])))
        if pixel_mm < PIXELS_MM[0]:
            pixel_mm = max(pixel_mm, min(PIXELS_MM[1], size_mm.min() / FEWEST_PIXELS))
        self.pixel_mm = max(pixel_mm, size_mm.max() / MOST_PIXELS)
        nz, nx = np.maximum(np.rint(size_mm / self.pixel_mm), 2).astype(int).tolist()
        self.shape = (nz, observation.shape[1], nx)
        filled = shrink(tissue, self.shape)
        self.tissue, self.in_bath = filled >= min(0.5, filled.max()), device.tissue.coupling == "bath"
        self._wavelengths_nm = spectra.nearest_tabulated(observation.wavelengths_nm, len(observation.signal))
        arriving = arriving_light(device, observation.shape, observation.spacing_mm, self._wavelengths_nm)
        self.signal = shrink(observation.signal, self.shape) / by_wavelength(observation.gains * arriving)
        light = typical_light(
            device, self.tissue, resized_spacing(observation.spacing_mm, observation.shape, self.shape)
        )
        self._light = enlarge(light, (light.shape[1], self.shape[1], light.shape[3]))
        self.slices = np.flatnonzero(self.tissue.any(axis=(0, 2))).tolist()

    def basis(self, wavelengths: list[int]) -> SpectralBasis:
        return SpectralBasis([self._wavelengths_nm[n] for n in wavelengths])

    def first_gain(self, y: int, wavelengths: list[int]) -> float:
        return first_gain(*self._plane(y, wavelengths), self.pixel_mm)

    def predict(self, y: int, wavelengths: list[int], gains: FloatArray, imaging: Imaging) -> Prediction:
        """Of wavelengths that share a `SpectralBasis`. `gains` divide the signal further."""
        basis, (window, light, inputs) = self.basis(wavelengths), self._inputs(y, wavelengths, gains, imaging)
        plain, mirrored = (
            self._run(inputs.channels, inputs.features)[0],
            self._run(inputs.channels[..., ::-1], inputs.features)[0][..., ::-1],
        )
        found, change = Outputs(*(plain + mirrored) / 2), Outputs(*plain - mirrored)
        # The network gives pixels four at a time, which would show as a pattern among equally confident ones.
        smooth = {name: blur(getattr(found, name), (0.8, 0.8)) for name in ("error", "so2_error", "noise_error")}
        spectrum = basis.images(np.array([np.ones_like(found.share), found.share, found.slope]))
        colour = np.tensordot(basis.contrast, found.fluence_share, 0)
        images = (
            np.exp(found.log_absorption.clip(-12, 12)) * np.maximum(spectrum + inputs.rest.clip(-0.5, 0.5), 0.05),
            np.exp((light[0] + found.log_fluence + colour).clip(-30, 30)),
            found._replace(**smooth),
            blur(np.abs([change.log_absorption, change.blood_share]), (1.5, 1.5)),
        )
        around = [
            (0, 0),
            *((part.start, max(n - part.stop, 0)) for part, n in zip(window, self.shape[::2], strict=True)),
        ]
        absorption, fluence, outputs, disagreement = (np.pad(each, around, "edge") for each in images)
        return Prediction(absorption, fluence, Outputs(*outputs), *disagreement)

    def log_gain(self, y: int, wavelengths: list[int], gains: FloatArray) -> float:
        """Of the gain that the plane's looks suggest, over rough `gains`."""
        inputs = self._inputs(y, wavelengths, gains, Imaging(self.pixel_mm, self.in_bath, gain_known=False))[2]
        return self._run(inputs.channels, inputs.features)[1]

    def noise_excess(self, y: int, wavelengths: list[int], gains: FloatArray, imaging: Imaging) -> float:
        """The log of what added noise does to the plane's structures, over what the network says that noise does."""
        inputs = [self._inputs(y, wavelengths, gains, imaging, noisier)[2] for noisier in (False, True)]
        plain, noisy = (Outputs(*self._run(each.channels, each.features)[0]) for each in inputs)
        tissue = inputs[0].channels[0] > 0
        chosen = tissue & (plain.structure >= min(0, np.quantile(plain.structure[tissue], 0.99)))
        change = abs(noisy.log_absorption - plain.log_absorption) + LEAST_CHANGE
        return float(np.median((np.log(change) - plain.noise_error)[chosen]))

    def _run(self, channels: FloatArray, features: FloatArray) -> tuple[FloatArray, float]:
        _, nz, nx = channels.shape
        padded = np.pad(channels, ((0, 0), (0, -nz % STRIDE), (0, -nx % STRIDE)))
        values, log_gain = self._network(channels=padded[None], features=features[None])
        return np.moveaxis(values[0, :nz, :nx], -1, 0), log_gain.item()

    def _inputs(
        self, y: int, wavelengths: list[int], gains: FloatArray, imaging: Imaging, noisier: bool = False
    ) -> tuple[tuple[slice, slice], FloatArray, Inputs]:
        """Within a window around the tissue, with the light in it."""
        signal, tissue, light = self._plane(y, wavelengths)
        if noisier:
            signal = signal + noise_like(signal, empty_pixels(tissue, light, self.in_bath))
        rows, columns = (slice(max(s.start - MARGIN, 0), s.stop + MARGIN) for s in ndimage.find_objects(tissue * 1)[0])
        signal, light = (
            signal[:, rows, columns] / gains.astype(np.float32)[wavelengths, None, None],
            light[:, rows, columns],
        )
        inputs = network_inputs(signal, tissue[rows, columns], light, self.basis(wavelengths), imaging, rows.start)
        return (rows, columns), light, inputs

    def _plane(self, y: int, wavelengths: list[int]) -> tuple[FloatArray, BoolArray, FloatArray]:
        tissue = self.tissue[:, y]
        light = enlarge(self._light[:, :, y], tissue.shape)
        return without_baseline(self.signal[wavelengths, :, y], tissue, light, self.in_bath), tissue, light
