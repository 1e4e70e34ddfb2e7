"""Filtered back-projection, for any array."""

import numpy as np

from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.progress import Progress, silent


class Backprojection:
    """image = Aᵀ (ramp × trust × projections), where A is `Whitening.sound`."""

    def __init__(self, whitening: Whitening, speeds: Speeds, envelope: bool = False) -> None:
        self._sound, self._envelope = whitening.sound(speeds, whitening.ramp * whitening.trust), envelope

    def images(self, projections: Array, progress: Progress = silent) -> FloatArray:
        """(z, y, x, image)"""
        return (
            abs(self.analytic(projections, progress)) if self._envelope else self._sound.adjoint(projections, progress)
        )

    def analytic(self, projections: Array, progress: Progress = silent) -> Array:
        """Complex: the images, plus i times those of the traces' Hilbert transforms."""
        real, imaginary = np.split(self._sound.adjoint(np.dstack([projections, -1j * projections]), progress), 2, -1)
        return real + 1j * imaginary
