"""Random tissue within a device's ranges: background, skin, tumours, solid objects and vessels, in water if need be."""

import math
from collections.abc import Iterator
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
DARKEST_SKIN = 0.3  # absorption × thickness at 800 nm: 0.1 mm of epidermis that is a quarter melanosomes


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
        self.details = rng.spawn(1)[0]  # a stream of their own, so that they move no structure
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
        spectrum = self._perfused(background, rng.uniform(0.5, 0.8))
        absorption = spectrum[:, None, None, None] * np.ones(self.shape, np.float32)
        reduced = np.full(self.shape, rng.uniform(*ranges.reduced_scattering_per_cm), np.float32)
        if self._varies():
            absorption *= np.exp(rng.uniform(0.05, 0.4) * self._smooth_field(rng.uniform(1.5, 8)))
            reduced *= np.exp(rng.uniform(0, 0.15) * self._smooth_field(rng.uniform(3, 10)))
        if self._varies():
            skin = self.depth_mm <= (thickness_mm := max(rng.uniform(0.1, 0.6), self.spacing[0]))
            melanin = self._log_uniform(0.1, 10 * DARKEST_SKIN / thickness_mm)
            absorption[:, skin] += melanin * spectra.scattering_factor(self.spectral, spectra.MELANIN_POWER)[:, None]
            reduced[skin] *= rng.uniform(1, 1.8)

        objects, vessels = np.zeros((2, *self.shape), bool)
        so2 = np.full(self.shape, np.nan, np.float32)
        for _ in range(rng.integers(1, 4) if self._varies() else 0):
            level = self._log_uniform(*sorted((2 * background, ranges.vessel_absorption_per_cm[1])))
            objects |= self._add_object(absorption, level)
        for _ in range(rng.integers(*self.device.simulator.anatomy.vessel_count, endpoint=True)):
            blood = rng.random(), rng.uniform(*ranges.vessel_absorption_per_cm)
            for paths in self._vessels():
                vessels |= self._add_vessel(absorption, so2, paths, *blood)
                blood = self.details.random(), self.details.uniform(*ranges.vessel_absorption_per_cm)

        absorption[:, ~self.tissue] = spectra.water_per_cm(self.spectral)[:, None]
        scattering = reduced * self.tissue / (1 - ranges.anisotropy)
        factors = spectra.scattering_factor(self.wavelengths, rng.uniform(*ranges.scattering_power))
        margin = tuple(np.maximum(ranges.margin_mm - self.padding * self.spacing, 0))
        media = [
            Medium(mua, scattering * float(factor), ranges.anisotropy, tuple(self.spacing), margin, tuple(self.padding))
            for mua, factor in zip(absorption, factors, strict=True)
        ]
        return Phantom(media, self.tissue, vessels, objects & ~vessels, so2)

    def _add_object(self, absorption: FloatArray, level: float) -> BoolArray:
        """An inclusion that is the same at every wavelength, or a lumpy tumour whose core has other blood."""
        rng, paths = self.details, self._solid_object()
        if rng.random() < 0.3:
            return self._embed(absorption, paths, np.full((len(absorption), 1), level))
        radius = paths[0][0, 3]
        lumps = [paths[0] * (1, 1, 1, 0.7) + np.append(rng.normal(0, 0.5 * radius, 3), 0) for _ in range(4)]
        inside = self._embed(absorption, paths + lumps, self._perfused(level, rng.uniform(0.5, 1))[:, None])
        core = self._perfused(level * rng.uniform(0.4, 1.2), rng.uniform(0, 0.6))
        self._embed(absorption, [paths[0] * (1, 1, 1, rng.uniform(0.4, 0.8))], core[:, None])
        return inside

    def _add_vessel(
        self, absorption: FloatArray, so2: FloatArray, paths: list[FloatArray], saturation: float, level: float
    ) -> BoolArray:
        """Its blood may change along it, and may carry a dye like indocyanine green."""
        rng, share = self.details, self._share(paths)
        touched = share > 0
        ramp = np.argwhere(touched) * self.spacing @ rng.normal(size=3)
        ramp = (ramp - ramp.mean()) / (np.ptp(ramp) + 1e-9) if len(ramp) and self._varies(rng) else 0 * ramp
        saturations = (saturation + rng.uniform(0, 0.6) * ramp).clip(0, 1)
        spectrum = level * np.exp(rng.normal(0, 0.3) * ramp) * self._blood_spectrum(saturations)
        if len(self.spectral) > 1 and self._varies(rng, 0.4):
            band = np.subtract(self.spectral, rng.uniform(740, 830)) / rng.uniform(25, 50)
            spectrum += level * rng.uniform(0.1, 1.2) * np.exp(-(band[:, None] ** 2) / 2)
        absorption[:, touched] += share[touched] * (spectrum - absorption[:, touched])
        so2[share > 0.5] = saturations[share[touched] > 0.5]
        return share > 0.5

    def _varies(self, rng: np.random.Generator | None = None, rarity: float = 1) -> bool:
        return (rng or self.rng).random() < rarity * self.device.simulator.anatomy.variety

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

    def _blood_spectrum(self, saturation: FloatArray | float) -> FloatArray:
        """Relative to 800 nm."""
        blood = spectra.haemoglobin_per_cm([*self.spectral, spectra.REFERENCE_NM]) @ np.array(
            [saturation, 1 - saturation]
        )
        return blood[:-1] / blood[-1]

    def _perfused(self, at_reference: float, saturation: float) -> FloatArray:
        """The spectrum of tissue that holds water and blood."""
        water = spectra.TISSUE_WATER_SHARE * spectra.water_per_cm([*self.spectral, spectra.REFERENCE_NM])
        water *= min(1, at_reference / water[-1])
        blood = (at_reference - water[-1]) * self._blood_spectrum(saturation)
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

    def _vessels(self) -> Iterator[list[FloatArray]]:
        """One vessel, and sometimes a companion that touches it, as a vein does its artery."""
        anatomy, rng = self.device.simulator.anatomy, self.rng
        radius = rng.uniform(*anatomy.vessel_radius_mm)
        angle = rng.uniform(0, math.pi)
        heading = {
            "elevation": np.array([rng.normal(0, 0.12), 1, rng.normal(0, 0.25)]),
            "lateral": np.array([rng.normal(0, 0.1), math.cos(angle), math.sin(angle)]),
            "any": rng.normal(size=3) * (0.6, 1, 1),
        }[anatomy.vessel_direction]
        start = self._place(radius)
        yield grow_vessel(rng, start, heading, radius, self.box_mm, anatomy.branching)
        if self._varies(self.details, 0.5):
            aside = np.cross(heading, self.details.normal(size=3))
            start = start + 1.7 * radius * aside / np.linalg.norm(aside)
            yield grow_vessel(self.details, start, heading, radius, self.box_mm, branching=False)

    def _solid_object(self) -> list[FloatArray]:
        """A sphere, or a straight rod along y."""
        radius = self.rng.uniform(*self.device.simulator.anatomy.vessel_radius_mm) * self.rng.uniform(1, 1.6)
        centre, half = self._place(radius), np.array([0, self.rng.choice([0, self.rng.uniform(3, 30)]), 0])
        return [np.array([[*centre - half, radius], [*centre + half, radius]])]

    def _share(self, paths: list[FloatArray]) -> FloatArray:
        share = fill_share(paths, self.shape, tuple(self.spacing)) * self.tissue
        return share if self.soft_edges else (share > 0.5).astype(np.float32)

    def _embed(self, absorption: FloatArray, paths: list[FloatArray], spectrum: FloatArray) -> BoolArray:
        share = self._share(paths)
        touched = share > 0
        absorption[:, touched] += share[touched] * (spectrum - absorption[:, touched])
        return share > 0.5
