"""The scan that a device would take of a random phantom."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.resampling import coarse_shape, enlarge
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.core.volume import Volume
from napari_qpai.devices.calibration import Noise
from napari_qpai.devices.device import Device
from napari_qpai.optics.illumination import Illumination
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.shared_paths import paths_can_be_shared, swept_fluence
from napari_qpai.optics.spectra import nearest_tabulated, water_per_cm
from napari_qpai.optics.uniform import bath_transmission
from napari_qpai.optics.windows import weight_windows
from napari_qpai.simulation.phantoms import random_phantom

GAIN_IF_UNKNOWN = 1000.0
VISIBLE_CNR = 2
PROBE_BLUR_MM = 0.6
LIGHT_VOXEL_MM = 0.25
DIFFUSIVE_ANISOTROPY = 0.85
WINDOW_POWER = 0.5  # the deepest voxels lie under the noise, and need few photons
# Photons for each wavelength at quality 1. Without weight windows they are far cheaper.
PHOTONS_WITH_WINDOWS, PHOTONS_WITHOUT_WINDOWS, SHARED_PATHS = 1_200_000, 4_000_000, 1_500_000


def simulate_scan(device: Device, seed: int, quality: float = 1, progress: Progress = silent) -> LabelledScan:
    """One random scan with its ground truth. `quality` scales the number of photons."""
    rng = np.random.default_rng(seed)
    phantom = random_phantom(device, rng)
    count, image = len(phantom.media), phantom.media[0].image
    fluence = fluences(phantom.media, device.simulator.wavelengths_nm, device, rng, quality, progress)
    absorption = np.stack([medium.absorption_per_cm[image] for medium in phantom.media])
    signal = add_noise(
        Illumination(fluence, simulated_gains(device)).forward(absorption),
        device.calibration.noise,
        rng,
    )

    visible = (signal >= device.calibration.noise.mean + VISIBLE_CNR * device.calibration.noise.std).all(axis=0)
    roi = (phantom.vessels | phantom.objects)[image] & visible
    if not roi.any():
        roi = phantom.tissue[image] & visible
    spatial = [axis for axis in range(3) if device.simulator.grid.shape[axis] > 1]
    shape = tuple(device.simulator.grid.shape[axis] for axis in spatial)
    full = (count, *shape) if count > 1 else shape
    scan = Volume(
        signal.reshape(full),
        "w" * (count > 1) + "".join("zyx"[axis] for axis in spatial),
        tuple(device.simulator.grid.spacing_mm[axis] for axis in spatial),
        device.simulator.wavelengths_nm or None,
    )
    vessels, tissue = (mask[image].reshape(shape) for mask in (phantom.vessels, phantom.tissue))
    so2 = phantom.so2[image].reshape(shape) if count > 1 else None
    truth = Truth(absorption.reshape(full), fluence.reshape(full), roi.reshape(shape), vessels, tissue, so2)
    return LabelledScan(scan, truth)


def simulated_gains(device: Device) -> FloatArray:
    """(wavelength, 1, 1, 1)"""
    gains = [device.calibration.gain_at(nm) or GAIN_IF_UNKNOWN for nm in device.simulator.wavelengths_nm or [None]]
    return np.array(gains, np.float32).reshape(-1, 1, 1, 1)


def fluences(
    media: list[Medium],
    wavelengths_nm: Sequence[float],
    device: Device,
    rng: np.random.Generator,
    quality: float,
    progress: Progress,
) -> FloatArray:
    """(wavelength, z, y, x), less what the water of a bath absorbs on the way."""
    parts = (part(progress, n / len(media), (n + 1) / len(media)) for n in range(len(media)))
    found = np.stack(
        [simulate_light(medium, device, int(rng.integers(2**62)), quality, next(parts)) for medium in media]
    )
    for light, water in zip(found, water_per_cm(nearest_tabulated(wavelengths_nm)), strict=True):
        light *= bath_transmission(device, media[0], water)
    return found


def fine_fluence(
    media: list[Medium],
    wavelengths_nm: Sequence[float],
    device: Device,
    rng: np.random.Generator,
    quality: float,
    progress: Progress,
) -> FloatArray:
    """For voxels so small that each would see few photons: simulated on a coarser grid, and interpolated."""
    first = media[0]
    shape = coarse_shape(first.shape, first.spacing_mm, LIGHT_VOXEL_MM, 128**3)
    coarse = [replace(medium.shrunk(shape), padding=(0, 0, 0)) for medium in media]
    if device.scanner.origin == "centre":  # the image's centre, which padding below it must not move
        lift = (-first.padding[0] * first.spacing_mm[0] / 2, 0, 0)
        device = device.but(scanner={"lights": tuple(light.moved(0, lift) for light in device.scanner.emitters)})
    found = fluences(coarse, wavelengths_nm, device, rng, quality, progress)
    return np.exp(enlarge(np.log(np.maximum(found, 1e-12)), first.shape))[:, *first.image]


def simulate_light(
    medium: Medium, device: Device, seed: int, quality: float, progress: Progress = silent
) -> FloatArray:
    """Monte Carlo fluence, with the shortcuts that make many scans affordable."""
    shared = int(PROBE_BLUR_MM / medium.spacing_mm[1] + 1e-6) if device.scanner.swept and medium.shape[1] > 1 else 0
    if paths_can_be_shared(medium, device.scanner):
        step_mm = 0.6 * min(medium.spacing_mm)
        return swept_fluence(medium, device.scanner, math.ceil(SHARED_PATHS * quality), seed, step_mm, shared, progress)
    windows = weight_windows(medium, device.scanner, WINDOW_POWER)
    photons = PHOTONS_WITHOUT_WINDOWS
    if windows is not None:
        photons, medium = PHOTONS_WITH_WINDOWS, medium.with_anisotropy(DIFFUSIVE_ANISOTROPY)
    count = math.ceil(photons * quality * (medium.shape[1] / (2 * shared + 1) / 3 if shared else 1))
    return transport(medium, device.scanner, count, seed, windows=windows, shared_slices=shared, progress=progress)[0]


def add_noise(signal: FloatArray, noise: Noise, rng: np.random.Generator) -> FloatArray:
    """The noise model of Gröhl et al. 2018, section 2.3."""
    noisy = signal * rng.normal(1, noise.relative, signal.shape) + rng.normal(noise.mean, noise.std, signal.shape)
    return (np.maximum(noisy, 0) if noise.clipped else noisy).astype(np.float32)
