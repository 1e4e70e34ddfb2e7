"""The trained models for 2D or for 3D images, and their file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.model_file import read_model_file, write_model_file
from napari_qpai.core.settings import Settings
from napari_qpai.core.trees import Trees
from napari_qpai.devices.device import DATA
from napari_qpai.vessels.candidates import FEATURE_COUNT
from napari_qpai.vessels.convnet import Weights, weight_shapes
from napari_qpai.vessels.settings import Costs


class Header(Settings):
    kind: Literal["vessels"]
    version: Literal[1]
    ndim: Literal[2, 3]
    costs: Costs
    training: str


@dataclass(frozen=True, eq=False)
class VesselModel:
    ndim: int
    regressor: Weights
    classifier: Trees
    """It gives calibrated log odds."""
    costs: Costs
    training: str
    """What it was trained on."""

    def save(self, path: Path) -> None:
        header = Header.model_validate(
            {"kind": "vessels", "version": 1, "ndim": self.ndim, "costs": self.costs, "training": self.training}
        )
        weights = {f"regressor.{name}": matrix.astype(np.float16) for name, matrix in self.regressor.items()}
        write_model_file(path, header, weights | self.classifier.to_arrays("classifier"))


def shipped_model_path(ndim: int) -> Path:
    return DATA / "models" / f"vessels-{ndim}d.npz"


def load_model(ndim: int, path: Path | None = None) -> VesselModel:
    path = path or shipped_model_path(ndim)
    header, arrays = read_model_file(path, Header)
    if header.ndim != ndim:
        raise QpaiError(f"{path.name} is a model for {header.ndim}D images, but this one is {ndim}D.")
    weights = {}
    for name, shape in weight_shapes(ndim).items():
        matrix = arrays.get(f"regressor.{name}", np.empty(0))
        if matrix.shape != shape or matrix.dtype != np.float16 or not np.isfinite(matrix).all():
            raise QpaiError(f"{path.name} is damaged: the regressor's layer '{name}' is missing or wrong.")
        weights[name] = matrix.astype(np.float32, order="C")
    classifier = Trees.from_arrays(arrays, "classifier", FEATURE_COUNT)
    return VesselModel(ndim, weights, classifier, header.costs, header.training)
