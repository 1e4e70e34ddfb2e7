"""Weights fitted to the shipped models' errors on simulations, by benchmarks/vessels_calibration.py."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import FloatArray

CALIBRATION = Path(__file__).with_name("calibration.json")


class Calibration(NamedTuple):
    gaps: FloatArray
    """For `gaps.gap_features`."""
    margins: dict[str, FloatArray]
    """For a mask and for an image: the weights of `error_budget.error_terms`, in their shape."""


@cache
def load_calibration(ndim: int) -> Calibration:
    stored = json.loads(CALIBRATION.read_text("ascii"))[f"{ndim}d"]
    return Calibration(np.array(stored["gaps"]), {source: np.array(stored[source]) for source in ("mask", "image")})
