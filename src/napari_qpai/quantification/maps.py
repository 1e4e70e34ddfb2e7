"""The maps that every estimator of the default method returns, from its estimates and their errors.

Errors are medians: half of such voxels are more wrong. Absorption's are relative, and sO2's are differences.
"""

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN, absolute_confidence

WIDEST = 20  # the interval's half-width in log, so that its ends fit in float32


def absorption_maps(
    absorption: FloatArray, aleatoric: FloatArray, epistemic: FloatArray, width_per_error: float = SIGMA_PER_MEDIAN
) -> dict[str, FloatArray]:
    """joint² = aleatoric² + epistemic², and the 68% interval is absorption × exp(±width_per_error × joint).

    Both errors must be positive. The default `width_per_error` is that of normal errors.
    """
    joint = np.hypot(aleatoric, epistemic)
    factor = np.exp(np.minimum(width_per_error * joint, WIDEST))
    return {
        "absorption": absorption,
        "absorption_low": absorption / factor,
        "absorption_high": absorption * factor,
        "confidence_epistemic": absolute_confidence(epistemic),
        "confidence_aleatoric": absolute_confidence(aleatoric),
        "confidence_joint": absolute_confidence(joint),
        "expected_error": joint,
    }


def so2_maps(
    so2: FloatArray,
    error: FloatArray,
    total_g_per_l: FloatArray,
    linear: FloatArray,
    blood: BoolArray,
    width_per_error: float = SIGMA_PER_MEDIAN,
) -> dict[str, FloatArray]:
    """NaN outside `blood`. `linear` comes from `oxygenation.linear_so2`."""
    found = {
        "so2": so2,
        "so2_low": np.maximum(so2 - width_per_error * error, 0),
        "so2_high": np.minimum(so2 + width_per_error * error, 1),
        "so2_expected_error": error,
        "confidence_so2": absolute_confidence(error),
        "so2_linear": linear,
        "oxyhaemoglobin": so2 * total_g_per_l,
        "deoxyhaemoglobin": (1 - so2) * total_g_per_l,
        "total_haemoglobin": total_g_per_l,
    }
    return {name: np.where(blood, image, np.float32(np.nan)) for name, image in found.items()}
