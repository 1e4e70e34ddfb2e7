"""Trees that predict a voxel's error, with the scale that held-out scans gave them."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.trees import Trees
from napari_qpai.quantification.models import stored_array
from napari_qpai.quantification.pressure.features import Columns, as_matrix


class ErrorModel(NamedTuple):
    features: tuple[str, ...]
    trees: Trees
    """Their score is the log of the median error."""
    calibration: FloatArray
    """A factor and a power for that error."""

    def predict(self, columns: Columns) -> FloatArray:
        if unknown := [name for name in self.features if name not in columns]:
            raise QpaiError(f"The model is from another release: it needs the feature '{unknown[0]}'. Train it anew.")
        score = self.trees.predict_serial(as_matrix(columns, self.features))
        return self.calibration[0] * np.exp((self.calibration[1] * score).clip(-20, 20))

    def to_arrays(self, name: str) -> dict[str, Array]:
        return {
            f"{name}.features": np.array(self.features),
            f"{name}.calibration": self.calibration,
        } | self.trees.to_arrays(name)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> Self:
        features = arrays.get(f"{name}.features", np.empty(0))
        if features.dtype.kind != "U" or features.ndim != 1:
            raise QpaiError(f"The model's array '{name}.features' is missing or damaged.")
        calibration = stored_array(arrays, f"{name}.calibration", (2,), positive=True)
        return cls(tuple(features.tolist()), Trees.from_arrays(arrays, name, len(features)), calibration)


def beyond_noise(error: FloatArray, noise: FloatArray) -> FloatArray:
    """The part of an error that noise does not cause. It tends to √(error² − noise²), but stays positive."""
    return error * (error / np.hypot(error, noise))
