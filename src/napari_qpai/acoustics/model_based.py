"""Model-based reconstruction: the non-negative image whose sound best matches the recording."""

import numpy as np

from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.acoustics.total_variation import denoise
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.resampling import blur
from napari_qpai.core.threads import map_threads

PENALTY = 0.06  # of the back-projection's local size; benchmarks/acoustics_accuracy.py tries others
LOCAL_PIXELS = 12
DENOISING_ROUNDS = 3


class ModelBased:
    """Minimises ½‖W (A x − projections)‖² + Σ λ |∇x| over x ≥ 0, by FISTA.

    W² is ramp × trust, which makes Aᵀ W² A nearly the identity, so few steps are needed. The gradient spans a frame's
    wavelengths. λ follows the size of the back-projection nearby, as its artefacts do, so faint structures survive.
    """

    def __init__(
        self, whitening: Whitening, speeds: Speeds, wavelengths: int, steps: int, regularisation: float
    ) -> None:
        field, elements = whitening.field, whitening.acquisition.elements
        # Above this frequency the elements are too sparse for the field of view, and the ramp would raise streaks.
        distance_mm = np.linalg.norm(elements.positions_mm - field.centre_mm, axis=1).mean()
        sparse_mhz = whitening.speed_m_s / 1000 * distance_mm / elements.pitch_mm / field.size_mm.max()
        cap = (1 + (whitening.window.frequencies_mhz / sparse_mhz) ** 2) ** ((1 - field.dimensions) / 2)
        weights = np.sqrt(whitening.ramp * whitening.trust * cap)
        self._sound, self._weights = whitening.sound(speeds, weights), weights.astype(np.float32)[:, None]
        self._shape, self._steps, self._penalty = (wavelengths, *field.shape), steps, PENALTY * regularisation

    def images(self, projections: Array, progress: Progress = silent) -> FloatArray:
        """(z, y, x, image)"""
        wavelengths, *shape = self._shape
        # Each frame is scaled to about 1, which keeps squares within float32 whatever the data's unit.
        sizes = abs(projections).max(axis=(0, 1)).reshape(-1, wavelengths).max(axis=1).clip(1e-30).repeat(wavelengths)
        wanted = projections * (self._weights / sizes)
        gradient = self._adjoint(-wanted)
        energy = blur(np.square(gradient).sum(axis=1), (LOCAL_PIXELS,) * 3)
        penalty = self._penalty * np.sqrt(energy + 0.05 * energy.mean(axis=(1, 2, 3), keepdims=True))
        dual = np.zeros((len(gradient), 3, wavelengths, *np.add(shape, 1)), np.float32)
        curvature = np.ones(len(gradient), np.float32)
        image = ahead = np.zeros_like(gradient)
        sound = sound_ahead = np.zeros_like(wanted)

        def descend(n: int) -> FloatArray:
            return denoise(ahead[n] - gradient[n] / curvature[n], penalty[n] / curvature[n], dual[n], DENOISING_ROUNDS)

        for step in range(1, self._steps + 1):
            progress(step / self._steps, "Reconstructing")
            last, image = image, np.stack(list(map_threads(descend, range(len(image)))))
            if step == self._steps:
                break
            last_sound, sound = sound, self._sound.forward(np.moveaxis(image.reshape(-1, *shape), 0, -1))
            # The step shortens whenever it meets more curvature than it allowed for.
            moved, change = (image - ahead).reshape(len(image), -1), (sound - sound_ahead).view(np.float32)
            heard = np.einsum("efi,efi->i", change, change).reshape(len(image), -1).sum(axis=1)
            np.maximum(curvature, 1.15 * heard / np.einsum("ip,ip->i", moved, moved).clip(1e-30), out=curvature)
            momentum = np.float32((step - 1) / (step + 2))
            ahead, sound_ahead = image + momentum * (image - last), sound + momentum * (sound - last_sound)
            gradient = self._adjoint(sound_ahead - wanted)
        return np.moveaxis(image.reshape(-1, *shape), 0, -1) * sizes

    def _adjoint(self, spectra: Array) -> FloatArray:
        """(frame, wavelength, z, y, x)"""
        return np.ascontiguousarray(np.moveaxis(self._sound.adjoint(spectra), -1, 0)).reshape(-1, *self._shape)
