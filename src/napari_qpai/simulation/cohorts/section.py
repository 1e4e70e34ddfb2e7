"""A cross-section of tissue, painted as chromophores so that it has a spectrum at any wavelength."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.resampling import enlarge
from napari_qpai.optics import spectra

MELANOSOME_PER_CM = 100.0  # at 800 nm (Jacques 2013)
FAT_PER_CM, FAT_PEAK = 0.005, (0.125, 930, 16)  # a floor, and the peak's height, place and width (van Veen et al. 2005)


class Kind(IntEnum):
    WATER = 0
    BACKGROUND = 1
    SKIN = 2
    STRUCTURE = 3
    VESSEL = 4


class Material(NamedTuple):
    """Shares of the volume, and coefficients in 1/cm at 800 nm."""

    reduced_scattering: float
    blood: float = 0
    so2: float = 0
    water: float = 0.7
    fat: float = 0
    melanosomes: float = 0
    ink: float = 0
    dye: float = 0

    @property
    def amounts(self) -> FloatArray:
        """As the rows of `Section.maps`."""
        oxygenated = self.blood * self.so2
        rest = (self.water, self.fat, self.melanosomes, self.ink, self.dye, self.reduced_scattering)
        return np.array([oxygenated, self.blood - oxygenated, *rest], np.float32)


class Section:
    """Starts as water. Coordinates are (z, x) in mm from the top left corner."""

    def __init__(self, shape: tuple[int, int], size_mm: FloatArray, rng: np.random.Generator) -> None:
        self.shape, self.size_mm, self.rng, self.pixel_mm = shape, size_mm, rng, size_mm[0] / shape[0]
        self.z, self.x = np.ix_(
            *((np.arange(n, dtype=np.float32) + 0.5) * float(s / n) for n, s in zip(shape, size_mm, strict=True))
        )
        self.maps = np.tile(Material(0, water=1).amounts[:, None, None], (1, *shape))
        self.kinds = np.zeros(shape, np.uint8)
        self.shading = np.ones(shape, np.float32)
        """Below 1 in structures that end near the plane, and so shade it less than a rod would."""
        self.depth_mm = np.zeros(shape, np.float32)
        """Below the surface, and negative in the water."""
        self.scattering_power, self.ink_power = rng.uniform(0.7, 1.5), rng.uniform(-0.5, 2)
        self._reduced_per_cm = 9.8 * np.exp(rng.normal(0, rng.choice([0.15, 0.35], p=(0.85, 0.15))))
        self.dye_peak_nm = rng.uniform(690, 880), rng.uniform(20, 45)

    def scattering(self, relative: float = 1) -> float:
        """One tissue's reduced scattering in 1/cm. A subject's tissues are more alike than different subjects'."""
        return float(self._reduced_per_cm * relative * np.exp(self.rng.normal(0, 0.1)))

    def field(self, length_mm: float, window: tuple[slice, ...] = np.s_[:, :]) -> FloatArray:
        """Smooth noise of about unit variance."""
        shape = self.kinds[window].shape
        knots = np.ceil(np.multiply(shape, 2 * self.pixel_mm / length_mm)).astype(int) + 1
        return enlarge(3.5 * ndimage.gaussian_filter(self.rng.normal(size=knots), 1, mode="wrap"), shape)

    def paint(
        self,
        inside_mm: FloatArray,
        material: Material,
        kind: Kind,
        unevenness: float = 0,
        window: tuple[slice, ...] = np.s_[:, :],
    ) -> None:
        """Fill where the signed distance is positive. Blood and scattering vary by `unevenness`."""
        share = (0.5 + inside_mm / np.float32(self.pixel_mm)).clip(0, 1)
        amounts = list(material.amounts)
        if unevenness:
            length_mm = self.rng.uniform(1.5, 6)
            blood = material.blood * np.exp(unevenness * self.field(length_mm, window))
            so2 = (material.so2 + 0.2 * unevenness * self.field(length_mm, window)).clip(0, 1)
            amounts[:2] = blood * so2, blood * (1 - so2)
            amounts[-1] = amounts[-1] * np.exp(0.3 * unevenness * self.field(2 * length_mm, window))
        for image, amount in zip(self.maps, amounts, strict=True):
            image[window] += share * (amount - image[window])
        self.kinds[window][share > 0.5] = kind

    def blob(
        self, centre_mm: FloatArray, radii_mm: Sequence[float], lobes: float, angle_rad: float
    ) -> tuple[FloatArray, tuple[slice, ...]]:
        """The signed distance into a lobed ellipse, within the window that holds it."""
        reach = max(radii_mm) * (1 + 2.5 * lobes) + 2 * self.pixel_mm
        first, last = (np.maximum((centre_mm + side * reach) / self.pixel_mm, 0).astype(int) for side in (-1, 1))
        window = np.s_[first[0] : last[0] + 1, first[1] : last[1] + 1]
        offset = (self.x[:, window[1]] - centre_mm[1] + 1j * (self.z[window[0]] - centre_mm[0])) * np.exp(
            -1j * angle_rad
        )
        unit = offset.real / radii_mm[1] + 1j * offset.imag / radii_mm[0]
        angles, orders = np.linspace(-np.pi, np.pi, 256), np.arange(2, 8)
        waves = np.cos(np.outer(angles, orders) + self.rng.uniform(0, 7, 6)) @ (
            self.rng.normal(size=6) * (2 / orders) ** 1.5
        )
        edge = np.interp(np.angle(unit), angles, np.exp(lobes * waves.clip(-2, 2)))
        return ((edge / np.maximum(abs(unit), 1e-6) - 1) * np.maximum(abs(offset), 1e-6)).astype(np.float32), window

    def absorption_per_cm(self, wavelengths_nm: Sequence[float]) -> FloatArray:
        nm = np.array(wavelengths_nm)

        def peak(centre: float, width: float) -> FloatArray:
            return np.exp(-(((nm - centre) / width) ** 2) / 2)

        columns = [
            *spectra.haemoglobin_per_cm(wavelengths_nm).T,
            spectra.water_per_cm(wavelengths_nm),
            FAT_PER_CM + FAT_PEAK[0] * peak(*FAT_PEAK[1:]),
            MELANOSOME_PER_CM * spectra.scattering_factor(wavelengths_nm, spectra.MELANIN_POWER),
            spectra.scattering_factor(wavelengths_nm, self.ink_power),
            peak(*self.dye_peak_nm),
        ]
        return np.tensordot(np.array(columns, np.float32).T, self.maps[:-1], 1)
