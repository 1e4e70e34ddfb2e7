"""What every quantification model records, and which shipped one suits a device."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.notes import Note
from napari_qpai.core.settings import Settings
from napari_qpai.devices.device import DATA, Device, built_in_devices, load_device
from napari_qpai.quantification.methods import METHODS, MethodName
from napari_qpai.quantification.noise import NoiseLevel
from napari_qpai.quantification.observation import Observation

MODELS = DATA / "models"
SIMILAR_SPACING = 1.6


class ModelHeader(Settings):
    format_version: Literal[1] = 1
    method: MethodName
    device: Device | None
    """With its tissue ranges and grid. None for the model that serves any device."""
    seed: int
    training_scans: int
    scores: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """On validation scans that took no part in training."""


@dataclass(eq=False)
class Findings:
    """What an estimator returns."""

    maps: dict[str, FloatArray]
    """All of them, by their names in `QUANTITIES`: (wavelength, z, y, x), or (z, y, x) if they are unmixed."""
    region: BoolArray
    """The default region, as (z, y, x)."""
    noise: list[NoiseLevel]
    gains: FloatArray
    notes: list[Note]
    """The most important first."""
    fitted: dict[str, FloatArray] = field(default_factory=dict)
    internals: dict[str, FloatArray] = field(default_factory=dict)


def stored_array(
    arrays: Mapping[str, Array], name: str, shape: tuple[int, ...], *, positive: bool = False
) -> FloatArray:
    array = arrays.get(name, np.empty(0))
    if (
        array.shape != shape
        or array.dtype.kind != "f"
        or not (abs(array.astype(float)) < 1e30).all()
        or (positive and array.min() <= 0)
    ):
        raise QpaiError(f"The model's array '{name}' is missing or damaged.")
    return array.astype(np.float32)


def model_path(observation: Observation) -> Path:
    """The user's model, or else one shipped for these lights, this tissue and such a grid, or else the general one."""
    device, settings = observation.stated_device, observation.settings
    if settings.model:
        return settings.model
    general = METHODS[settings.method].general_model
    for name in built_in_devices():
        known, path = load_device(name), MODELS / f"{name}.{settings.method}.npz"
        suits = not general or similar_grid(known, observation)
        if suits and path.exists() and known.scanner.lights_like(device.scanner) and known.tissue == device.tissue:
            return path
    if not general:
        raise QpaiError(
            f"The {settings.method}'s method has no model for device {device.name}. "
            f"Use the default method, or make one with qpai train --method {settings.method}."
        )
    return MODELS / general


def similar_grid(trained_for: Device, observation: Observation) -> bool:
    """Whether both are 2D or both 3D, with about the same voxel size."""
    planar = observation.shape[1] == 1
    ratios = np.divide(observation.spacing_mm, trained_for.simulator.grid.spacing_mm)[:: 2 if planar else 1]
    return planar == (trained_for.simulator.grid.shape[1] == 1) and bool(
        abs(np.log(ratios)).max() < np.log(SIMILAR_SPACING)
    )


def check_model(header: ModelHeader, device: Device, method: str, path: Path) -> None:
    if header.method != method:
        raise QpaiError(f"{path.name} is a model for --method {header.method}, not {method}.")
    if header.device and not header.device.scanner.lights_like(device.scanner):
        raise QpaiError(
            f"The model was trained for device {header.device.name}, whose lights differ from {device.name}'s."
        )


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
