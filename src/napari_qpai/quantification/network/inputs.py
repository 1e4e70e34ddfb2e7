"""What the network sees of one imaging plane. Training and estimation both come through here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.bands import band_filters, filtered
from napari_qpai.core.resampling import blur
from napari_qpai.devices.calibration import Distortion
from napari_qpai.quantification.network import spectral_basis
from napari_qpai.quantification.network.noise import LEAST_EMPTY
from napari_qpai.quantification.network.spectral_basis import SpectralBasis

CHANNELS = (
    *("tissue", "apparent", "apparent_unequalised", "apparent_linear", "signal_to_noise", "texture"),
    *("share_near", "share_wide", "slope", "misfit", "fluence", "shading", "depth", "height"),
)
FEATURES = (
    *spectral_basis.FEATURES,
    *("pixel", "noise", "in_bath", "gain_known", "model_based", "calibrated", "equalised"),
    *(f"{name}_{band}" for name in ("contrast", "correlation") for band in range(6)),
)
KNEES_PER_CM = (0.04, 0.2)  # from which apparent absorption is compressed: about a shaded background's, and a lit one's
DARK = 0.03  # of the brightest fluence
TYPICAL_PER_CM, BRIGHT = 1.0, 0.95  # an unknown gain starts as what gives this quantile of the tissue this absorption
COHERENT = (0.5, 0.7)  # over these correlations with the pressure, an image becomes linear enough to equalise
MOST_BOOST = 5
OFFSET_SHARE = 0.9  # of the local mean that a regression leaves out: the rest serves where the image is flat


@dataclass(frozen=True)
class Imaging:
    """What is known of how the images were made."""

    pixel_mm: float
    in_bath: bool
    gain_known: bool
    model_based: bool = False
    """By `reconstruct`, with a calibrated response."""
    distortion: Distortion | None = None

    def uncalibrated(self, gain_known: bool = True) -> "Imaging":
        return Imaging(self.pixel_mm, self.in_bath, gain_known)

    @property
    def linearity(self) -> float:
        return float(np.interp(np.mean(self.distortion.correlation[1:3]), COHERENT, (0, 1))) if self.distortion else 0


class Inputs(NamedTuple):
    channels: FloatArray
    """(channel, z, x)"""
    features: FloatArray
    rest: FloatArray
    """(wavelength, z, x): the part of the local spectrum that the basis leaves out, over its mean."""


def empty_pixels(tissue: BoolArray, light: FloatArray, in_bath: bool) -> BoolArray:
    """The water in a bath, and else the dark."""
    return ~tissue if in_bath else light[0] < light[0].max() + np.log(DARK)


def without_baseline(signal: FloatArray, tissue: BoolArray, light: FloatArray, in_bath: bool) -> FloatArray:
    """Of (wavelength, z, x). The baseline is the median of the empty pixels."""
    empty = empty_pixels(tissue, light, in_bath)
    return signal - np.median(signal[:, empty], axis=1)[:, None, None] if empty.mean() > LEAST_EMPTY else signal


def first_gain(signal: FloatArray, tissue: BoolArray, light: FloatArray, pixel_mm: float) -> float:
    """A rough gain for a (wavelength, z, x) image without its baseline. The network corrects it."""
    fluence = np.exp(light[0])
    apparent = blur(abs(signal.mean(axis=0)), (0.4 / pixel_mm,) * 2) / (fluence + 3 * DARK * fluence.max())
    return max(float(np.quantile(apparent[tissue], BRIGHT)), 1e-3 * float(apparent.max()), 1e-30) / TYPICAL_PER_CM


def network_inputs(
    signal: FloatArray, tissue: BoolArray, light: FloatArray, basis: SpectralBasis, imaging: Imaging, first_row: int
) -> Inputs:
    """`signal` is (wavelength, z, x), without its baseline and over its gain. `light` is on its pixels.

    They may be a part of the image, which starts at its `first_row`.
    """
    pixel_mm, distortion, shape = imaging.pixel_mm, imaging.distortion, tissue.shape
    height_cm = ((np.arange(shape[0], dtype=np.float32) + float(first_row) + 0.5) * pixel_mm / 10)[:, None]
    if distortion:
        signal = signal * np.exp(-(distortion.growth_per_cm * (height_cm - distortion.depth_mm / 10)).clip(-1, 1))
    fluence, unequalised = np.exp(light[0]), signal.mean(axis=0)
    fluence += np.float32(DARK / 10) * fluence.max()
    if distortion and imaging.linearity:
        signal = filtered(signal, _equaliser(shape, pixel_mm, distortion) ** np.float32(imaging.linearity))
    if imaging.in_bath and not tissue.all():  # the baseline took the water's own signal with it
        signal = signal + basis.water_per_cm[:, None, None] * np.median(fluence[~tissue])
    components = basis.components(signal)
    mean, rest = components[0], signal - basis.images(components)

    def near(image: FloatArray) -> FloatArray:
        return ndimage.gaussian_filter(image, 0.9, axes=(-2, -1), truncate=2.3)

    def wide(image: FloatArray) -> FloatArray:
        return ndimage.uniform_filter(image, 7, axes=(-2, -1))

    roughness = wide(np.square(mean - near(mean))).clip(0)
    noise = max(float(np.quantile(roughness[::2, ::2], 0.2)) ** 0.5, 2e-4 * float(fluence.max()))
    # Ratios are regressions on the mean image. The wide ones allow an offset, since haze has a spectrum of its own.
    level, power = wide(mean), near(mean * mean)
    energy = wide(mean * mean).clip(0)
    weight = 1 / ((energy - OFFSET_SHARE * level**2).clip(0) + noise**2)
    others = np.concatenate([components[1:], rest]) if len(signal) > 3 else components[1:]
    ratios = (wide(others * mean) - OFFSET_SHARE * wide(others) * level) * weight if len(signal) > 1 else 0 * others
    rest = ratios[2:] if len(signal) > 3 else np.zeros_like(signal)
    channels = [
        tissue,
        np.arcsinh(mean / fluence / KNEES_PER_CM[0]) / 2 - 0.7,
        np.arcsinh(unequalised / fluence / KNEES_PER_CM[1]) / 2,
        (mean / fluence / 2).clip(-3, 3),
        np.log1p(power / noise**2) / 5,
        mean / np.sqrt(energy + noise**2),
        (near(components[1] * mean) / (power + noise**2)).clip(-1.5, 1.5) * 3,
        ratios[0].clip(-1.5, 1.5) * 3,
        np.arcsinh(ratios[1] * 20),
        np.log1p(np.sqrt(np.square(rest).mean(axis=0)) * 30),
        light[0] / 2 + 1,
        (light[0] - light[1]) / 1.5,
        np.log1p(light[2]) * tissue / 1.5,
        np.broadcast_to(np.minimum(height_cm, 4) * (not imaging.in_bath), shape),
    ]
    known = (imaging.in_bath, imaging.gain_known, imaging.model_based, distortion is not None, imaging.linearity)
    bands = [*np.log(distortion.contrast), *distortion.correlation] if distortion else np.zeros(12)
    scales = 2 * np.log(pixel_mm / 0.17), np.log(noise / fluence.max() / 0.01) / 2
    return Inputs(
        np.array(channels, np.float32), np.array([*basis.features, *scales, *known, *bands], np.float32), rest
    )


def _equaliser(shape: tuple[int, ...], pixel_mm: float, distortion: Distortion) -> FloatArray:
    """Undoes each band's contrast, but raises the finest by little, since that is mostly noise."""
    boosts = np.minimum(np.reciprocal(distortion.contrast), (1.5, *[MOST_BOOST] * 5))
    logs = np.log(boosts, dtype=np.float32)
    return np.exp(logs[-1] + np.tensordot(logs - logs[-1], band_filters(shape, (pixel_mm,) * 2), 1))
