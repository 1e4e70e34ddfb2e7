"""Numbers that show how far a whole scan departs from what the estimator assumes. Each is 0 where all is well."""

from typing import NamedTuple

import numpy as np

from napari_qpai.core.resampling import shrink
from napari_qpai.optics.spectra import REFERENCE_NM, scattering_factor
from napari_qpai.quantification.oxygenation import fit_spectrum, so2_wavelengths
from napari_qpai.quantification.pressure.structures import Structures

# Nine in ten untouched simulations stay within these. Below them, the trees could only tell scans apart.
NOISE_SLACK, OPTICS_SLACK = 0.1, 0.03


class Diagnostics(NamedTuple):
    misfit: float
    noise_correlation: float
    repeated_values: float
    """The share of voxels that equal their neighbour, as a median filter leaves them."""
    noise_rise: float
    surface_excess: float
    scattering_beyond_range: float
    background_beyond_range: float
    background_spectrum_misfit: float
    background_desaturation: float
    """Below an sO2 of a half, which is venous blood's lowest."""


def diagnose(structures: Structures) -> Diagnostics:
    observation, inversion = structures.observation, structures.inversion
    prior, count = observation.device.tissue, len(observation.signal)
    wavelengths_nm = np.array(observation.wavelengths_nm or [REFERENCE_NM] * count)
    middle = int(np.argmin(abs(wavelengths_nm - REFERENCE_NM)))
    reduced = inversion.reduced_per_cm / scattering_factor(
        wavelengths_nm.tolist(), float(np.mean(prior.scattering_power))
    )
    usable = so2_wavelengths(observation)[0]
    spectrum = (
        fit_spectrum(inversion.background_per_cm[usable, None], wavelengths_nm[usable].tolist()) if usable else None
    )
    correlation = max(float(np.log(structures.measurement.correlation)) - NOISE_SLACK, 0)
    planes = observation.signal[middle, :, :: 1 + observation.shape[1] // 16]
    return Diagnostics(
        float(inversion.misfit.mean()),
        correlation,
        float(np.mean(planes[..., 1:] == planes[..., :-1])) * (correlation > 0),  # integers repeat too
        max(_noise_rise(structures) - NOISE_SLACK, 0),
        _surface_excess(structures),
        _beyond(reduced[middle], prior.reduced_scattering_per_cm),
        _beyond(inversion.background_per_cm[middle], prior.background_absorption_per_cm),
        max(float(spectrum.misfit[0]) - OPTICS_SLACK, 0) if spectrum else 0,
        max(0.5 - float(spectrum.so2[0]), 0) if spectrum else 0,
    )


def _beyond(value: float, bounds: tuple[float, float]) -> float:
    return max(float(np.log(max(value / bounds[1], bounds[0] / value))) - OPTICS_SLACK, 0)


def _noise_rise(structures: Structures) -> float:
    """From the quietest depth to the deepest, in log. Time-gain causes it."""
    by_depth = np.median(structures.measurement.block_std, axis=(0, 2, 3))
    return float(np.log(by_depth[-1] / by_depth.min()))


def _surface_excess(structures: Structures) -> float:
    """Of the outermost voxels over the background. Fluence rises below a true surface, and not below a cut."""
    inversion = structures.inversion
    shape = inversion.depth_mm.shape
    bare = shrink(structures.inside & ~structures.skin & ~structures.absorbers, shape) > 0.99
    bare &= inversion.depth_mm <= 1.01 * inversion.depth_mm.min(where=inversion.depth_mm > 0, initial=np.inf)
    if not bare.any():
        return 0
    value, variance = (shrink(image, shape)[bare] for image in structures.contrast)
    return float(np.average(value, weights=1 / (variance + 1))) - 1
