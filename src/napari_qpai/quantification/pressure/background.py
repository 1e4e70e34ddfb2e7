"""Fits the few numbers that the background's signal depends on: baseline + gain × absorption × fluence.

It minimises a Cauchy loss of the blocks' residuals, plus the device's priors. All wavelengths are fitted at once,
since their scattering follows one power law.
"""

from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.optics.illumination import Illumination
from napari_qpai.optics.spectra import REFERENCE_NM
from napari_qpai.optics.uniform import typical
from napari_qpai.quantification.noise import MAD_PER_SIGMA
from napari_qpai.quantification.observation import Observation

ABSORPTION, SCATTERING, GAIN, BASELINE = range(4)
FIXED = 1e-4  # the standard deviation of what is known
CAUCHY_WIDTH = 2.385  # 95% efficient on normal errors
LARGEST_STEP = 0.7  # in log; the fluence's slopes hold no further
MISFIT_RANGE = (0.02, 2)  # from the light solvers' own error
INDEPENDENT_BLOCKS = 100  # the light model's errors are smooth, so many blocks say no more than this many
SCATTERING_SLACK = 1.6  # beyond the device's range, so that a wrong range or gain shows
ABSORPTION_RANGE_PER_CM = (1e-3, 20)  # from water's to blood's
BASELINE_SLACK = 0.2  # in noise, above the darkest voxels: about the error of their median
REWEIGHTINGS = 6


class Blocks(NamedTuple):
    """Means over the background voxels of each block, as (wavelength, block)."""

    signal: FloatArray
    std: FloatArray
    fluence: FloatArray
    slopes: FloatArray
    """(wavelength, 2, block): of log fluence against log absorption and log scattering."""


class Background:
    """One vector holds each wavelength's log absorption, log gain and baseline, then log scattering and its power."""

    def __init__(self, observation: Observation, noise_std: FloatArray) -> None:
        prior, count = observation.device.tissue, len(observation.signal)
        self._observation, self._noise_std = observation, noise_std
        self._absorption, self._gain, self._baseline = np.arange(3 * count).reshape(3, count)
        rows = np.eye(3 * count + 2)
        log_nm = np.log(np.divide(observation.wavelengths_nm or [REFERENCE_NM] * count, REFERENCE_NM))
        scattering = rows[-2] - log_nm[:, None] * rows[-1]
        # How each wavelength's four numbers follow from the vector.
        self._links = np.stack([rows[self._absorption], scattering, rows[self._gain], rows[self._baseline]], axis=1)

        low, high = np.log(prior.reduced_scattering_per_cm)
        self._centre = np.zeros(len(rows))  # baselines count in noise, from the one that the device states
        self._centre[self._absorption] = np.log(
            observation.assumed_per_cm or typical(prior.background_absorption_per_cm)
        )
        self._centre[-2:] = (low + high) / 2, np.mean(prior.scattering_power)
        self._limits = np.full((2, len(rows)), np.inf) * [[-1], [1]]
        self._limits[:, self._absorption] = np.log(ABSORPTION_RANGE_PER_CM)[:, None]
        self._limits[:, -2] = low, high
        self._limits[:, -2] += np.log(SCATTERING_SLACK) * (high > low) * np.array([-1, 1])
        self._limits[:, -1] = -4, 4  # Rayleigh's power, and its opposite for wavelengths in the wrong order
        self.values = self._centre.copy()
        darkest = np.array([level.mean for level in observation.noise])
        self.values[self._baseline] = (darkest - observation.device.calibration.noise.mean) / noise_std
        self._limits[1, self._baseline] = self.values[self._baseline] + BASELINE_SLACK

        # Each row is a combination of the values over its standard deviation. A range spans three of those.
        self._scattering_prior = rows[-2:] / (np.array([[high - low], [np.ptp(prior.scattering_power)]]) / 3 + FIXED)
        self._prior = rows[self._absorption] / 2
        if observation.gain_is_known:
            self._prior = np.vstack([self._prior, rows[self._gain] / FIXED])
        elif observation.assumed_per_cm:
            fixed = np.vstack([np.diff(rows[self._gain], axis=0), rows[self._absorption].mean(axis=0)])
            self._prior = np.vstack([self._prior, fixed / FIXED])
        self.misfit: FloatArray = np.full(count, 0.5)
        """The relative error that the blocks show beyond their noise."""
        self.covariance: FloatArray = np.zeros((count, 4, 4))
        self.noise_covariance: FloatArray = np.zeros((count, 4, 4))
        """Of each wavelength's four numbers: in all, and from noise alone."""

    @property
    def absorption_per_cm(self) -> FloatArray:
        return np.exp(self.values[self._absorption])

    @property
    def reduced_per_cm(self) -> FloatArray:
        return np.exp(self._links[:, SCATTERING] @ self.values)

    @property
    def gains(self) -> FloatArray:
        return self._observation.gains * np.exp(self.values[self._gain] * (not self._observation.gain_is_known))

    @property
    def baselines(self) -> FloatArray:
        return self._observation.device.calibration.noise.mean + self.values[self._baseline] * self._noise_std

    def start(self, blocks: Blocks) -> None:
        """Match the overall brightness, in the better-lit blocks."""
        lit = blocks.fluence >= np.quantile(blocks.fluence, 0.75, axis=1, keepdims=True)
        ratio = np.maximum(abs(blocks.signal - self.baselines[:, None]), blocks.std) / blocks.fluence
        step = np.nanmedian(np.where(lit, np.log(ratio), np.nan), axis=1) - np.log(self.gains * self.absorption_per_cm)
        if self._observation.gain_is_known:
            self.values[self._absorption] += step
        else:
            self.values[self._gain] += step.mean() if self._observation.assumed_per_cm else step
        # A scan with no background would draw a fitted gain to zero.
        self._limits[:, self._gain] = self.values[self._gain] + np.ptp(self._limits[:, 0]) * np.array([[-1], [1]])
        self.values = self.values.clip(*self._limits)

    def update(self, blocks: Blocks, reference: tuple[FloatArray, FloatArray] | None, scattering: bool) -> FloatArray:
        """One Gauss-Newton step. Returns the change of log absorption and log scattering by wavelength.

        `reference` gives the log of estimated over known absorption in a marked region, and its fluence's slopes.
        Until the absorbers' shadows are known they pass for scattering, so that is fitted only if asked for.
        """
        before, links = self.values, self._links
        ones = np.ones_like(blocks.signal)
        log_slopes = np.stack([1 + blocks.slopes[:, 0], blocks.slopes[:, 1], ones, 0 * ones], axis=-1)
        first_model = Illumination(blocks.fluence, self.gains[:, None]).forward(self.absorption_per_cm[:, None])
        # An uneven background passes for scattering too, so the worse the fit, the more the stated scattering counts.
        firmness = max(np.sqrt(self.misfit.mean() / MISFIT_RANGE[0]), 1 if scattering else 5)
        prior = np.vstack([self._prior, self._scattering_prior * firmness])
        targets = prior @ (self._centre - before)
        if reference is not None:
            sensitivity = np.column_stack([reference[1], np.ones(len(links))])
            prior = np.vstack([prior, np.einsum("wk,wkv->wv", sensitivity, links[:, :BASELINE]) / FIXED])
            targets = np.append(targets, reference[0] / FIXED)

        for _ in range(REWEIGHTINGS):
            step, misfit = self.values - before, self.misfit[:, None]
            model = first_model * np.exp(np.einsum("wbk,wk->wb", log_slopes, links @ step).clip(-8, 8))
            # asinh compares bright blocks by their ratio, and faint ones by their difference.
            knee, std = blocks.std / misfit, np.hypot(blocks.std, misfit * model)
            residual = (
                np.arcsinh((blocks.signal - self.baselines[:, None]) / knee) - np.arcsinh(model / knee)
            ) / misfit
            jacobian = log_slopes * (model / std)[..., None]
            jacobian[..., BASELINE] = self._noise_std[:, None] / std
            # Noise averages out over many blocks, but the misfit that neighbours share does not.
            shared = (misfit * model / std) ** 2
            weights = 1 / (1 + (residual / CAUCHY_WIDTH) ** 2) / (1 + shared * ones.shape[1] / INDEPENDENT_BLOCKS)
            normal = self._normal(jacobian, weights) + prior.T @ prior
            pull = np.einsum("wkv,wbk,wb->v", links, jacobian, weights * residual) + prior.T @ (targets - prior @ step)
            # The baseline's prior is Cauchy too, and as wide as the noise: it holds only where the scan cannot tell.
            stiffness = 1 / (1 + self.values[self._baseline] ** 2)
            normal[self._baseline, self._baseline] += stiffness
            pull[self._baseline] -= stiffness * self.values[self._baseline]
            at_limit = np.where(pull > 0, self.values >= self._limits[1], self.values <= self._limits[0])
            inverse = np.linalg.inv(normal + np.diag(1e-6 + at_limit / FIXED**2))
            step += inverse @ pull
            step /= max(1, abs(links[:, :GAIN] @ step).max() / LARGEST_STEP)
            self.values = (before + step).clip(*self._limits)
            spread = np.quantile(abs(residual), 0.5, axis=1, weights=shared + 1e-12, method="inverted_cdf")
            self.misfit = np.clip(self.misfit * spread / MAD_PER_SIGMA, *MISFIT_RANGE)
        from_noise = inverse @ self._normal(jacobian, weights**2 * (1 - shared)) @ inverse
        self.covariance, self.noise_covariance = (links @ matrix @ links.mT for matrix in (inverse, from_noise))
        return links[:, :GAIN] @ (self.values - before)

    def _normal(self, jacobian: FloatArray, weights: FloatArray) -> FloatArray:
        return (self._links.mT @ ((jacobian * weights[..., None]).mT @ jacobian) @ self._links).sum(axis=0)
