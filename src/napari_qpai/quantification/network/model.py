"""The shipped network, and the scale of its errors."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.model_file import read_model_file
from napari_qpai.core.settings import Settings
from napari_qpai.learning.runtime import Network as Runtime
from napari_qpai.quantification.models import NETWORK
from napari_qpai.quantification.network.planes import Network


class ErrorScale(Settings):
    """median error = factor × (the network's own)^power × (1 + disagreement / its own)^weight

    The disagreement is that between a plane's estimate and its mirror image's, which grows on unfamiliar input.
    """

    factor: float = 1
    power: float = 1
    weight: float = 0
    width: float = 1.5
    """The 68% interval's half-width, over the median error."""

    @staticmethod
    def terms(log_error: FloatArray, disagreement: FloatArray) -> tuple[FloatArray, FloatArray]:
        log_error = log_error.clip(-20, 20)
        return log_error, np.log1p(disagreement / np.exp(log_error))

    def error(self, log_error: FloatArray, disagreement: FloatArray) -> FloatArray:
        own, unfamiliar = self.terms(log_error, disagreement)
        return self.factor * np.exp(self.power * own + self.weight * unfamiliar)


class NetworkHeader(Settings):
    format_version: Literal[1] = 1
    channels: tuple[str, ...]
    features: tuple[str, ...]
    outputs: tuple[str, ...]
    cohorts: int
    steps: int
    absorption: ErrorScale = ErrorScale()
    so2: ErrorScale = ErrorScale()
    noise: ErrorScale = ErrorScale()
    gain_spread: float = 0.3
    """The median error in the log gain that the network infers."""
    gain_error: float = 0.3
    """The median error in the log absorption that a whole scan shares, if its gain is unknown."""


class Model(NamedTuple):
    header: NetworkHeader
    network: Network


@cache
def shipped_model() -> Model:
    header, arrays = read_model_file(NETWORK, NetworkHeader)
    return Model(header, Runtime(arrays["graph"].tobytes(), threads=1))
