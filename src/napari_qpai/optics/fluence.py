"""The fluence in a given box of tissue."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device, load_device
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.rays import share_entering
from napari_qpai.optics.settings import HIGHEST_PER_CM, FluenceSettings
from napari_qpai.optics.spectra import REFERENCE_NM, scattering_factor
from napari_qpai.optics.uniform import typical
from napari_qpai.optics.windows import diffuse_once, is_diffusive, weight_windows

MOST_VOXELS = 400**3
PLANE_THICKNESS_MM = 2.0
CLEAR_PER_CM = 1  # the most reduced scattering that diffusion may treat as none


def simulate_fluence(
    absorption: Volume,
    device: Device | str | Path,
    settings: FluenceSettings | None = None,
    *,
    scattering_per_cm: FloatArray | None = None,
    progress: Progress = silent,
) -> Volume:
    """The fluence per unit of delivered energy in exactly this box. Its note says how it was made.

    `scattering_per_cm` has a value for each voxel, or for each wavelength and voxel. A 2D image is the middle
    of a block that goes on, unchanged, for the device's margin either side in y.
    """
    device, settings = load_device(device), settings or FluenceSettings()
    g = device.tissue.anisotropy if settings.anisotropy is None else settings.anisotropy
    if "t" in absorption.axes:
        raise QpaiError(f"{absorption.name} has several frames. Give one absorption image.")
    if absorption.data.size > MOST_VOXELS:
        raise QpaiError(f"{absorption.name} has more than the limit of {MOST_VOXELS:,} voxels. Crop or bin it.")
    spacing, margin = spacing_zyx(absorption), (0, device.tissue.margin_mm[1] * ("y" not in absorption.axes), 0)
    images = _by_wavelength("absorption", absorption.data, absorption)

    scattering: FloatArray
    if scattering_per_cm is None:
        scattering = np.resize(_uniform_scattering(absorption, device, settings, g), len(images)).astype(np.float32)
        stated = f"{', '.join(f'{value:.4g}' for value in scattering)} per cm"
    elif settings.scattering_per_cm is None:
        scattering, stated = _by_wavelength("scattering", scattering_per_cm, absorption), "by voxel"
    else:
        raise QpaiError("The scattering is given both as one number and by voxel. Give one of them.")

    fluence = np.empty(images.shape, np.float32)
    for n, image in enumerate(images):
        medium = Medium(image, scattering[n], g, spacing, margin)
        fluence[n] = _solve(medium, device, settings, part(progress, n / len(images), (n + 1) / len(images)))
    sampled = (
        f"Monte Carlo with {settings.photons:,} photons{' a slice' * device.scanner.swept} and seed {settings.seed}"
    )
    method = "Diffusion" if settings.solver == "diffusion" else sampled
    note = f"{method}; device {device.name}; scattering {stated}; anisotropy {g:g}."
    return replace(absorption, data=fluence.reshape(absorption.data.shape), name="fluence", unit="1/cm²", note=note)


def spacing_zyx(volume: Volume) -> tuple[float, ...]:
    """The voxel size, with a 2D image taken as one slice."""
    spacing = volume.known_spacing_mm()
    return spacing if len(spacing) == 3 else (spacing[0], PLANE_THICKNESS_MM, spacing[1])


def shape_zyx(volume: Volume) -> tuple[int, ...]:
    shape = volume.spatial_shape
    return shape if len(shape) == 3 else (shape[0], 1, shape[1])


def _by_wavelength(name: str, image: FloatArray, like: Volume) -> FloatArray:
    """Checked coefficients as (wavelength, z, y, x)."""
    image = np.ascontiguousarray(image, np.float32)
    if image.shape not in (like.data.shape, like.spatial_shape):
        raise QpaiError(f"The {name} has shape {image.shape}, but the absorption has {like.data.shape}.")
    if wrong := np.count_nonzero(~((image >= 0) & (image <= HIGHEST_PER_CM))):
        raise QpaiError(f"The {name} must lie between 0 and {HIGHEST_PER_CM} per cm, but {wrong:,} values do not.")
    return np.broadcast_to(image, like.data.shape).reshape(-1, *shape_zyx(like))


def _uniform_scattering(absorption: Volume, device: Device, settings: FluenceSettings, g: float) -> FloatArray:
    if settings.scattering_per_cm is not None:
        return np.array([settings.scattering_per_cm])
    if "w" in absorption.axes and not absorption.wavelengths_nm:
        raise QpaiError(f"{absorption.name} states no wavelengths. Give them, or give the scattering.")
    factors = scattering_factor(absorption.wavelengths_nm or [REFERENCE_NM], sum(device.tissue.scattering_power) / 2)
    return factors * typical(device.tissue.reduced_scattering_per_cm) / (1 - g)


def _solve(medium: Medium, device: Device, settings: FluenceSettings, progress: Progress) -> FloatArray:
    progress(0, "Simulating light")
    share_entering(device.scanner, medium)  # refuses a device whose light misses the box
    if settings.solver == "monte-carlo":
        photons = settings.photons * (medium.shape[1] if device.scanner.swept else 1)
        windows = weight_windows(medium, device.scanner) if settings.windows else None
        return transport(
            medium, device.scanner, photons, settings.seed, windows=windows, progress=progress
        ).fluence_per_cm2
    if (device.scanner.swept and medium.shape[1] > 1) or not is_diffusive(medium):
        raise QpaiError("Diffusion needs fixed lights and strong scattering in thick tissue. Use Monte Carlo.")
    neglected = medium.per_voxel(medium.scattering_per_cm)[~medium.scatters]
    if neglected.max(initial=0) * (1 - medium.anisotropy) > CLEAR_PER_CM:
        raise QpaiError("The scattering varies too much within the tissue for diffusion. Use Monte Carlo.")
    return diffuse_once(medium, device.scanner)
