"""Finds the fluence: absorption = signal / fluence(absorption), iterated while the background is fitted.

The light sees the fitted, uniform background except where the scan differs from it significantly. That keeps
the iteration from running away in the dark, as it does when every voxel is free and the scattering is wrong.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress
from napari_qpai.core.resampling import blur, coarse_shape, enlarge, resized_spacing, shrink
from napari_qpai.core.threads import map_threads
from napari_qpai.devices.device import Device
from napari_qpai.optics.illumination import Illumination
from napari_qpai.optics.spectra import nearest_tabulated, water_per_cm
from napari_qpai.optics.uniform import typical
from napari_qpai.quantification.background import Background, Blocks
from napari_qpai.quantification.beam_spread import extra_spread, widened
from napari_qpai.quantification.light_model import LightModel
from napari_qpai.quantification.local_noise import Cleaned
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.pooling import measured, pool

MOST_VOXELS = 260_000
MOST_PLANE_PIXELS = 12_000
FINEST_MM = 0.25
UNIFORM_ROUNDS = 2
CALIBRATION_ROUND = 3
EFFORTS = (1, 1, 1, 1, 1, 2, 2, 3, 5, 7)
LAST_OVERSHOOT = 4
SETTLED = 7
SKIN_MM = 0.6
SURFACE_FREE_PATHS = 1.6
LIT_SHARE = 0.15
OVERSHOOT = 1.35
VESSEL_CONTRAST = 2.0
SIGNIFICANT = 3.3
BRIGHT_SIDE_VOXELS = 2.7
RELATIVE_NOISE = 0.06
PHOTON_NOISE = 0.15


class Inversion(NamedTuple):
    """Images are (wavelength, z, y, x) on a grid that may be coarser than the scan's. The rest is by wavelength."""

    fluence: FloatArray
    uniform_fluence: FloatArray
    """With the background alone."""
    absorption: FloatArray
    """What the light saw."""
    depth_mm: FloatArray
    background_per_cm: FloatArray
    reduced_per_cm: FloatArray
    gains: FloatArray
    misfit: FloatArray
    monte_carlo: FloatArray
    extra_spread_rad: FloatArray


def invert(observation: Observation, cleaned: Cleaned, tissue: BoolArray, progress: Progress) -> Inversion:
    return _Solver(observation, cleaned, tissue).run(progress)


class _Solver:
    def __init__(self, observation: Observation, cleaned: Cleaned, tissue: BoolArray) -> None:
        self.observation, full = observation, observation.shape
        extent_mm = np.multiply(full, observation.spacing_mm)[::2].min()
        self.free_path_mm = 10 / typical(observation.device.tissue.reduced_scattering_per_cm)
        finest = min(max(FINEST_MM, self.free_path_mm / 12), extent_mm / 40)
        self.shape = coarse_shape(
            full, observation.spacing_mm, finest, MOST_VOXELS if full[1] > 1 else MOST_PLANE_PIXELS
        )
        self.spacing = resized_spacing(observation.spacing_mm, full, self.shape)
        usable = tissue & observation.valid
        filled = shrink(usable, self.shape)
        self.tissue, self.usable = shrink(tissue, self.shape) >= 0.5, filled >= 0.5
        if self.usable.sum() < 20:
            raise QpaiError("The tissue outline holds too few finite voxels to fit the light. Correct the outline.")

        self.signal = shrink(cleaned.signal * usable, self.shape) / np.maximum(filled, 0.5)
        merged = max(usable.size / filled.size / cleaned.correlation**2, 1)
        self.std = shrink(cleaned.std, self.shape) / np.float32(np.sqrt(merged))
        self.reference = None
        if observation.reference is not None:
            self.reference = shrink(observation.reference & usable, self.shape)
            if not self.reference.any():
                raise QpaiError("The reference region lies outside the tissue.")
            marked = cleaned.signal[:, observation.reference & usable]
            self.reference_signal = marked.mean(axis=1, dtype=float)
        self.background = Background(observation)
        self.lights, self.extra_spread_rad = self._lights(observation.device), 0.0

    def _lights(self, device: Device) -> list[LightModel]:
        water = water_per_cm(nearest_tabulated(self.observation.wavelengths_nm, len(self.signal)))
        return [LightModel(device, self.tissue, self.spacing, w, self.observation.settings.seed) for w in water]

    def _calibrate(self, absorption: FloatArray, plain: BoolArray) -> None:
        device, light = self.observation.device, self.lights[0]
        if not light.is_monte_carlo:
            sketch = partial(light.sketch, absorption_per_cm=absorption[0], reduced_per_cm=self._optics(0)[1])
            self.extra_spread_rad = extra_spread(device, self.signal[0], plain & self.usable, light.depth_mm, sketch)
        if self.extra_spread_rad:
            self.lights = self._lights(widened(device, self.extra_spread_rad))
        # One for all wavelengths, so that its noise does not colour the spectrum.
        middle = int(np.argsort(self.background.reduced_per_cm)[len(self.lights) // 2])
        correction = self.lights[middle].calibration(*self._optics(middle))
        for light in self.lights:
            light.correction = correction

    def run(self, progress: Progress) -> Inversion:
        background, rounds = self.background, UNIFORM_ROUNDS + len(EFFORTS)
        light = self.lights[0]
        # Skin, and the light model's own errors, lie near the surface.
        surface_mm = (
            0 if light.is_monte_carlo else min(SURFACE_FREE_PATHS * self.free_path_mm, light.depth_mm.max() / 6)
        )
        deep = self.usable & (light.depth_mm > max(SKIN_MM, surface_mm) + min(self.spacing) / 2)
        for number in range(UNIFORM_ROUNDS):
            progress(number / rounds, "Fitting the background")
            uniform = self._light(None, 1)
            if light.is_monte_carlo:
                uniform = ndimage.gaussian_filter(uniform, (0, 0.7, 1.5, 1.5), mode="nearest")
            uniform = np.maximum(uniform, np.float32(1e-12))
            uniform *= self._fit(uniform, deep, cautious=True, first=number == 0)
        fluence, effort_so_far = uniform, 8
        self.lit = self.usable & (uniform[0] >= np.quantile(uniform[0][self.usable], 1 - LIT_SHARE))
        absorption = by_wavelength(background.absorption_per_cm) * np.ones_like(fluence)
        for number, effort in enumerate(EFFORTS):
            progress((UNIFORM_ROUNDS + number) / rounds, "Following the light")
            noise = PHOTON_NOISE / effort_so_far**0.5 * light.is_monte_carlo
            target, plain = self._absorption(fluence, noise)
            lead = (target / absorption).clip(0.7, 1.6) ** (OVERSHOOT - 1) if 0 < number <= LAST_OVERSHOOT else 1
            absorption = np.where(plain, target, target * lead)
            if number == CALIBRATION_ROUND:
                self._calibrate(absorption, plain)
            fresh = self._light(absorption, effort)
            # Once the absorption has settled, the rounds' photons add up.
            effort_so_far = effort + effort_so_far * (light.is_monte_carlo and number > SETTLED)
            fluence = fluence + (fresh - fluence) * (effort / effort_so_far) if effort < effort_so_far else fresh
            change = self._fit(fluence, deep & plain, cautious=number < 2)
            fluence, uniform = fluence * change, uniform * change
        return Inversion(
            self._continued(fluence),
            self._continued(uniform),
            absorption,
            self.lights[0].depth_mm,
            background.absorption_per_cm,
            background.reduced_per_cm,
            background.gains,
            background.misfit,
            np.full(len(fluence), float(self.lights[0].is_monte_carlo)),
            np.full(len(fluence), self.extra_spread_rad),
        )

    def _continued(self, light: FloatArray) -> FloatArray:
        """Beyond the outline, the nearest tissue's light, so that interpolation does not mix in the water."""
        if not self.tissue.all():
            nearest = ndimage.distance_transform_edt(~self.tissue, return_distances=False, return_indices=True)
            light = np.where(self.tissue, light, blur(light[:, *nearest], (3, 3, 3)))
        return np.maximum(light, np.float32(1e-12))

    def _optics(self, wavelength: int) -> tuple[float, float]:
        return float(self.background.absorption_per_cm[wavelength]), float(self.background.reduced_per_cm[wavelength])

    def _light(self, absorption: FloatArray | None, effort: int) -> FloatArray:
        def solve(w: int) -> FloatArray:
            uniform, reduced = self._optics(w)
            return self.lights[w].fluence(uniform if absorption is None else absorption[w], reduced, effort)

        return np.array(list(map_threads(solve, range(len(self.lights)))))

    def _fit(self, fluence: FloatArray, plain: BoolArray, *, cautious: bool, first: bool = False) -> FloatArray:
        """Fit the background to the `plain` voxels, and return the factor by which that changes the fluence."""
        shape = self.lights[0].blocks
        share = shrink(plain if plain.sum() > 0.05 * self.usable.sum() else (plain := self.usable), shape)
        kept = share >= min(0.3, share.max())
        signal, variance, light = (
            shrink(a * plain, shape)[:, kept] / share[kept] for a in (self.signal, self.std**2, fluence)
        )
        slopes = np.array([model.slopes(*self._optics(w)) for w, model in enumerate(self.lights)])
        std = np.sqrt(variance.astype(float) / (share[kept] * plain.size / share.size))
        blocks = Blocks(signal, std, light, slopes[..., kept])
        if first:
            self.background.start(blocks)
            return np.ones_like(fluence)
        change = self.background.update(blocks, self._reference(fluence, slopes), cautious)
        return np.exp(enlarge(np.einsum("wk,wk...->w...", change, slopes), self.shape).clip(-5, 5))

    def _reference(self, fluence: FloatArray, slopes: FloatArray) -> tuple[FloatArray, FloatArray] | None:
        if self.reference is None:
            return None
        if self.reference_signal.min() <= 0:
            raise QpaiError("The reference region holds no signal above the noise. Mark a brighter one.")
        light = (fluence * self.reference).sum(axis=(1, 2, 3)) / self.reference.sum()
        weights = shrink(self.reference, slopes.shape[2:])
        found = Illumination(light, self.background.gains).inverse(self.reference_signal)
        excess = np.log(found / np.asarray(self.observation.settings.reference_absorption_per_cm))
        return excess, (slopes * weights).sum(axis=(2, 3, 4)) / weights.sum()

    def _absorption(self, fluence: FloatArray, light_noise: float) -> tuple[FloatArray, BoolArray]:
        """The absorption for the next round, and the voxels that are clear of any vessel."""
        background = self.background
        level, gains = by_wavelength(background.absorption_per_cm), by_wavelength(background.gains)
        single = measured(self.signal, self.std, Illumination(fluence, gains))
        near = pool(single, 1, self.usable, np.hypot(RELATIVE_NOISE, light_noise), 1)
        wide = pool(near, 2, self.usable, 0.04, 0.5)
        doubt = by_wavelength(np.clip(2 * background.misfit, 0.1, 0.25)) * level
        significance = np.mean((wide.value - level) / np.sqrt(wide.variance + doubt**2), axis=0) * len(level) ** 0.3
        trust = -np.expm1(-np.minimum((significance / SIGNIFICANT) ** 4, 50)) * self.usable
        absorption = level + trust * (wide.value - level)
        # The well-lit voxels are mostly background. Were they taken for vessels, too low a level would never recover.
        contrast = (absorption / level).mean(axis=0)
        vessel = contrast > VESSEL_CONTRAST * max(float(np.median(contrast[self.lit])), 1)

        # In its own shadow a vessel's estimate feeds on itself, so it takes the value of its better-lit parts.
        signal = np.maximum(wide.value * fluence, 0).mean(axis=0) * vessel
        weight = (signal / max(signal.max(), 1e-30)) ** 3
        sigmas = BRIGHT_SIDE_VOXELS * min(self.spacing) / np.array(self.spacing)
        total = blur(weight, sigmas) + 1e-30
        shadow = np.log(blur(fluence * weight, sigmas) / total / np.maximum(fluence, 1e-12) + 1e-9).clip(0, 5)
        bright = np.maximum(blur(absorption * weight, sigmas) / total, level)
        absorption *= np.exp(np.clip(np.log(bright / np.maximum(absorption, level)), -shadow, 1.2 * shadow) * vessel)
        highest = np.maximum(2 * self.observation.device.tissue.vessel_absorption_per_cm[1], 4 * level)
        return np.clip(absorption, level / 4, highest), ~ndimage.maximum_filter(vessel, 3)
