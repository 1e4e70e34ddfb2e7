"""The fluence in a given box of tissue."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.device import Device, load_device
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.settings import Settings
from napari_qpai.core.volume import Volume
from napari_qpai.optics.diffusion import Diffusion
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.windows import is_diffusive, weight_windows

MOST_VOXELS = 400**3
HIGHEST_PER_CM = 10_000
PLANE_THICKNESS_MM = 2.0


class FluenceSettings(Settings):
    scattering_per_cm: Annotated[float, Field(ge=0, le=HIGHEST_PER_CM)] | None = None
    """The scattering coefficient, not the reduced one. Otherwise the device's typical tissue."""
    anisotropy: Annotated[float, Field(ge=0, le=0.99)] | None = None
    """The mean cosine of a deflection. Otherwise the device's."""
    photons: Annotated[int, Field(ge=1, le=10**11)] = 1_000_000
    """For a swept device, the photons for each slice."""
    seed: NonNegativeInt = 0
    solver: Literal["monte-carlo", "diffusion"] = "monte-carlo"
    windows: bool = True
    """Split photons as they go deeper: fewer photons a second, but far less noise at depth."""


def simulate_fluence(
    absorption: Volume,
    device: Device | str | Path,
    settings: FluenceSettings | None = None,
    *,
    scattering_per_cm: FloatArray | None = None,
    progress: Progress = silent,
) -> Volume:
    """The fluence per unit of delivered energy in exactly this box. `scattering_per_cm` may vary by voxel.

    A 2D image is the middle of a block that goes on, unchanged, for the device's margin either side in y.
    """
    device, settings = load_device(device), settings or FluenceSettings()
    medium = _medium(absorption, device, settings, scattering_per_cm)
    if settings.solver == "monte-carlo":
        photons = settings.photons * (medium.shape[1] if device.swept else 1)
        windows = weight_windows(medium, device) if settings.windows else None
        fluence = transport(medium, device, photons, settings.seed, windows=windows, progress=progress).fluence_per_cm2
    elif (device.swept and medium.shape[1] > 1) or not is_diffusive(medium):
        raise QpaiError("Diffusion needs fixed lights and strong scattering in thick tissue. Use Monte Carlo.")
    else:
        fluence = Diffusion(medium, device).fluence(medium)
    return replace(absorption, data=fluence.reshape(absorption.data.shape), name="fluence", unit="1/cm²")


def spacing_zyx(volume: Volume) -> tuple[float, ...]:
    """The voxel size, with a 2D image taken as one slice."""
    spacing = volume.known_spacing_mm()
    return spacing if len(spacing) == 3 else (spacing[0], PLANE_THICKNESS_MM, spacing[1])


def shape_zyx(volume: Volume) -> tuple[int, ...]:
    shape = volume.spatial_shape
    return shape if len(shape) == 3 else (shape[0], 1, shape[1])


def _medium(absorption: Volume, device: Device, settings: FluenceSettings, scattering: FloatArray | None) -> Medium:
    if absorption.axes != absorption.spatial_axes:
        raise QpaiError(f"{absorption.name} has several wavelengths or frames. Give one absorption image.")
    if absorption.data.size > MOST_VOXELS:
        raise QpaiError(f"{absorption.name} has more than the limit of {MOST_VOXELS:,} voxels. Crop or bin it.")
    g = device.tissue.anisotropy if settings.anisotropy is None else settings.anisotropy
    uniform = settings.scattering_per_cm
    if uniform is None:
        uniform = float(np.mean(device.tissue.reduced_scattering_per_cm)) / (1 - g)

    def checked(name: str, image: FloatArray) -> FloatArray:
        image = np.asarray(image, np.float32)
        if image.shape != absorption.data.shape:
            raise QpaiError(f"The {name} has shape {image.shape}, but the absorption has {absorption.data.shape}.")
        if not ((image >= 0) & (image <= HIGHEST_PER_CM)).all():
            raise QpaiError(f"The {name} must lie between 0 and {HIGHEST_PER_CM} per cm in every voxel.")
        return image.reshape(shape_zyx(absorption))

    return Medium(
        checked("absorption", absorption.data),
        uniform if scattering is None else checked("scattering", scattering),
        g,
        spacing_zyx(absorption),
        margin_mm=(0, device.tissue.margin_mm[1] if absorption.axes == "zx" else 0, 0),
    )
