"""The gain that best scales a prediction to a measurement, and how sure it is."""

from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError

LEAST_AGREEMENT = 0.15
LIGHT_ERROR = 0.03  # by which Monte Carlo programs differ on one description of a scanner's light
SMALLEST_SHARE = 0.002  # of the predicted power, below which a region says nothing of the gain
UNLIKE_PHANTOM = (
    "The scan does not look like the phantom that the regions describe. "
    "Check that they lie on its image, and check the device."
)


class GainFit(NamedTuple):
    gains: FloatArray
    """By wavelength."""
    uncertainty: float
    """Relative. It leaves out any error that all the phantom's stated values share."""
    by_region: dict[int, float]
    """The gain that each label asks for, over the common one."""
    agreement: float
    """The correlation of the prediction with the measurement."""


def fit_gain(parts: dict[int, FloatArray], measured: FloatArray) -> GainFit:
    """`parts` is each label's share of the prediction. All are (sample, wavelength)."""
    measured = measured.astype(float)
    predicted = np.sum(list(parts.values()), axis=0, dtype=float)
    gains = (predicted * measured).sum(axis=0) / np.square(predicted).sum(axis=0).clip(1e-300)
    fitted = predicted * gains
    agreement = float(np.sqrt(np.square(fitted).sum() / np.square(measured).sum().clip(1e-300)))
    if gains.min() <= 0 or agreement < LEAST_AGREEMENT:
        raise QpaiError(UNLIKE_PHANTOM)
    columns = np.array([(part * gains).ravel() for part in parts.values()])
    factors = np.linalg.lstsq(columns @ columns.T, columns @ measured.ravel())[0]
    shares = np.square(columns).sum(axis=1) / np.square(columns).sum()
    telling = {n: float(f) for n, f, share in zip(parts, factors, shares, strict=True) if n and share > SMALLEST_SHARE}
    # Regions disagree by the errors that the model makes in them. A poor fit leaves more room, however few they are.
    spread = np.mean([(factor - 1) ** 2 for factor in telling.values()] or [0])
    misfit = (1 / agreement**2 - 1) / 64
    return GainFit(gains, float(np.sqrt(spread + misfit + LIGHT_ERROR**2)), telling, agreement)
