"""Model-based reconstruction: the non-negative image whose sound best matches the recording."""

import numpy as np

from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.acoustics.total_variation import denoise
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.resampling import blur
from napari_qpai.core.threads import map_threads

# λ for each unit of artefacts and of noise. benchmarks/acoustics_accuracy.py shows what a third and thrice it give.
ARTEFACT_PENALTY, NOISE_PENALTY = 0.09, 0.5
LOCAL_PIXELS = 12
DENOISING_ROUNDS = 6
MOST_MOMENTUM = 0.85  # with more, the errors that so few rounds leave would pile up
# The usual steps, and ε. It is about what so many steps leave unresolved, so that more of them change little.
FULL_VIEW, LIMITED_VIEW = (14, 0.008), (40, 0.001)


class ModelBased:
    """Minimises ½‖W (A x − projections)‖² + Σ λ |∇x| + ½ ε ‖x − back-projection‖² over x ≥ 0, by FISTA.

    W² is ramp × trust, which makes Aᵀ W² A nearly the identity, so few steps are needed. The gradient spans a frame's
    wavelengths. λ follows the noise and the back-projection's size nearby, so faint structures survive.
    ε settles the broad features that no element hears, which total variation alone would fill in.
    """

    def __init__(
        self, whitening: Whitening, speeds: Speeds, wavelengths: int, steps: int | None, regularisation: float
    ) -> None:
        field, elements = whitening.field, whitening.acquisition.elements
        per_mm = 1000 * whitening.window.frequencies_mhz / whitening.speed_m_s
        # Above this frequency the elements are too sparse for the field of view, and the ramp would raise streaks.
        distance_mm = np.linalg.norm(elements.positions_mm - field.centre_mm, axis=1).mean()
        sparse_per_mm = distance_mm / elements.pitch_mm / field.size_mm.max()
        cap = (1 + (per_mm / sparse_per_mm) ** 2) ** ((1 - field.dimensions) / 2)
        weights, per_pixel = np.sqrt(whitening.ramp * whitening.trust * cap), per_mm * field.spacing_mm[0]
        self._sound = whitening.sound(speeds, weights)
        # Skin thinner than a pixel is shared between two. Any sharper, and its image would need negative lobes.
        self._weights = (weights * np.sinc(per_pixel) ** 2).astype(np.float32)[:, None]
        # Total variation removes noise once λ reaches the flux whose divergence that noise is.
        noise = whitening.noise_projections() * self._weights / (2 * np.pi * per_pixel[:, None])
        size = abs(noise).max() + 1e-30
        flux = np.sqrt(blur(self._sound.adjoint(noise / size)[..., 0] ** 2, (3 * LOCAL_PIXELS,) * 3))
        self._noise_penalty = flux * np.float32(regularisation * NOISE_PENALTY * wavelengths**0.5 * size)
        self._artefact_penalty, self._shape = regularisation * ARTEFACT_PENALTY, (wavelengths, *field.shape)
        usual_steps, self._anchor = FULL_VIEW if elements.surround(field) else LIMITED_VIEW
        self._steps = steps or usual_steps

    def images(self, projections: Array, progress: Progress = silent) -> FloatArray:
        """(z, y, x, image)"""
        wavelengths, *shape = self._shape
        # Each frame is scaled to about 1, which keeps squares within float32 whatever the data's unit.
        wanted = projections * self._weights
        sizes = abs(wanted).max(axis=(0, 1)).reshape(-1, wavelengths).max(axis=1).clip(1e-30)
        wanted /= sizes.repeat(wavelengths)
        projected = self._adjoint(wanted)
        gradient = -projected
        energy = blur(np.square(gradient).sum(axis=1), (LOCAL_PIXELS,) * 3)
        energy += 0.05 * energy.mean(axis=(1, 2, 3), keepdims=True)  # streaks reach everywhere
        penalty = np.hypot(self._artefact_penalty * np.sqrt(energy), self._noise_penalty / sizes[:, None, None, None])
        dual = np.zeros((len(sizes), 3, wavelengths, *np.add(shape, 1)), np.float32)
        curvature = np.ones(len(sizes), np.float32)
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
            momentum = np.float32(min((step - 1) / (step + 2), MOST_MOMENTUM))
            ahead, sound_ahead = image + momentum * (image - last), sound + momentum * (sound - last_sound)
            gradient = self._adjoint(sound_ahead - wanted) + np.float32(self._anchor) * (ahead - projected)
        return np.moveaxis(image.reshape(-1, *shape), 0, -1) * sizes.repeat(wavelengths)

    def _adjoint(self, spectra: Array) -> FloatArray:
        """(frame, wavelength, z, y, x)"""
        return np.ascontiguousarray(np.moveaxis(self._sound.adjoint(spectra), -1, 0)).reshape(-1, *self._shape)
