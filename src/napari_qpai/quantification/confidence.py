"""The confidence measures of Gröhl et al. 2018, section 2.2."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from napari_qpai.core.arrays import FloatArray

SIGMA_PER_MEDIAN = 1.483  # of the size of a normal error


class Moments(NamedTuple):
    mean: float
    std: float

    @classmethod
    def of(cls, values: FloatArray) -> Self:
        finite = values[np.isfinite(values)]
        return cls(float(finite.mean(dtype=float)), float(finite.std(dtype=float)) or 1) if finite.size else cls(0, 1)


def aleatoric_confidence(cnr: FloatArray, reference: Moments) -> FloatArray:
    """Eq. 2. `reference` holds the moments over the scan, or over the test set when reproducing the paper."""
    return (cnr - reference.mean) / reference.std


def interval_confidence(width: FloatArray, reference: Moments) -> FloatArray:
    """Eq. 3: a narrow predicted interval scores high. The width is taken on the labels' logarithmic scale."""
    return -(width - reference.mean) / reference.std


def fluence_error(estimated: FloatArray, true: FloatArray) -> FloatArray:
    """Eq. 4."""
    return abs(estimated - true) / true


def error_confidence(predicted_error: FloatArray, training: Moments) -> FloatArray:
    """Eq. 5: a small predicted error scores high. `training` holds the moments of the training errors."""
    return -(predicted_error - training.mean) / training.std


def combine(measures: Mapping[str, FloatArray], reference: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """The three confidences, from "cnr", "width" and "error_confidence", standardised over the `reference` voxels."""
    aleatoric = aleatoric_confidence(measures["cnr"], Moments.of(reference["cnr"]))
    interval = interval_confidence(measures["width"], Moments.of(reference["width"]))
    epistemic = (interval + measures["error_confidence"]) / 2  # eq. 6
    joint = (aleatoric + epistemic) / 2  # eq. 7
    return {"confidence_epistemic": epistemic, "confidence_aleatoric": aleatoric, "confidence_joint": joint}


def absolute_confidence(expected_error: FloatArray) -> FloatArray:
    """The default method's scale, which compares across scans: 0 is an error of 100%, 1 of 10% and 2 of 1%."""
    return -np.log10(expected_error)
