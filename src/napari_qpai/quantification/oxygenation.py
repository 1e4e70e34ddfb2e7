"""Haemoglobin and its oxygen saturation, from absorption at several wavelengths."""

from collections.abc import Mapping, Sequence

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.optics import spectra
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN, absolute_confidence

MOST_AMPLIFICATION = 12  # points of sO2 for each percent of error in the absorption
LARGEST_NOISE = 0.35
# What differs between wavelengths, and so reaches sO2: fitted so that the interval holds 68% of simulated truths.
NOISE_WEIGHT, UNSHARED_ERROR = 1.5, 0.62


def unmix(absorption: FloatArray, wavelengths_nm: Sequence[float]) -> tuple[FloatArray, FloatArray]:
    """Oxy- and deoxyhaemoglobin in g/L, by least squares. Wavelength is the first axis, and is used where tabulated."""
    usable, listed = usable_wavelengths(wavelengths_nm)
    basis, water = _basis(listed)
    inverse = np.linalg.pinv(basis)
    oxy, deoxy = (
        np.tensordot(row.astype(np.float32), absorption[usable], 1) - np.float32(row @ water) for row in inverse
    )
    return oxy, deoxy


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


def oxygenation_maps(
    maps: Mapping[str, FloatArray],
    noise: FloatArray,
    signal: FloatArray,
    tissue: BoolArray,
    wavelengths_nm: Sequence[float] | None,
) -> dict[str, FloatArray]:
    """`noise` is the absorption's relative standard deviation from noise alone; `signal` is evened for pulse energy."""
    usable, listed = usable_wavelengths(wavelengths_nm)
    absorption, noise = maps["absorption"][usable], noise[usable]
    oxy, deoxy = unmix(absorption, listed)
    total = oxy + deoxy
    basis, water = (array.astype(np.float32) for array in _basis(listed))
    with np.errstate(all="ignore"):
        so2 = (oxy / total).clip(0, 1)
        # An error that all wavelengths share leaves sO2 as it is. A spectrum that blood cannot give shows the rest.
        variance, misfit = np.zeros_like(total), np.zeros_like(total)
        for n, (to_oxy, to_deoxy) in enumerate(np.linalg.pinv(basis).T):
            width = np.log(maps["absorption_high"][usable[n]] / maps["absorption_low"][usable[n]]) / 2
            slope = (to_oxy - so2 * (to_oxy + to_deoxy)) * absorption[n] / total
            variance += slope**2 * ((NOISE_WEIGHT * noise[n]) ** 2 + (UNSHARED_ERROR * width) ** 2)
            fitted = total * (so2 * basis[n, 0] + (1 - so2) * basis[n, 1]) + water[n]
            misfit += (slope * (fitted / absorption[n] - 1)) ** 2
        std = np.sqrt(variance + misfit).clip(1e-4, 1)
        linear = np.tensordot(np.linalg.pinv(spectra.haemoglobin_per_cm(listed)).astype(np.float32), signal[usable], 1)
        found = {
            "so2": so2,
            "so2_low": np.maximum(so2 - std, 0),
            "so2_high": np.minimum(so2 + std, 1),
            "so2_expected_error": std / SIGMA_PER_MEDIAN,
            "confidence_so2": absolute_confidence(std / SIGMA_PER_MEDIAN),
            "so2_linear": np.where(linear.sum(axis=0) > 0, (linear[0] / linear.sum(axis=0)).clip(0, 1), np.nan),
            "oxyhaemoglobin": so2 * total,
            "deoxyhaemoglobin": (1 - so2) * total,
            "total_haemoglobin": total,
        }
    # There is blood where the signal is clear, and water explains less than three quarters of it.
    blood = tissue & (noise.mean(axis=0) < LARGEST_NOISE) & (total * basis.mean() > water.mean() / 3) & np.isfinite(std)
    return {name: np.where(blood, image, np.float32(np.nan)) for name, image in found.items()}


def _basis(wavelengths_nm: Sequence[float]) -> tuple[FloatArray, FloatArray]:
    """The absorption for each g/L of either haemoglobin, and that of the bloodless tissue which blood displaces."""
    water = spectra.TISSUE_WATER_SHARE * spectra.water_per_cm(wavelengths_nm)
    return (spectra.haemoglobin_per_cm(wavelengths_nm) - water[:, None]) / spectra.BLOOD_G_PER_L, water
