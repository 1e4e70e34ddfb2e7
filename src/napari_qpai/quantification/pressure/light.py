"""The light transport that an inversion calls many times, by whichever solver suits the device and tissue."""

from dataclasses import replace

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import coarse_shape, shrink
from napari_qpai.devices.device import Device
from napari_qpai.optics.diffusion import Diffusion
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.shared_paths import swept_fluence
from napari_qpai.optics.uniform import bath_transmission, depth_below_surface, uniform_medium
from napari_qpai.optics.windows import is_diffusive

MOST_BLOCKS = 4000  # these and the counts of rays and photons trade noise for time
RAYS, SKETCH_RAYS = 30_000, 4000
SWEPT_PHOTONS, FIXED_PHOTONS = 40_000, 150_000
PROBE_BLUR_MM = 1.5  # a swept probe's neighbouring positions share their photons
SURFACE_FREE_PATHS = 4  # by this depth, diffusion is within 1% of Monte Carlo
DIFFUSION_EXCESS = 0.15  # within an absorber, diffusion exceeds Monte Carlo by this × μa / (μa + μs′)
NUDGE = 0.2  # in log, for derivatives


class LightModel:
    """Fluence in one outline, for any absorption and uniform scattering."""

    def __init__(self, device: Device, tissue: BoolArray, spacing_mm: tuple[float, ...], water_per_cm: float) -> None:
        self._swept = device.scanner.swept and tissue.shape[1] > 1
        if self._swept:  # shared paths need an outline that is the same in every slice
            tissue = np.broadcast_to(tissue.mean(axis=1, keepdims=True) >= min(0.5, tissue.mean()), tissue.shape)
        self._device, self._tissue = device, tissue
        self._uniform = uniform_medium(device, tissue.shape, spacing_mm, tissue)
        self._water_per_cm, self._arriving = water_per_cm, bath_transmission(device, self._uniform, water_per_cm)
        diffusive = not self._swept and is_diffusive(self._uniform)
        self._diffusion = Diffusion(self._uniform, device.scanner, RAYS) if diffusive else None
        self.correction: FloatArray | float = 1.0
        self.depth_mm = depth_below_surface(tissue, spacing_mm)

        self.blocks = coarse_shape(tissue.shape, spacing_mm, min(1, 3 * min(spacing_mm)), MOST_BLOCKS)
        inside = shrink(tissue, self.blocks)
        self._coarse = replace(self._uniform.shrunk(self.blocks), scattering_per_cm=1.0 * (inside > inside.max() / 3))
        self._coarse_diffusion = Diffusion(self._coarse, device.scanner, SKETCH_RAYS)

    @property
    def is_monte_carlo(self) -> bool:
        return self._diffusion is None

    def fluence(self, absorption_per_cm: FloatArray, reduced_per_cm: float, quality: int, seed: int) -> FloatArray:
        """`quality` multiplies the photons, or divides diffusion's tolerance."""
        medium, scanner = (
            self._filled(self._uniform, self._tissue, absorption_per_cm, reduced_per_cm),
            self._device.scanner,
        )
        fluence: FloatArray
        if self._diffusion:
            absorbed = medium.absorption_per_cm / (medium.absorption_per_cm + reduced_per_cm)
            fluence = self._diffusion.fluence(medium, 1e-5 / quality) * (1 - DIFFUSION_EXCESS * absorbed)
        elif self._swept:
            step_mm, shared = min(medium.spacing_mm[::2]), int(PROBE_BLUR_MM / medium.spacing_mm[1])
            fluence = swept_fluence(medium, scanner, quality * SWEPT_PHOTONS, seed, step_mm, shared)
        else:
            fluence = transport(medium.with_anisotropy(0.8), scanner, quality * FIXED_PHOTONS, seed)[0]
        return fluence * (self.correction * self._arriving)

    def surface_correction(self, absorption_per_cm: FloatArray, reduced_per_cm: float, seed: int) -> FloatArray:
        """Diffusion is wrong near the surface. This `correction` is measured at each depth, against Monte Carlo."""
        medium = self._filled(self._uniform, self._tissue, absorption_per_cm, reduced_per_cm)
        diffuse = self.fluence(absorption_per_cm, reduced_per_cm, 1, seed) / self._arriving
        exact = transport(medium.with_anisotropy(0.9), self._device.scanner, FIXED_PHOTONS, seed)[0]
        depth_mm = np.minimum(self.depth_mm, 10 * SURFACE_FREE_PATHS / reduced_per_cm)
        layers = np.ceil(depth_mm / min(medium.spacing_mm) - 0.01).astype(int)
        found, expected = (np.bincount(layers.ravel(), light.ravel()) for light in (exact, diffuse))
        damping = expected.sum() / np.sqrt(FIXED_PHOTONS)  # a layer that few photons reach stays as it is
        return ((found + damping) / (expected + damping)).astype(np.float32)[layers]

    def sketch(self, device: Device, absorption_per_cm: FloatArray, reduced_per_cm: float) -> FloatArray:
        """A quick fluence of another device, by diffusion."""
        medium = self._filled(self._uniform, self._tissue, absorption_per_cm, reduced_per_cm)
        return Diffusion(medium, device.scanner, 2 * SKETCH_RAYS).fluence(medium, 1e-3)

    def slopes(self, absorption_per_cm: float, reduced_per_cm: float) -> FloatArray:
        """By block, the slopes of log fluence against log absorption and log scattering, in uniform tissue."""
        inside, up = self._coarse.scatters, np.exp(NUDGE)
        media = (
            self._filled(self._coarse, inside, absorption_per_cm * a, reduced_per_cm * s)
            for a, s in ((1, 1), (up, 1), (1, up))
        )
        base, *nudged = (np.log(self._coarse_diffusion.fluence(medium)) for medium in media)
        slopes = (np.array(nudged) - base) / NUDGE
        return np.broadcast_to(slopes[:, :, [self.blocks[1] // 2]], slopes.shape) if self._swept else slopes

    def _filled(self, medium: Medium, tissue: BoolArray, absorption: FloatArray | float, reduced: float) -> Medium:
        return replace(
            medium,
            absorption_per_cm=np.where(tissue, absorption, self._water_per_cm).astype(np.float32),
            scattering_per_cm=tissue * np.float32(reduced / (1 - medium.anisotropy)),
        )
