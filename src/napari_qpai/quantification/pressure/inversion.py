"""Finds the fluence: absorption = signal / fluence(absorption), iterated while the background is fitted.

The light sees absorbers in a uniform background. That keeps the iteration from running away in the dark, as it
does when every voxel is free and the scattering is wrong.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, Steady
from napari_qpai.core.resampling import blur, coarse_shape, enlarge, resized_spacing, shrink
from napari_qpai.core.threads import map_threads
from napari_qpai.devices.device import Device
from napari_qpai.optics.illumination import DARKEST_PER_CM2, Illumination
from napari_qpai.optics.spectra import nearest_tabulated, water_per_cm
from napari_qpai.quantification.noise import MAD_PER_SIGMA
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.pressure import absorbers
from napari_qpai.quantification.pressure.background import BASELINE, LARGEST_STEP, Background, Blocks
from napari_qpai.quantification.pressure.beam_spread import extra_spread, widened
from napari_qpai.quantification.pressure.light import NUDGE, LightModel
from napari_qpai.quantification.pressure.measurement import Measurement
from napari_qpai.quantification.pressure.pooling import Pooled, divided

MOST_VOXELS, MOST_PLANE_PIXELS = 260_000, 12_000  # for a solve in a tenth of a second
FINEST_MM = 0.25  # a quarter of soft tissue's transport mean free path
SURFACE_MM = 1.5  # skin, and most of diffusion's error, lie above this depth
FEWEST_VOXELS = 20
NEWTON_REACH_MM = 1.5  # about a vessel's radius, so that a step sees its lit side and its shadow
NEWTON_DAMPING = 0.04
LIGHT_ERROR = 0.06  # of the fluence within an absorber, and as much again for each unit of its shading


class Round(NamedTuple):
    quality: int
    """See `LightModel.fluence`. The last round's decides the result."""
    detect: bool = False
    """Whether absorbers are found anew. Later rounds only refine them."""
    tolerance: float | None = None
    """For pooling, for each unit of shading. None takes the lit side's value."""


ROUNDS = (
    Round(1, True),
    Round(1, True),
    Round(1, True, 0.1),
    Round(2, False, 0.05),
    Round(3, False, 0.02),
    Round(8, False, 0),
)


class Inversion(NamedTuple):
    """Images are (wavelength, z, y, x) on a grid that may be coarser than the scan's. The rest is by wavelength."""

    fluence: FloatArray
    uniform_fluence: FloatArray
    """With the background alone."""
    absorption: FloatArray
    """What the light saw."""
    shading: FloatArray
    """How fast log fluence falls as all absorbers' log absorption rises."""
    fit_error: FloatArray
    """By block, the standard deviation that the background's fit leaves in log(gain × fluence)."""
    fit_noise: FloatArray
    """The part of that which noise causes."""
    absorbers: BoolArray
    """(z, y, x), as is the depth."""
    depth_mm: FloatArray
    background_per_cm: FloatArray
    reduced_per_cm: FloatArray
    gains: FloatArray
    baselines: FloatArray
    misfit: FloatArray
    monte_carlo: BoolArray
    """One value, as is the next."""
    extra_spread_rad: FloatArray


class Solver:
    """It starts with the uniform tissue that fits best."""

    def __init__(self, observation: Observation, measurement: Measurement, tissue: BoolArray) -> None:
        self.observation, full = observation, observation.shape
        finest = min(FINEST_MM, np.multiply(full, observation.spacing_mm)[::2].min() / 40)
        self.shape = coarse_shape(
            full, observation.spacing_mm, finest, MOST_VOXELS if full[1] > 1 else MOST_PLANE_PIXELS
        )
        self.spacing = resized_spacing(observation.spacing_mm, full, self.shape)
        usable = tissue & observation.valid
        filled = shrink(usable, self.shape)
        self.tissue, self.usable = shrink(tissue, self.shape) >= 0.5, filled >= 0.5
        if self.usable.sum() < FEWEST_VOXELS:
            raise QpaiError("The tissue outline holds too few finite voxels to fit the light. Correct the outline.")

        self.signal = shrink(measurement.signal * usable, self.shape) / np.maximum(filled, 0.5)
        # Where neighbours share their noise, it averages out less.
        merged, sharing = usable.size / filled.size, measurement.sharing
        self.std = measurement.std(self.shape) / np.float32(np.sqrt(max(merged / sharing, 1)))
        self.sharing = max(sharing / merged, 1)
        if self.shape != full and self.shape[2] > 4:
            # Noise that is shared over many fine voxels shows only on this grid.
            rough = abs(np.diff(self.signal[..., ::2], 2) / self.std[..., ::2][..., 1:-1])
            self.std *= np.float32(max(float(np.median(rough)) / MAD_PER_SIGMA / np.sqrt(6), 1))
        self.reference = None
        if observation.reference is not None:
            self.reference = shrink(observation.reference & usable, self.shape)
            if not self.reference.any():
                raise QpaiError("The reference region lies outside the tissue.")
            self.reference_signal = measurement.signal[:, observation.reference & usable].mean(axis=1, dtype=float)
        self.background = Background(observation, measurement.quiet_std)
        self.lights, self.extra_spread_rad = self._lights(observation.device), 0.0
        self.depth_mm = self.lights[0].depth_mm
        self.deep = self.usable & (self.depth_mm > min(SURFACE_MM, self.depth_mm.max() / 6) + min(self.spacing) / 2)

        self.background.start(self._blocks(self._uniform_light(), self.deep))
        self.uniform = self._uniform_light()
        self.uniform *= self._fit(self.uniform, self.deep, scattering=False)

    def run(self, progress: Progress) -> Inversion:
        background, fluence, uniform = self.background, self.uniform, self.uniform
        shading, found, steady = np.zeros_like(fluence), self.usable, Steady(progress)
        for number, (quality, anew, tolerance) in enumerate(ROUNDS):
            steady(number / len(ROUNDS), "Following the light")
            level, single = by_wavelength(background.absorption_per_cm), self.divided(fluence)
            contrast = absorbers.contrast(single, level)
            if anew:
                found = absorbers.detect(contrast, self.usable, self.sharing)
            else:
                found = absorbers.refine(contrast, found, self.usable, steady.pulse)
            if tolerance is None:
                absorption = absorbers.lit_side(single, fluence, found)
            else:
                slack = absorbers.TOLERANCE + tolerance * shading.mean(axis=0)
                absorption = absorbers.pool_within(single, found, slack, steady.pulse).value
            # Twice the device's range, so that a stronger absorber shows but cannot run away.
            highest = 2 * np.maximum(self.observation.device.tissue.vessel_absorption_per_cm[1], 2 * level)
            absorption = np.where(found, absorption.clip(level, highest), level)
            clear = ~ndimage.maximum_filter(found, 3)
            if number == 1 and not self.lights[0].is_monte_carlo:
                self._correct_diffusion(absorption, clear)
            fluence = self._light(absorption, quality, number)
            steady.pulse()
            if number % 2 == 0:  # the same photons, so that their noise cancels
                stronger = self._light(np.where(found, absorption * np.exp(NUDGE), level), quality, number)
                shading = (np.log(fluence / stronger) / NUDGE).clip(0, 5)
            change = self._fit(fluence, self.deep & clear, scattering=number > 0)
            fluence, uniform = fluence * change, uniform * change
            fluence *= np.exp(-shading * self._newton_step(self.divided(fluence), absorption, found, shading))
        slopes = np.concatenate([self.slopes, np.ones_like(self.slopes[:, :1])], axis=1)
        fit_error, fit_noise = (
            np.sqrt(abs(np.einsum("wk...,wkl,wl...->w...", slopes, matrix[:, :BASELINE, :BASELINE], slopes)))
            for matrix in (background.covariance, background.noise_covariance)
        )
        return Inversion(
            self._continued(fluence),
            self._continued(uniform),
            absorption,
            shading,
            fit_error,
            fit_noise,
            found,
            self.depth_mm,
            background.absorption_per_cm,
            background.reduced_per_cm,
            background.gains,
            background.baselines,
            background.misfit,
            np.array(self.lights[0].is_monte_carlo),
            np.array(self.extra_spread_rad),
        )

    def _lights(self, device: Device) -> list[LightModel]:
        water = water_per_cm(nearest_tabulated(self.observation.wavelengths_nm, len(self.signal)))
        return [LightModel(device, self.tissue, self.spacing, w) for w in water]

    def _correct_diffusion(self, absorption: FloatArray, clear: BoolArray) -> None:
        """One correction serves all wavelengths, so that its noise does not colour the spectrum."""
        middle = int(np.argsort(self.background.reduced_per_cm)[len(self.lights) // 2])
        device, (level, reduced) = self.observation.device, self._optics(middle)
        sketch = partial(self.lights[middle].sketch, absorption_per_cm=absorption[middle], reduced_per_cm=reduced)
        signal = self.signal[middle] - self.background.baselines[middle]
        self.extra_spread_rad = extra_spread(device, signal, clear & self.usable, self.depth_mm, sketch)
        if self.extra_spread_rad:
            self.lights = self._lights(widened(device, self.extra_spread_rad))
        correction = self.lights[middle].surface_correction(np.array(level), reduced, self.observation.settings.seed)
        for light in self.lights:
            light.correction = correction

    def _continued(self, light: FloatArray) -> FloatArray:
        """Beyond the outline, the nearest tissue's light, so that interpolation does not mix in the water."""
        if not self.tissue.all():
            nearest = ndimage.distance_transform_edt(~self.tissue, return_distances=False, return_indices=True)
            light = light[:, *nearest]
        return np.maximum(light, DARKEST_PER_CM2)

    def _optics(self, wavelength: int) -> tuple[float, float]:
        return float(self.background.absorption_per_cm[wavelength]), float(self.background.reduced_per_cm[wavelength])

    def _light(self, absorption: FloatArray, quality: int, draw: int) -> FloatArray:
        def solve(w: int) -> FloatArray:
            return self.lights[w].fluence(
                absorption[w], self._optics(w)[1], quality, self.observation.settings.seed + draw
            )

        return np.maximum(list(map_threads(solve, range(len(self.lights)))), DARKEST_PER_CM2, dtype=np.float32)

    def _uniform_light(self) -> FloatArray:
        light = self._light(self.background.absorption_per_cm, 1, 0)
        return blur(light, (0.7, 1.5, 1.5)) if self.lights[0].is_monte_carlo else light

    def _blocks(self, fluence: FloatArray, chosen: BoolArray) -> Blocks:
        shape = self.lights[0].blocks
        chosen = chosen if chosen.sum() > 0.05 * self.usable.sum() else self.usable
        share = shrink(chosen, shape)
        kept = share >= share.max() / 3
        signal, variance, light = (
            shrink(image * chosen, shape)[:, kept] / share[kept] for image in (self.signal, self.std**2, fluence)
        )
        self.slopes = np.array([model.slopes(*self._optics(w)) for w, model in enumerate(self.lights)])
        std = np.sqrt(variance.astype(float) * self.sharing / (share[kept] * chosen.size / share.size))
        return Blocks(signal, std, light, self.slopes[..., kept])

    def _fit(self, fluence: FloatArray, chosen: BoolArray, scattering: bool) -> FloatArray:
        """Fit the background to the chosen voxels, and return the factor by which that changes the fluence."""
        change = self.background.update(self._blocks(fluence, chosen), self._reference(fluence), scattering)
        return np.exp(enlarge(np.einsum("wk,wk...->w...", change, self.slopes), self.shape).clip(-5, 5))

    def _reference(self, fluence: FloatArray) -> tuple[FloatArray, FloatArray] | None:
        if self.reference is None:
            return None
        signal = self.reference_signal - self.background.baselines
        if signal.min() <= 0:
            raise QpaiError("The reference region holds no signal above the noise. Mark a brighter one.")
        light = (fluence * self.reference).sum(axis=(1, 2, 3)) / self.reference.sum()
        weights = shrink(self.reference, self.slopes.shape[2:])
        found = Illumination(light, self.background.gains).inverse(signal)
        excess = np.log(found / np.asarray(self.observation.settings.reference_absorption_per_cm))
        return excess, (self.slopes * weights).sum(axis=(2, 3, 4)) / weights.sum()

    def divided(self, fluence: FloatArray) -> Pooled:
        light = Illumination(fluence, by_wavelength(self.background.gains))
        signal = self.signal - by_wavelength(self.background.baselines)
        return divided(signal, self.std, self.observation.device.calibration.noise.relative, light)

    def _newton_step(self, single: Pooled, absorption: FloatArray, found: BoolArray, shading: FloatArray) -> FloatArray:
        """The local change of log absorption that best explains the absorbers' signal.

        More absorption brightens an absorber's lit side but darkens its shadow, where the shading exceeds 1.
        """
        slope, residual = 1 - shading, single.value / absorption - 1
        weight = found / (single.variance / absorption**2 + (LIGHT_ERROR * (1 + shading)) ** 2)
        sigmas = NEWTON_REACH_MM / np.array(self.spacing)
        pull, stiffness = blur(weight * slope * residual, sigmas), blur(weight * (slope**2 + NEWTON_DAMPING), sigmas)
        return (pull / (stiffness + 1e-3)).clip(-LARGEST_STEP, LARGEST_STEP)
