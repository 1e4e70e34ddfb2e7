"""The error that an uncertain gain gives all absorption alike."""

import numpy as np

from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN
from napari_qpai.quantification.observation import Observation


def gain_error(observation: Observation) -> float:
    """As a median relative error. An unknown gain is as wrong as the background that was assumed in its place."""
    if assumed := observation.assumed_per_cm:
        possible = np.geomspace(*observation.device.tissue.background_absorption_per_cm, 101)
        return float(np.median(abs(np.log(assumed / possible))))
    calibrated = observation.gain_is_known and not observation.settings.gain
    return calibrated * (observation.device.calibration.gain_uncertainty or 0) / SIGMA_PER_MEDIAN
