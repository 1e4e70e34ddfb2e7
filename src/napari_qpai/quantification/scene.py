"""A scan divided by its fitted fluence, on its own grid, and the features that tell absorbers from background.

No feature has a unit, so that one model serves any device and voxel size.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.resampling import blur, enlarge
from napari_qpai.core.threads import map_threads
from napari_qpai.optics.illumination import Illumination
from napari_qpai.quantification.inversion import VESSEL_CONTRAST, Inversion
from napari_qpai.quantification.local_noise import Cleaned
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.pooling import Pooled, measured, pool

SCENE_FEATURES = 20


class Scene:
    """Images are (wavelength, z, y, x) or (z, y, x). `at` always holds flat indices into (z, y, x)."""

    def __init__(
        self,
        observation: Observation,
        cleaned: Cleaned,
        tissue: BoolArray,
        inversion: Inversion,
        pulse: Callable[[], None] = lambda: None,
    ) -> None:
        """`pulse` is called often during the work, so that a large scan can be cancelled."""
        self._pulse, self.pool = pulse, partial(pool, pulse=pulse)
        self.shape, self.inversion = observation.shape, inversion
        self.spacing_mm = np.array(observation.spacing_mm)
        self.inside = tissue & observation.valid
        self.level = by_wavelength(inversion.background_per_cm)
        self.fluence = np.exp(enlarge(np.log(inversion.fluence), self.shape))
        self.shadows = enlarge(np.log(inversion.fluence / inversion.uniform_fluence), self.shape)
        self.lit_contrasts = enlarge(inversion.absorption / self.level, self.shape)
        self.shadow, self.lit_contrast = map(mean_image, (self.shadows, self.lit_contrasts))
        self.depth_mm = enlarge(inversion.depth_mm, self.shape)
        gains = by_wavelength(inversion.gains)
        self.single = measured(cleaned.signal, cleaned.std, Illumination(self.fluence, gains))
        # Neighbours that share their noise average out less of it.
        self.independence = 1 / cleaned.correlation
        self.near = self.pool(self.single, 1, self.inside, 0.07, self.independence)
        self.wide = self.pool(self.near, 2, self.inside, 0.05, 0.6 * self.independence)

    def blur(self, image: Array, voxels: float) -> FloatArray:
        self._pulse()
        return blur(image, voxels * self.spacing_mm.min() / self.spacing_mm)

    def contrast(self, pooled: Pooled) -> Pooled:
        """Against the background, averaged over the wavelengths."""
        count = len(self.level)
        return Pooled(
            (pooled.value / self.level).mean(axis=0), (pooled.variance / self.level**2).sum(axis=0) / count**2
        )


class Surroundings:
    """What the classifier sees."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._single, self._near, self._wide = map(scene.contrast, (scene.single, scene.near, scene.wide))
        # How well each voxel could show an absorber. Where none could, the neighbours that can must speak for it.
        telling = scene.inside / (1 + self._single.variance / 25)
        absorber = telling * (scene.lit_contrast > VESSEL_CONTRAST)
        limited = telling * np.arcsinh(self._single.value / 5)

        def mean(job: tuple[FloatArray, float]) -> FloatArray:
            return scene.blur(job[0], job[1]) / (scene.blur(telling, job[1]) + 1e-6)

        self._means = list(map_threads(mean, [(limited, 1), (limited, 2), (absorber, 1.5), (absorber, 4)]))
        self._peak = ndimage.maximum_filter(self._wide.value, 3)

    def rows(self, at: IntArray) -> FloatArray:
        scene = self._scene
        (single, single_variance), (near, near_variance), (wide, wide_variance) = (
            [image.take(at) for image in pooled] for pooled in (self._single, self._near, self._wide)
        )
        peak, (_, ny, nx) = np.maximum(self._peak.take(at), 1), scene.shape
        above, below = (self._near.value.take(at + step * ny * nx, mode="clip") for step in (-1, 1))
        return columns(
            [
                *(single, near, wide, single_variance, wide_variance, above, below, peak),
                *(
                    (value - 1) / np.sqrt(variance)
                    for value, variance in ((single, single_variance), (near, near_variance))
                ),
                (wide - 1) / np.sqrt(wide_variance),
                single / peak,
                (single - peak / 2) * peak / single_variance,  # the log likelihood ratio of the peak against nothing
                *(image.take(at) for image in (*self._means, scene.lit_contrast, scene.shadow)),
                scene.depth_mm.take(at) / scene.spacing_mm[0],
            ]
        )


def mean_image(images: FloatArray) -> FloatArray:
    """Over the wavelengths, with no copy of a single one."""
    return images.mean(axis=0) if len(images) > 1 else images[0]


def columns(features: Sequence[Array | float]) -> FloatArray:
    return np.stack(np.broadcast_arrays(*features), axis=1, dtype=np.float32, casting="unsafe")
