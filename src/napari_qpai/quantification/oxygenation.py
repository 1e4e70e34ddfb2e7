"""Haemoglobin and its oxygen saturation, from absorption at several wavelengths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.notes import Note
from napari_qpai.optics import spectra
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN
from napari_qpai.quantification.maps import so2_maps
from napari_qpai.quantification.models import Findings
from napari_qpai.quantification.observation import Observation, by_wavelength

MOST_AMPLIFICATION = 12  # points of sO2 for each percent of error in the absorption
LARGEST_NOISE = 0.35
# What differs between wavelengths, and so reaches sO2: fitted so that the interval holds 68% of simulated truths.
NOISE_WEIGHT, UNSHARED_ERROR = 1.5, 0.62


class Spectrum(NamedTuple):
    """The blood and water that best explain each voxel's absorption."""

    so2: FloatArray
    total_g_per_l: FloatArray
    slopes: FloatArray
    """By wavelength, as are the residuals: of sO2 against log absorption."""
    residuals: FloatArray
    """Relative."""
    perfused: BoolArray
    """Where water explains less than three quarters of the absorption."""

    @property
    def misfit(self) -> FloatArray:
        return np.sqrt(np.mean(self.residuals**2, axis=0))

    def least_error(self, noise: FloatArray) -> FloatArray:
        """sO2's median error, from the absorption's `noise` and from whatever left the residuals, such as a dye.

        That is taken to have moved the spectrum as far along sO2 as in each direction that blood cannot explain.
        """
        unexplained = (self.residuals**2).sum(axis=0) / max(len(noise) - 2, 1) / SIGMA_PER_MEDIAN**2
        return np.sqrt((self.slopes**2 * (noise**2 + unexplained)).sum(axis=0))

    def shows_blood(self, noise: FloatArray) -> BoolArray:
        """`noise` is the absorption's relative standard deviation."""
        return self.perfused & (noise.mean(axis=0) < LARGEST_NOISE)


def unmix(absorption: FloatArray, wavelengths_nm: Sequence[float]) -> tuple[FloatArray, FloatArray]:
    """Oxy- and deoxyhaemoglobin in g/L, by least squares. Wavelength is the first axis, and is used where tabulated."""
    usable, listed = usable_wavelengths(wavelengths_nm)
    basis, water = _basis(listed)
    inverse = np.linalg.pinv(basis)
    oxy, deoxy = (
        np.tensordot(row.astype(np.float32), absorption[usable], 1) - np.float32(row @ water) for row in inverse
    )
    return oxy, deoxy


def fit_spectrum(absorption: FloatArray, wavelengths_nm: Sequence[float]) -> Spectrum:
    """Wavelength is the first axis, and all must be usable."""
    oxy, deoxy = unmix(absorption, wavelengths_nm)
    basis, water = (array.astype(np.float32) for array in _basis(wavelengths_nm))
    column = (-1, *[1] * oxy.ndim)
    to_oxy, to_deoxy = (row.reshape(column) for row in np.linalg.pinv(basis))
    total = oxy + deoxy
    with np.errstate(all="ignore"):
        so2 = (oxy / total).clip(0, 1)
        slopes = (to_oxy - so2 * (to_oxy + to_deoxy)) * absorption / total
        fitted = np.tensordot(basis, [so2 * total, (1 - so2) * total], 1) + water.reshape(column)
        return Spectrum(so2, total, slopes, fitted / absorption - 1, total * basis.mean() > water.mean() / 3)


def mixed_spectrum(oxy: float, deoxy: float, wavelengths_nm: Sequence[float]) -> FloatArray:
    """The absorption that `unmix` would turn into these concentrations."""
    basis, water = _basis(wavelengths_nm)
    return basis @ (oxy, deoxy) + water


def usable_wavelengths(wavelengths_nm: Sequence[float] | None) -> tuple[list[int], list[float]]:
    """The indices and values of those that the spectra cover. Raises if they cannot give sO2."""
    low, high = spectra.RANGE_NM
    if wavelengths_nm is None:
        raise QpaiError(
            "There is no sO2, since the scan states no wavelengths. Give them in the dock, or with --wavelengths-nm."
        )
    usable = [n for n, nm in enumerate(wavelengths_nm) if spectra.tabulated([nm])]
    if len(usable) < 2:
        raise QpaiError(f"There is no sO2, since it needs two wavelengths from {low} to {high} nm.")
    listed = [wavelengths_nm[n] for n in usable]
    blood = spectra.haemoglobin_per_cm(listed)
    relative = blood / blood.mean(axis=1, keepdims=True)
    if np.linalg.svd(relative, compute_uv=False)[-1] * MOST_AMPLIFICATION * 2**0.5 < 1:
        named = ", ".join(f"{nm:g}" for nm in listed)
        raise QpaiError(
            f"There is no sO2, since {named} nm cannot separate oxy- from deoxyhaemoglobin. "
            "Use wavelengths either side of 800 nm, such as 750 and 850."
        )
    return usable, listed


def so2_wavelengths(observation: Observation) -> tuple[list[int], list[Note]]:
    """The indices of the wavelengths that give sO2, if any do, and what to tell the user of the others."""
    if len(observation.signal) == 1:
        return [], []
    try:
        usable = usable_wavelengths(observation.wavelengths_nm)[0]
    except QpaiError as error:
        return [], [Note("no_so2", str(error))]
    left_out = ", ".join(f"{nm:g}" for nm in observation.wavelengths_nm or () if not spectra.tabulated([nm]))
    text = f"sO2 leaves out {left_out} nm, since the spectra cover {spectra.RANGE_NM[0]} to {spectra.RANGE_NM[1]} nm."
    return usable, [Note("wavelengths_left_out", text)] if left_out else []


def linear_so2(signal: FloatArray, wavelengths_nm: Sequence[float] | None) -> FloatArray:
    """From a signal that is evened for pulse energy, with no correction for the fluence."""
    usable, listed = usable_wavelengths(wavelengths_nm)
    oxy, deoxy = np.tensordot(np.linalg.pinv(spectra.haemoglobin_per_cm(listed)).astype(np.float32), signal[usable], 1)
    with np.errstate(all="ignore"):
        return np.where(oxy + deoxy > 0, (oxy / (oxy + deoxy)).clip(0, 1), np.nan)


def add_oxygenation(findings: Findings, observation: Observation, noise: FloatArray, tissue: BoolArray) -> None:
    """Unmix the absorption, and carry its interval through. `noise` is its relative standard deviation from noise."""
    usable, notes = so2_wavelengths(observation)
    findings.notes += notes
    if not usable:
        return
    maps, listed = findings.maps, usable_wavelengths(observation.wavelengths_nm)[1]
    absorption, noise = maps["absorption"][usable], noise[usable]
    spectrum = fit_spectrum(absorption, listed)
    with np.errstate(all="ignore"):
        # An error that all wavelengths share leaves sO2 as it is. A spectrum that blood cannot give shows the rest.
        width = np.log(maps["absorption_high"][usable] / maps["absorption_low"][usable]) / 2
        variance = (NOISE_WEIGHT * noise) ** 2 + (UNSHARED_ERROR * width) ** 2 + spectrum.residuals**2
        std = np.sqrt((spectrum.slopes**2 * variance).sum(axis=0)).clip(1e-4, 1)
    blood = tissue & spectrum.shows_blood(noise) & np.isfinite(std)
    floor = by_wavelength(np.array([level.mean for level in findings.noise]))
    linear = linear_so2((observation.signal - floor) / by_wavelength(findings.gains), observation.wavelengths_nm)
    maps |= so2_maps(spectrum.so2, std / SIGMA_PER_MEDIAN, spectrum.total_g_per_l, linear, blood)


def _basis(wavelengths_nm: Sequence[float]) -> tuple[FloatArray, FloatArray]:
    """The absorption for each g/L of either haemoglobin, and that of the bloodless tissue which blood displaces."""
    water = spectra.TISSUE_WATER_SHARE * spectra.water_per_cm(wavelengths_nm)
    return (spectra.haemoglobin_per_cm(wavelengths_nm) - water[:, None]) / spectra.BLOOD_G_PER_L, water
