"""The gain of a phantom's image and, unless that is plain initial pressure, its distortion."""

import numpy as np

from napari_qpai.calibration.distortion_fit import GAIN_BANDS, fit_distortion
from napari_qpai.calibration.gain_fit import LIGHT_ERROR, UNLIKE_PHANTOM, GainFit, fit_gain
from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.core.bands import band_filters, filtered
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.devices.calibration import Distortion
from napari_qpai.optics.fluence import spacing_zyx

LEAST_AGREEMENT = 0.5
# Of plain pressure: the lowest correlation past the finest band, and the largest log contrast.
FAITHFUL = (0.98, 0.05)


def fit_image(
    image: Volume, pressure: FloatArray, labels: IntArray, from_above: bool
) -> tuple[GainFit, Distortion | None]:
    """`pressure` is (wavelength, z, y, x). Of a volume, the slice with the most inclusions shows the distortion."""
    measured = np.asarray(image.data, np.float32).reshape(pressure.shape)
    valid = np.logical_and.reduce(np.isfinite(measured))
    y = int((labels.astype(bool) + 9 * (labels > 1)).sum(axis=(0, 2)).argmax())
    plane, predicted = np.where(valid[:, y], measured[:, :, y], 0), pressure[:, :, y]
    found = fit_distortion(
        plane.mean(axis=0), predicted.mean(axis=0), labels[:, y], spacing_zyx(image)[::2], from_above
    )
    contrast, correlation = found.distortion.contrast, found.distortion.correlation[1:]
    if min(correlation) > FAITHFUL[0] and abs(np.log(contrast)).max() < FAITHFUL[1]:
        inside = valid & (labels > 0)
        parts = {n: _centred((pressure * (labels == n))[:, inside]) for n in np.unique(labels).tolist()}
        return fit_gain(parts, _centred(measured[:, inside])), None
    inside = labels[:, y] > 0
    edges = band_filters(inside.shape, spacing_zyx(image)[::2])[GAIN_BANDS].sum(axis=0)  # haze has its own spectrum
    ratios = _spectrum(filtered(plane, edges)[:, inside]) / _spectrum(filtered(predicted, edges)[:, inside])
    if not (found.agreement > LEAST_AGREEMENT and ratios.min() > 0):
        raise QpaiError(UNLIKE_PHANTOM)
    uncertainty = float(np.hypot(found.uncertainty, LIGHT_ERROR))
    return GainFit(found.gain * ratios, uncertainty, found.by_region, found.agreement), found.distortion


def _centred(by_wavelength: FloatArray) -> FloatArray:
    """(sample, wavelength), without the offset that other software's images have."""
    return by_wavelength.T - by_wavelength.mean(axis=1, dtype=float)


def _spectrum(by_wavelength: FloatArray) -> FloatArray:
    """How strongly each wavelength shows their mean image."""
    centred = _centred(by_wavelength)
    mean = centred.mean(axis=1)
    return mean @ centred / (mean @ mean + 1e-300) + 1e-300
