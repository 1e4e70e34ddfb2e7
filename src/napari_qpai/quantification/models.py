"""What every quantification model records, and which shipped one suits a device."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.device import DATA, Device, built_in_devices, load_device
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.settings import Settings
from napari_qpai.quantification.noise import NoiseLevel
from napari_qpai.quantification.settings import QuantifySettings

MODELS = DATA / "models"


class ModelHeader(Settings):
    format_version: Literal[1] = 1
    method: Literal["default", "paper"]
    device: Device | None
    """With its tissue ranges and grid. None for the model that serves any device."""
    seed: int
    training_scans: int
    scores: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """On validation scans that took no part in training."""


@dataclass(eq=False)
class Findings:
    """What a method returns. Maps have the observation's axes."""

    maps: dict[str, FloatArray]
    noise: list[NoiseLevel]
    noise_error: FloatArray
    """The relative standard deviation that noise alone gives the absorption."""
    gains: FloatArray
    notes: list[str]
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


def model_path(device: Device, settings: QuantifySettings) -> Path:
    """The user's model, or else one shipped for these lights and this tissue, or else the one for any device."""
    if settings.model:
        return settings.model
    for name in built_in_devices():
        known, path = load_device(name), MODELS / f"{name}.{settings.method}.npz"
        if path.exists() and known.lights_like(device) and known.tissue == device.tissue:
            return path
    if settings.method == "paper":
        raise QpaiError(
            f"The paper's method has no model for device {device.name}. "
            "Use the default method, or make one with qpai train --method paper."
        )
    return MODELS / "any.default.npz"


def check_model(header: ModelHeader, device: Device, method: str, path: Path) -> None:
    if header.method != method:
        raise QpaiError(f"{path.name} is a model for --method {header.method}, not {method}.")
    if header.device and not header.device.lights_like(device):
        raise QpaiError(
            f"The model was trained for device {header.device.name}, whose lights differ from {device.name}'s."
        )


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
