"""Random tissue within a device's ranges: background, skin, solid objects and vessels, in water if need be."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.resampling import enlarge
from napari_qpai.devices.device import Device
from napari_qpai.optics import spectra
from napari_qpai.optics.medium import Medium
from napari_qpai.simulation.tubes import fill_share, grow_vessel

MOST_VOXELS = 256**3
MOST_VALUES = 10**8  # voxels × wavelengths
MOST_PADDING = 20  # voxels; the rest of a margin repeats the outermost ones
MELANIN_POWER = 3.5


@dataclass(frozen=True, eq=False)
class Phantom:
    """Arrays cover the image and its padding."""

    media: list[Medium]
    """One for each wavelength."""
    tissue: BoolArray
    vessels: BoolArray
    objects: BoolArray
    so2: FloatArray
    """NaN outside the vessels."""


def random_phantom(device: Device, rng: np.random.Generator) -> Phantom:
    return _Builder(device, rng).build()


def padded_grid(device: Device) -> tuple[IntArray, tuple[int, ...]]:
    """The voxels that the margins add to the device's grid, and the shape with them."""
    padding = np.minimum(
        np.round(np.divide(device.tissue.margin_mm, device.simulator.grid.spacing_mm)), MOST_PADDING
    ).astype(int)
    shape = tuple(int(n) for n in device.simulator.grid.shape + padding * (1, 2, 2))
    limit = min(MOST_VOXELS, MOST_VALUES // max(len(device.simulator.wavelengths_nm), 1))
    if math.prod(shape) > limit:
        raise QpaiError(f"grid.shape of device {device.name}, with its margins, is past the limit of {limit:,} voxels.")
    return padding, shape


class _Builder:
    def __init__(self, device: Device, rng: np.random.Generator) -> None:
        self.device, self.rng = device, rng
        self.spacing = np.array(device.simulator.grid.spacing_mm)
        self.padding, self.shape = padded_grid(device)
        self.image_mm, self.box_mm = self.spacing * device.simulator.grid.shape, self.spacing * self.shape
        self.corner_mm = self.padding * (0, 1, 1) * self.spacing
        self.wavelengths = device.simulator.wavelengths_nm or (spectra.REFERENCE_NM,)
        self.spectral = spectra.nearest_tabulated(self.wavelengths)
        self.depth_mm = self._depth_below_surface()
        self.tissue = self.depth_mm > 0
        self.soft_edges = self._varies()

    def build(self) -> Phantom:
        ranges, rng = self.device.tissue, self.rng
        background = self._log_uniform(*ranges.background_absorption_per_cm)
        absorption = self._background_spectrum(background)[:, None, None, None] * np.ones(self.shape, np.float32)
        reduced = np.full(self.shape, rng.uniform(*ranges.reduced_scattering_per_cm), np.float32)
        if self._varies():
            absorption *= np.exp(rng.uniform(0.05, 0.4) * self._smooth_field(rng.uniform(1.5, 8)))
            reduced *= np.exp(rng.uniform(0, 0.15) * self._smooth_field(rng.uniform(3, 10)))
        if self._varies():
            skin = self.depth_mm <= max(rng.uniform(0.1, 0.6), self.spacing[0])
            melanin = self._log_uniform(0.1, 2) * spectra.scattering_factor(self.spectral, MELANIN_POWER)
            absorption[:, skin] += melanin[:, None]
            reduced[skin] *= rng.uniform(1, 1.8)

        objects, vessels = np.zeros((2, *self.shape), bool)
        so2 = np.full(self.shape, np.nan, np.float32)
        for _ in range(rng.integers(1, 4) if self._varies() else 0):
            level = self._log_uniform(*sorted((2 * background, ranges.vessel_absorption_per_cm[1])))
            objects |= self._embed(absorption, self._solid_object(), np.full(len(absorption), level))
        for _ in range(rng.integers(*self.device.simulator.anatomy.vessel_count, endpoint=True)):
            saturation = rng.random()
            spectrum = rng.uniform(*ranges.vessel_absorption_per_cm) * self._blood_spectrum(saturation)
            inside = self._embed(absorption, self._vessel(), spectrum)
            vessels |= inside
            so2[inside] = saturation

        absorption[:, ~self.tissue] = spectra.water_per_cm(self.spectral)[:, None]
        scattering = reduced * self.tissue / (1 - ranges.anisotropy)
        factors = spectra.scattering_factor(self.wavelengths, rng.uniform(*ranges.scattering_power))
        margin = tuple(np.maximum(ranges.margin_mm - self.padding * self.spacing, 0))
        media = [
            Medium(mua, scattering * float(factor), ranges.anisotropy, tuple(self.spacing), margin, tuple(self.padding))
            for mua, factor in zip(absorption, factors, strict=True)
        ]
        return Phantom(media, self.tissue, vessels, objects & ~vessels, so2)

    def _varies(self) -> bool:
        return self.rng.random() < self.device.simulator.anatomy.variety

    def _log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def _smooth_field(self, length_mm: float) -> FloatArray:
        knots = np.ceil(self.box_mm / length_mm).astype(int) + 1
        field = enlarge(ndimage.gaussian_filter(self.rng.normal(size=2 * knots), 1), self.shape)
        return (field - field.mean()) / field.std()

    def _depth_below_surface(self) -> FloatArray:
        """Negative in the water."""
        rng, size = self.rng, self.image_mm
        z, y, x = np.ix_(*((np.arange(n) + 0.5) * step for n, step in zip(self.shape, self.spacing, strict=True)))
        y, x = y - self.corner_mm[1] - size[1] / 2, x - self.corner_mm[2] - size[2] / 2
        depth = z
        if self.device.tissue.coupling == "bath":
            half_z, half_x = size[::2].min() / 2 * rng.uniform(0.7, 0.95) * rng.permutation([1, rng.uniform(0.85, 1)])
            depth = (1 - np.hypot((z - size[0] / 2) / half_z, x / half_x)) * min(half_z, half_x)
        elif self.device.tissue.coupling == "layer" and self._varies():
            waves = rng.uniform(0, 0.04) * np.sin(rng.normal(0, 0.15) * x + rng.normal(0, 0.15) * y + rng.uniform(0, 7))
            depth = z - size[0] * (rng.uniform(0.05, 0.25) + waves)
        return np.broadcast_to(depth, self.shape)

    def _blood_spectrum(self, saturation: float) -> FloatArray:
        """Relative to 800 nm."""
        blood = spectra.haemoglobin_per_cm([*self.spectral, spectra.REFERENCE_NM]) @ (saturation, 1 - saturation)
        return blood[:-1] / blood[-1]

    def _background_spectrum(self, at_reference: float) -> FloatArray:
        water = spectra.TISSUE_WATER_SHARE * spectra.water_per_cm([*self.spectral, spectra.REFERENCE_NM])
        water *= min(1, at_reference / water[-1])
        blood = (at_reference - water[-1]) * self._blood_spectrum(self.rng.uniform(0.5, 0.8))
        return (water[:-1] + blood).astype(np.float32)

    def _place(self, radius_mm: float) -> FloatArray:
        """A point of the image, at a depth that suits a structure of this radius."""
        image = tuple(
            slice(start, start + n)
            for start, n in zip(self.padding * (0, 1, 1), self.device.simulator.grid.shape, strict=True)
        )
        depth = self.depth_mm[image]
        deepest = depth.max() * (1 if self.device.tissue.coupling == "bath" else 0.7)
        low, high = self.device.simulator.anatomy.vessel_depth_mm or (min(radius_mm + 0.3, deepest), deepest)
        gap = abs(depth - self.rng.uniform(low, high))
        voxel = self.rng.choice(np.argwhere(gap <= gap.min() + self.spacing[0]))
        return self.corner_mm + (voxel + self.rng.random(3)) * self.spacing

    def _vessel(self) -> list[FloatArray]:
        anatomy, rng = self.device.simulator.anatomy, self.rng
        radius = rng.uniform(*anatomy.vessel_radius_mm)
        angle = rng.uniform(0, math.pi)
        heading = {
            "elevation": np.array([rng.normal(0, 0.12), 1, rng.normal(0, 0.25)]),
            "lateral": np.array([rng.normal(0, 0.1), math.cos(angle), math.sin(angle)]),
            "any": rng.normal(size=3) * (0.6, 1, 1),
        }[anatomy.vessel_direction]
        return grow_vessel(rng, self._place(radius), heading, radius, self.box_mm, anatomy.branching)

    def _solid_object(self) -> list[FloatArray]:
        """A sphere, or a straight rod along y."""
        radius = self.rng.uniform(*self.device.simulator.anatomy.vessel_radius_mm) * self.rng.uniform(1, 1.6)
        centre, half = self._place(radius), np.array([0, self.rng.choice([0, self.rng.uniform(3, 30)]), 0])
        return [np.array([[*centre - half, radius], [*centre + half, radius]])]

    def _embed(self, absorption: FloatArray, paths: list[FloatArray], spectrum: FloatArray) -> BoolArray:
        share = fill_share(paths, self.shape, tuple(self.spacing)) * self.tissue
        inside = share > 0.5
        touched = share > 0 if self.soft_edges else inside
        weight = share[touched] if self.soft_edges else 1
        absorption[:, touched] += weight * (spectrum[:, None] - absorption[:, touched])
        return inside
