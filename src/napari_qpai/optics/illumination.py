"""The first link of the chain: from absorption to initial pressure."""

from dataclasses import dataclass

import numpy as np

from napari_qpai.core.arrays import FloatArray

DARKEST_PER_CM2 = np.float32(1e-12)


@dataclass(frozen=True, eq=False)
class Illumination:
    """pressure = gain × absorption × fluence, for a fluence that is held fixed. It is its own adjoint."""

    fluence_per_cm2: FloatArray
    gain: FloatArray | float = 1.0
    """It broadcasts against the fluence."""

    def forward(self, absorption_per_cm: FloatArray) -> FloatArray:
        return self.gain * absorption_per_cm * self.fluence_per_cm2

    adjoint = forward

    def inverse(self, pressure: FloatArray) -> FloatArray:
        return pressure / self.gain / np.maximum(self.fluence_per_cm2, DARKEST_PER_CM2)
