"""Absorption pooled within absorbers and within the background, and the features that tell how far it is off."""

from collections.abc import Callable

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.threads import map_threads
from napari_qpai.quantification.noise import MAD_PER_SIGMA
from napari_qpai.quantification.pooling import Pooled
from napari_qpai.quantification.scene import Scene, columns, mean_image

STRUCTURE_FEATURES = 29
BACKGROUND_SPREAD = 0.2
SHADOW_ERROR = 0.2  # relative error for each e-fold of an absorber's own shadow
FLUENCE_DOUBT = 0.2


class Structures:
    def __init__(self, scene: Scene, log_odds: FloatArray) -> None:
        self.scene, self.log_odds = scene, log_odds
        self.absorber = scene.inside & (log_odds > 0)
        self.background = scene.inside & ~self.absorber
        self.own_shadow = self._own_shadow()
        self._close, self._local, self.base, self.variance = self._pooled()
        self._mean_base = mean_image(self.base)
        self._maps = self._trends()
        self._maps += map_threads(lambda voxels: scene.blur(self.absorber, voxels), (1, 2.5, 6))

    def _own_shadow(self) -> FloatArray:
        """The log of how much more light reaches an absorber's bright side, where the fluence is surest."""
        light = mean_image(self.scene.fluence)
        bright = np.maximum(self.scene.contrast(self.scene.wide).value, 1) * light * self.absorber
        bright = (bright / max(bright.max(), 1e-30)) ** 2
        return np.log(self._mean(light, bright, 3) / light + 1e-6).clip(0, 6) * self.absorber

    def _pooled(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """The absorption after one pass, after two and at the end, and its variance at the end."""
        scene = self.scene
        model_error = SHADOW_ERROR * self.own_shadow * np.maximum(scene.wide.value, scene.level)
        pooled = Pooled(scene.single.value, scene.single.variance + model_error**2)
        classes = self.absorber.astype(np.uint8) + scene.inside
        close = (pooled := scene.pool(pooled, 1, classes, 0.08, scene.independence)).value
        local = (pooled := scene.pool(pooled, 2, classes, 0.06, 0.7 * scene.independence)).value
        for stride in (4, 8):
            pooled = scene.pool(pooled, stride, self.absorber, 0.05, 0.5, only_marked=True)
        prior = (BACKGROUND_SPREAD * scene.level) ** 2
        shrunk = scene.level + (pooled.value - scene.level) * prior / (prior + pooled.variance)
        return (
            close,
            local,
            np.maximum(np.where(self.absorber, pooled.value, shrunk), scene.level / 10),
            pooled.variance,
        )

    def _trends(self) -> list[FloatArray]:
        """A wrong fluence shows as a trend from an absorber's lit side to its shadow, and in the background nearby."""
        scene, shadow = self.scene, self.own_shadow
        contrast, variance = scene.contrast(scene.single)
        base = mean_image(self.base / scene.level)
        excess, precision = contrast / base - 1, self.absorber / (variance / base**2 + 0.05)
        around = self.background / (variance + 0.05)
        del variance, base
        jobs: list[Callable[[], tuple[FloatArray, FloatArray, float]]] = [
            lambda: (excess, precision * np.exp(-3 * shadow), 4),
            lambda: (excess, precision * shadow.clip(0, 1.5) ** 2, 4),
            lambda: (shadow, precision, 4),
            lambda: (contrast - 1, around, 1.5),
            lambda: (contrast - 1, around, 4),
            lambda: (contrast - 1, around * scene.shadow**2, 8),
        ]
        return list(map_threads(lambda job: self._mean(*job(), damping=0.3), jobs))

    def _mean(self, image: FloatArray, weights: FloatArray, voxels: float, damping: float = 1e-30) -> FloatArray:
        """A weighted local mean, which `damping` draws towards zero where the weights are few."""
        return self.scene.blur(image * weights, voxels) / (self.scene.blur(weights, voxels) + damping / voxels**2)

    def background_mean(self, images: FloatArray) -> FloatArray:
        """Smoothed over the nearby background."""
        return self._mean(images, self.background.astype(np.float32), 2)

    def members(self, absorber: bool) -> BoolArray:
        return self.absorber if absorber else self.background

    def rows(self, wavelength: int, at: IntArray) -> FloatArray:
        scene, inversion = self.scene, self.scene.inversion
        base, level = self.base[wavelength].take(at), inversion.background_per_cm[wavelength]
        reduced, depth_mm = inversion.reduced_per_cm[wavelength], scene.depth_mm.take(at)
        _, y, x = np.unravel_index(at, scene.shape)
        (_, ny, nx), (dz, dy, dx) = scene.shape, scene.spacing_mm
        to_edge_mm = np.minimum(
            np.minimum(x + 0.5, nx - 0.5 - x) * dx, np.minimum(y + 0.5, ny - 0.5 - y) * dy + 99 * (ny == 1)
        )
        return columns(
            [
                *(base / level, base / reduced, base * dz, depth_mm * reduced, depth_mm / dz, to_edge_mm * reduced),
                *(
                    value[wavelength].take(at) / base
                    for value in (scene.single.value, self._close, self._local, scene.wide.value)
                ),
                *(variance[wavelength].take(at) / base**2 for variance in (scene.single.variance, self.variance)),
                scene.lit_contrasts[wavelength].take(at) * level / base,
                *(image.take(at) for image in (self.log_odds, scene.shadows[wavelength], self.own_shadow, *self._maps)),
                *(inversion.misfit[wavelength], inversion.monte_carlo[wavelength], ny == 1),
                base / self._mean_base.take(at),
            ]
        )

    def evened(self, absorption: FloatArray) -> FloatArray:
        """The trees' voxel-by-voxel estimate, pooled once more within each absorber."""
        pooled = Pooled(absorption, self.variance + (absorption * (0.03 + 0.05 * self.own_shadow)) ** 2)
        for stride in (1, 3, 6):
            pooled = self.scene.pool(pooled, stride, self.absorber, 0.02, 0.1, only_marked=True)
        return pooled.value

    def fluence(self, absorption: FloatArray) -> FloatArray:
        """The fitted fluence, drawn towards signal / absorption where the signal is clear."""
        value, variance = self.scene.near
        trust = FLUENCE_DOUBT**2 / (FLUENCE_DOUBT**2 + variance / absorption**2) * self.scene.inside
        return self.scene.fluence * (1 + trust * (value / absorption - 1)).clip(0.25, 4)

    def noise_error(self, absorption: FloatArray) -> FloatArray:
        """The median relative error that the noise leaves after pooling."""
        return MAD_PER_SIGMA * np.sqrt(self.variance) / absorption
