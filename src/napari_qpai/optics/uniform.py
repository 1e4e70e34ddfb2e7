"""The light of a device in its typical, uniform tissue."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.resampling import coarse_shape, enlarge
from napari_qpai.devices.device import Device
from napari_qpai.devices.light import Light
from napari_qpai.devices.scanner import Scanner
from napari_qpai.optics.diffusion import Diffusion
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.rays import light_frame
from napari_qpai.optics.spectra import water_per_cm
from napari_qpai.optics.windows import is_diffusive

SKETCH_PHOTONS = 100_000
SKETCH_VOXELS = 30_000


def typical(bounds: tuple[float, float]) -> float:
    return math.sqrt(bounds[0] * bounds[1])


def uniform_medium(
    device: Device, shape: tuple[int, ...], spacing_mm: tuple[float, ...], tissue: BoolArray | None = None
) -> Medium:
    """The device's typical tissue, in the whole image or within an outline."""
    ranges = device.tissue
    inside = np.ones(shape, np.float32) if tissue is None else tissue.astype(np.float32)
    absorption = typical(ranges.background_absorption_per_cm) * inside
    scattering = typical(ranges.reduced_scattering_per_cm) / (1 - ranges.anisotropy) * inside
    return Medium(absorption, scattering, ranges.anisotropy, spacing_mm, ranges.margin_mm)


def sketch_fluence(medium: Medium, device: Device, progress: Progress = silent) -> FloatArray:
    """A quick, smooth fluence on the medium's grid: for looking at, and for finding the tissue."""
    coarse = medium.shrunk(coarse_shape(medium.shape, medium.spacing_mm, 0.4, SKETCH_VOXELS))
    if is_diffusive(coarse):
        fluence = Diffusion(coarse, device.scanner, rays=10_000).fluence(coarse)
    else:
        fixed = device.scanner.but(swept=False)
        fluence = transport(coarse.with_anisotropy(0.7), fixed, SKETCH_PHOTONS, 0, progress=progress)[0]
        fluence = ndimage.gaussian_filter(fluence, 0.8, mode="nearest")
    if device.scanner.swept:
        fluence = fluence[:, [fluence.shape[1] // 2]]
    return np.exp(enlarge(np.log(np.maximum(fluence, 1e-12)), medium.shape))


def bath_transmission(device: Device, medium: Medium, water_per_cm: float) -> float:
    """The share of the light that crosses the water between a bath's lights and the medium's box."""
    if device.tissue.coupling != "bath":
        return 1.0
    starts = np.array([light.position_mm for light in device.scanner.emitters]) + medium.origin_mm(device.scanner)
    directions = np.array([light_frame(light)[0] for light in device.scanner.emitters]) + 1e-12
    path_mm = ((medium.box_mm[:, None] - starts) / directions).min(axis=0).max(axis=1).clip(0, 2000)
    return float(
        np.average(np.exp(-water_per_cm * path_mm / 10), weights=[light.energy for light in device.scanner.emitters])
    )


def arriving_light(
    device: Device, shape: tuple[int, ...], spacing_mm: tuple[float, ...], wavelengths_nm: Sequence[float]
) -> FloatArray:
    """By wavelength, the share that a bath's water lets through to the image's box."""
    box = Medium(np.broadcast_to(np.float32(0), shape), 0, 0, spacing_mm, device.tissue.margin_mm)
    return np.array([bath_transmission(device, box, water) for water in water_per_cm(wavelengths_nm)], np.float32)


def depth_below_surface(tissue: BoolArray, spacing_mm: tuple[float, ...]) -> FloatArray:
    """The distance to the nearest voxel of water, or to above the image. Zero in the water."""
    if tissue.all():
        depth_mm = np.arange(1, len(tissue) + 1, dtype=np.float32) * spacing_mm[0]
        return np.broadcast_to(depth_mm[:, None, None], tissue.shape)
    return ndimage.distance_transform_edt(np.pad(tissue, ((1, 0), (0, 0), (0, 0))), spacing_mm)[1:].astype(np.float32)


def point_source_fluence(device: Device, distances_mm: FloatArray, seed: int) -> FloatArray:
    """The fluence of an isotropic point source deep in the typical tissue, in 1/cm²."""
    cells, photons = 81, 400_000
    size_mm = 2.6 * distances_mm.max() / cells
    medium = uniform_medium(device, (cells,) * 3, (size_mm,) * 3).with_anisotropy(0.8)
    # Averaged over spherical shells, a pencil beam's fluence is that of an isotropic source.
    pencil = Scanner(origin="centre", lights=(Light(shape="disc", size_mm=(0, 0)),))
    fluence = transport(medium, pencil, photons, seed)[0]
    radius = np.linalg.norm(np.indices(medium.shape) - cells // 2, axis=0)
    shells, index = np.rint(radius).astype(int), np.arange(2, cells // 2)
    spread = ndimage.mean(fluence * (radius * size_mm / 10) ** 2, shells, index)  # r² G, which varies slowly
    lit = spread > 0
    known_mm, known = np.append(0, index[lit] * size_mm), np.append(1 / (4 * np.pi), spread[lit])
    return np.exp(np.interp(distances_mm, known_mm, np.log(known), right=-60)) / (distances_mm / 10) ** 2
