"""What every quantification model records, and what an estimator returns."""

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
from napari_qpai.devices.device import DATA, Device
from napari_qpai.quantification.methods import MethodName
from napari_qpai.quantification.noise import NoiseLevel

MODELS = DATA / "models"
NETWORK = MODELS / "images.npz"


class ModelHeader(Settings):
    format_version: Literal[1, 2] = 2
    """Version 2 changed the default method's arrays, and not the paper's."""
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
    assumed: str = ""
    """What stood in for an unknown gain, if that was not the observation's assumed background."""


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


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
