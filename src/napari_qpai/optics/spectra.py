"""Absorption of blood and water, and scattering of tissue, by wavelength."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.devices.device import DATA

RANGE_NM = (650, 1000)
REFERENCE_NM = 800
BLOOD_G_PER_L = 150
TISSUE_WATER_SHARE = 0.65
MELANIN_POWER = 3.5  # its absorption falls as wavelength to the minus this power (Jacques 2013)
HAEMOGLOBIN_G_PER_MOL = 64_500


def tabulated(wavelengths_nm: Sequence[float]) -> bool:
    return all(RANGE_NM[0] <= nm <= RANGE_NM[1] for nm in wavelengths_nm)


def haemoglobin_per_cm(wavelengths_nm: Sequence[float]) -> FloatArray:
    """Absorption of whole blood at 150 g/L: a row for each wavelength, oxygenated then deoxygenated."""
    molar = np.stack([_column(wavelengths_nm, 1), _column(wavelengths_nm, 2)], axis=1)
    return np.log(10) * molar * BLOOD_G_PER_L / HAEMOGLOBIN_G_PER_MOL


def water_per_cm(wavelengths_nm: Sequence[float]) -> FloatArray:
    return _column(wavelengths_nm, 3)


def nearest_tabulated(wavelengths_nm: Sequence[float] | None, count: int = 1) -> list[float]:
    """Wavelengths to look spectra up at: 800 nm stands in for unknown ones, and for those outside the table."""
    return [nm if tabulated([nm]) else REFERENCE_NM for nm in wavelengths_nm or [REFERENCE_NM] * count]


def scattering_factor(wavelengths_nm: Sequence[float], power: float) -> FloatArray:
    """Scattering relative to that at 800 nm."""
    return (np.asarray(wavelengths_nm, float) / REFERENCE_NM) ** -power


def _column(wavelengths_nm: Sequence[float], column: int) -> FloatArray:
    if not tabulated(wavelengths_nm):
        listed = ", ".join(f"{nm:g}" for nm in wavelengths_nm if not tabulated([nm]))
        raise QpaiError(f"The spectra cover {RANGE_NM[0]} to {RANGE_NM[1]} nm, not {listed} nm.")
    return np.interp(wavelengths_nm, _table()[:, 0], _table()[:, column])


@cache
def _table() -> FloatArray:
    return np.loadtxt(DATA / "spectra.csv", delimiter=",", encoding="utf-8")
