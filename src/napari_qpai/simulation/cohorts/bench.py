"""One scanner's phantom and subjects, from their anatomy to their time series."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.draws import log_uniform
from napari_qpai.core.resampling import blur, enlarge, shrink
from napari_qpai.devices.device import Device
from napari_qpai.optics import spectra
from napari_qpai.optics.diffusion import Diffusion
from napari_qpai.optics.fluence import PLANE_THICKNESS_MM
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.simulation.cohorts.anatomy import ANATOMIES, shape_body
from napari_qpai.simulation.cohorts.scanners import Setup
from napari_qpai.simulation.cohorts.section import Kind, Material, Section
from napari_qpai.simulation.recording import attenuated, record

LIGHT_PIXEL_MM = 0.3
RAYS, PHOTONS = 12_000, 250_000
SPEED_M_S = 1500
# Monte Carlo's fluence over diffusion's in these bodies: deep down, and its excess near the surface.
DEEP_RATIO, SURFACE_EXCESS, SURFACE_MM = 0.97, (0.17, 0.3), 0.65


class Subject(NamedTuple):
    """The truth, on the image's pixels."""

    absorption_per_cm: FloatArray
    """(wavelength, z, x), as is the pressure."""
    pressure: FloatArray
    so2: FloatArray
    """NaN where there is no blood."""
    kinds: Array
    melanosomes: float


@dataclass(frozen=True, eq=False)
class Bench:
    """Simulates what a scanner, as it is built, records."""

    setup: Setup
    built: Device
    rng: np.random.Generator
    monte_carlo: bool = False
    """Otherwise the light diffuses, which is far quicker."""

    @property
    def in_bath(self) -> bool:
        return self.built.tissue.coupling == "bath"

    @property
    def fine(self) -> FieldOfView:
        """Fine enough for the detectors' band, and no multiple of the image's grid."""
        field, centre_mhz = self.setup.field, self.built.scanner.detectors.centre_frequency_mhz or 5
        finer = field.spacing_mm[0] / (0.42 / centre_mhz if not self.in_bath else 0.105)
        finer = max(finer, 1.4)
        return field.resized((round(field.shape[0] * finer), 1, round(field.shape[2] * finer)))

    def section(self, draw: Callable[[Section], None]) -> Section:
        section = Section((self.fine.shape[0], self.fine.shape[2]), self.fine.size_mm[::2], self.rng)
        draw(section)
        return section

    def subject(self, anatomy: str) -> tuple[Subject, FloatArray]:
        """With its pressure on the fine grid, in which absorbers beside the plane show faintly."""
        section, wavelengths_nm, rng = self.section(ANATOMIES[anatomy]), self.setup.wavelengths_nm, self.rng
        absorption = section.absorption_per_cm(wavelengths_nm)
        fluence = self.fluence(section, absorption, wavelengths_nm, self.built)
        pressure, shape = absorption * fluence, self.setup.field.shape[::2]
        oxygenated, deoxygenated = shrink(section.maps[:2], shape)
        blood = oxygenated + deoxygenated
        so2 = oxygenated / np.where(blood > 1e-3, blood, np.nan)
        truth = Subject(
            shrink(absorption, shape), shrink(pressure, shape), so2, self.kinds(section), section.maps[4].max()
        )
        beside = (section.field(2.5) - 1.5).clip(0, 1) * (section.depth_mm > 1) * rng.choice([0, rng.uniform(0, 0.3)])
        return truth, pressure + fluence * beside.astype(np.float32)

    def phantom(self) -> tuple[Array, FloatArray, FloatArray]:
        """For calibration: its labels, the pressure that its stated optics predict, and its true, fine pressure."""
        rng = self.rng
        section = self.section(lambda section: shape_body(section, self.in_bath, regular=True))
        reduced, depth = rng.uniform(7, 13), section.depth_mm
        section.paint(depth, Material(reduced, water=0, ink=log_uniform(rng, 0.08, 0.25)), Kind.BACKGROUND)
        for label in range(2, rng.integers(5, 8)):
            clear = ndimage.minimum_filter(
                section.kinds[::8, ::8] == Kind.BACKGROUND, math.ceil(0.5 / section.pixel_mm)
            )
            places = np.argwhere(clear & (depth[::8, ::8] > 2.5) & (depth[::8, ::8] < 9.5))
            if len(places):
                radius = rng.uniform(0.5, 2.2 if self.in_bath else 1.7)
                inside, window = section.blob(8 * section.pixel_mm * rng.choice(places), (radius, radius), 0, 0)
                section.paint(inside, Material(reduced, water=0, ink=rng.uniform(1, 5)), Kind.BACKGROUND, 0, window)
                section.kinds[window][inside > 0] = label
        nm = [spectra.REFERENCE_NM]
        absorption = section.absorption_per_cm(nm)
        stated = shrink(
            absorption * self.fluence(section, absorption, nm, self.setup.device), self.setup.field.shape[::2]
        )
        absorption *= np.exp(rng.normal(0, 0.015), dtype=np.float32)
        return self.kinds(section), stated, absorption * self.fluence(section, absorption, nm, self.built)

    def kinds(self, section: Section) -> Array:
        """Whichever fills most of each of the image's pixels. Skin is thin, so a little of it counts."""
        labels = np.arange(section.kinds.max() + 1)
        shares = shrink(section.kinds == labels[:, None, None], self.setup.field.shape[::2])
        shares[Kind.SKIN : Kind.SKIN + 1] *= 1 + 3 * bool(section.maps[4].any())
        shares[Kind.WATER] = np.where(shares[Kind.WATER] > 0.5, 9, 0)
        return shares.argmax(axis=0).astype(np.uint8)

    def fluence(
        self, section: Section, absorption: FloatArray, wavelengths_nm: Sequence[float], device: Device
    ) -> FloatArray:
        shape = np.rint(section.size_mm / LIGHT_PIXEL_MM).astype(int).tolist()
        filled = shrink(section.depth_mm > 0, shape)
        tissue: BoolArray = filled >= 0.5
        reduced = shrink(section.maps[-1], shape) / np.maximum(filled, 0.5) * tissue
        spacing_mm, g = (section.size_mm[0] / shape[0], PLANE_THICKNESS_MM, section.size_mm[1] / shape[1]), 0.9
        media = [
            Medium(
                each[:, None], reduced[:, None] * np.float32(factor / (1 - g)), g, spacing_mm, device.tissue.margin_mm
            )
            for each, factor in zip(
                shrink(absorption * section.shading, shape),
                spectra.scattering_factor(wavelengths_nm, section.scattering_power),
                strict=True,
            )
        ]
        if self.monte_carlo:
            seed = int(self.rng.integers(2**62))
            found = [transport(medium.with_anisotropy(0.8), device.scanner, PHOTONS, seed)[0] for medium in media]
            found = [blur(each[:, 0] * tissue, (0.7, 0.7)) / (blur(tissue, (0.7, 0.7)) + 1e-9) for each in found]
        else:
            diffusion = Diffusion(media[0], device.scanner, RAYS)
            depth_mm = shrink(section.depth_mm.clip(0), shape)
            correction = DEEP_RATIO + self.rng.uniform(*SURFACE_EXCESS) * np.exp(-depth_mm / SURFACE_MM)
            found = [diffusion.fluence(medium, 5e-5)[:, 0] * correction for medium in media]
        nearest = ndimage.distance_transform_edt(~tissue, return_distances=False, return_indices=True)
        return np.exp(enlarge(np.log(np.maximum(found, 1e-9), dtype=np.float32)[:, *nearest], section.shape))

    def traces(self, pressure: FloatArray, speed_spread: float) -> FloatArray:
        """(image, element, sample), with no noise. The speed of sound is off by about this share."""
        rng, detectors = self.rng, self.built.scanner.detectors
        speed = SPEED_M_S * (1 + rng.normal(0, speed_spread))
        series = record(pressure[:, :, None], self.fine, self.built, Speeds(speed))
        water_mm = (detectors.radius_mm or 0) - (10 if self.in_bath else detectors.centre_mm[0] - 3)
        return attenuated(series, rng.uniform(0.15, 0.6), water_mm).data[0]
