"""The light transport that an inversion calls many times, by whichever solver suits the device and tissue."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import coarse_shape, shrink
from napari_qpai.devices.device import Device
from napari_qpai.optics.diffusion import RAYS, Diffusion
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.shared_paths import swept_fluence
from napari_qpai.optics.uniform import bath_transmission, uniform_medium
from napari_qpai.optics.windows import is_diffusive

MOST_BLOCKS = 4000
BLOCK_MM = 1.0
PROBE_BLUR_MM = 1.5
SWEPT_PHOTONS, FIXED_PHOTONS = 40_000, 150_000  # for each unit of effort
PLANE_RAYS = 30_000
CALIBRATION_PHOTONS = 120_000
CALIBRATION_DEPTH = 4  # transport mean free paths
NUDGE = 0.1


class LightModel:
    """Fluence in one outline, for any absorption and uniform scattering."""

    def __init__(
        self, device: Device, tissue: BoolArray, spacing_mm: tuple[float, ...], water_per_cm: float, seed: int
    ) -> None:
        self._swept = device.scanner.swept and tissue.shape[1] > 1
        if self._swept:  # shared paths need an outline that is the same in every slice
            tissue = np.broadcast_to(tissue.mean(axis=1, keepdims=True) >= min(0.5, tissue.mean()), tissue.shape)
        self._device, self._tissue, self._seed = device, tissue, seed
        self._uniform = uniform_medium(device, tissue.shape, spacing_mm, tissue)
        self._water_per_cm, self._arriving = water_per_cm, bath_transmission(device, self._uniform, water_per_cm)
        self._shared = int(PROBE_BLUR_MM / spacing_mm[1])
        self._diffusion = None
        if not self._swept and is_diffusive(self._uniform):
            self._diffusion = Diffusion(self._uniform, device.scanner, PLANE_RAYS if tissue.shape[1] == 1 else RAYS)
        self.correction: FloatArray | float = 1.0
        self.depth_mm = depth_below_surface(tissue, spacing_mm)

        self.blocks = coarse_shape(tissue.shape, spacing_mm, min(BLOCK_MM, 3 * min(spacing_mm)), MOST_BLOCKS)
        inside = shrink(tissue, self.blocks)
        self._coarse = replace(
            self._uniform.shrunk(self.blocks), scattering_per_cm=1.0 * (inside > min(0.3, inside.max() / 2))
        )
        self._coarse_diffusion = Diffusion(self._coarse, device.scanner, rays=2000)

    @property
    def is_monte_carlo(self) -> bool:
        return self._diffusion is None

    def fluence(self, absorption_per_cm: FloatArray | float, reduced_per_cm: float, effort: int = 1) -> FloatArray:
        """Each Monte Carlo call draws new photons."""
        self._seed += 1
        medium = self._filled(self._uniform, self._tissue, absorption_per_cm, reduced_per_cm)
        if self._diffusion:
            fluence = self._diffusion.fluence(medium, 1e-5 / effort) * self.correction
        elif self._swept:
            step_mm = min(medium.spacing_mm[::2])
            fluence = swept_fluence(
                medium, self._device.scanner, effort * SWEPT_PHOTONS, self._seed, step_mm, self._shared
            )
        else:
            fluence = transport(medium.with_anisotropy(0.8), self._device.scanner, effort * FIXED_PHOTONS, self._seed)[
                0
            ]
        return fluence * self._arriving

    def calibration(self, absorption_per_cm: float, reduced_per_cm: float) -> FloatArray | float:
        """Diffusion is wrong near the surface. This `correction` is measured at each depth, against Monte Carlo."""
        if self._diffusion is None:
            return 1
        medium = self._filled(self._uniform, self._tissue, absorption_per_cm, reduced_per_cm)
        diffuse = self._diffusion.fluence(medium, 1e-4)
        photons = CALIBRATION_PHOTONS * (2 if medium.shape[1] == 1 else 1)
        exact = transport(medium.with_anisotropy(0.9), self._device.scanner, photons, self._seed)[0]
        size_mm = min(medium.spacing_mm)
        layers = np.ceil(np.minimum(self.depth_mm, 10 * CALIBRATION_DEPTH / reduced_per_cm) / size_mm - 0.01)
        layers = layers.astype(int)
        found, expected = (np.bincount(layers.ravel(), light.ravel()) for light in (exact, diffuse))
        doubt = 0.002 * expected.sum()
        return ((found + doubt) / (expected + doubt)).astype(np.float32)[layers]

    def sketch(self, device: Device, absorption_per_cm: FloatArray, reduced_per_cm: float) -> FloatArray:
        """A quick fluence of another device, by diffusion."""
        medium = self._filled(self._uniform, self._tissue, absorption_per_cm, reduced_per_cm)
        return Diffusion(medium, device.scanner, rays=8000).fluence(medium, 1e-3)

    def slopes(self, absorption_per_cm: float, reduced_per_cm: float) -> FloatArray:
        """By block, the slopes of log fluence against log absorption and log scattering, in uniform tissue."""
        inside, up = self._coarse.scatters, np.exp(NUDGE)
        base, *nudged = (
            np.log(
                self._coarse_diffusion.fluence(
                    self._filled(self._coarse, inside, absorption_per_cm * a, reduced_per_cm * s)
                )
            )
            for a, s in ((1, 1), (up, 1), (1, up))
        )
        slopes = (np.array(nudged) - base) / NUDGE
        return np.broadcast_to(slopes[:, :, [self.blocks[1] // 2]], slopes.shape) if self._swept else slopes

    def _filled(self, medium: Medium, tissue: BoolArray, absorption: FloatArray | float, reduced: float) -> Medium:
        return replace(
            medium,
            absorption_per_cm=np.where(tissue, absorption, self._water_per_cm).astype(np.float32),
            scattering_per_cm=tissue * np.float32(reduced / (1 - medium.anisotropy)),
        )


def depth_below_surface(tissue: BoolArray, spacing_mm: tuple[float, ...]) -> FloatArray:
    """The distance to the nearest voxel of water, or to above the image. Zero in the water."""
    if tissue.all():
        return np.broadcast_to(
            np.arange(1, len(tissue) + 1, dtype=np.float32)[:, None, None] * spacing_mm[0], tissue.shape
        )
    return ndimage.distance_transform_edt(np.pad(tissue, ((1, 0), (0, 0), (0, 0))), spacing_mm)[1:].astype(np.float32)
