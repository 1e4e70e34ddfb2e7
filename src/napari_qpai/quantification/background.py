"""Fits the few numbers that the background's signal depends on: absorption, scattering and gain.

The model of a block of background is  gain × absorption × fluence.  All wavelengths are fitted at
once, since their scattering follows one power law.
"""

from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.optics.illumination import Illumination
from napari_qpai.optics.spectra import REFERENCE_NM
from napari_qpai.optics.uniform import typical
from napari_qpai.quantification.noise import MAD_PER_SIGMA
from napari_qpai.quantification.observation import Observation

FIXED = 1e-4
LARGEST_STEP = 0.7
LEAST_MISFIT = 0.02
INDEPENDENT_BLOCKS = 100  # the light model's errors are smooth, so many blocks say no more than this many
SCATTERING_SLACK = 1.6
REWEIGHTINGS = 6
CAUTION = 5
GAIN_REACH = 6  # in log; a scan with no background would draw a fitted gain to zero


class Blocks(NamedTuple):
    """Means over the background voxels of each block, as (wavelength, block)."""

    signal: FloatArray
    std: FloatArray
    fluence: FloatArray
    slopes: FloatArray
    """(wavelength, 2, block): of log fluence against log absorption and log scattering."""


class Background:
    """One vector holds log absorption and log gain for each wavelength, then log scattering and its power."""

    def __init__(self, observation: Observation) -> None:
        ranges, count = observation.device.tissue, len(observation.signal)
        self.assumed_per_cm = observation.assumed_per_cm
        self._gains = observation.gains
        self._log_nm = np.log(np.divide(observation.wavelengths_nm or [REFERENCE_NM] * count, REFERENCE_NM))
        self._absorption, self._gain = np.arange(2 * count).reshape(2, count)
        low, high = np.log(ranges.reduced_scattering_per_cm)
        self._centre = np.concatenate(
            [
                np.full(count, np.log(self.assumed_per_cm or typical(ranges.background_absorption_per_cm))),
                np.zeros(count),
                [(low + high) / 2, np.mean(ranges.scattering_power)],
            ]
        )
        self.values = self._centre.copy()
        slack = np.log(SCATTERING_SLACK) * (high > low)
        self._scattering_limits = low - slack, high + slack

        # Each row of the prior is a combination of the values, over its standard deviation.
        rows = np.eye(len(self.values))
        absorption, gain = rows[self._absorption], rows[self._gain]
        prior = [
            absorption / 2,
            rows[-2:] / (np.array([[high - low], [np.ptp(ranges.scattering_power)]]) / 3 + FIXED),
        ]
        if observation.gain_is_known:
            prior.append(gain / FIXED)
        elif self.assumed_per_cm:
            prior += [np.diff(gain, axis=0) / FIXED, absorption.mean(axis=0, keepdims=True) / FIXED]
        self._prior = np.vstack(prior)
        self._gain_is_known = observation.gain_is_known
        self.misfit = np.full(count, 0.5)
        """The relative error that the blocks show beyond their noise."""

    @property
    def absorption_per_cm(self) -> FloatArray:
        return np.exp(self.values[self._absorption])

    @property
    def gains(self) -> FloatArray:
        return self._gains if self._gain_is_known else self._gains * np.exp(self.values[self._gain])

    @property
    def reduced_per_cm(self) -> FloatArray:
        return np.exp(self.values[-2] - self.values[-1] * self._log_nm)

    def start(self, blocks: Blocks) -> None:
        """Match the overall brightness, in the better-lit blocks."""
        lit = blocks.fluence >= np.quantile(blocks.fluence, 0.75, axis=1, keepdims=True)
        ratio = np.maximum(abs(blocks.signal), blocks.std) / np.maximum(blocks.fluence, 1e-12)
        step = np.nanmedian(np.where(lit, np.log(ratio), np.nan), axis=1) - np.log(self.gains * self.absorption_per_cm)
        if self._gain_is_known:
            self.values[self._absorption] = (self.values[self._absorption] + step).clip(np.log(1e-3), np.log(20))
        else:
            self.values[self._gain] += step.mean() if self.assumed_per_cm else step
        self._first_gains = self.values[self._gain]

    def update(self, blocks: Blocks, reference: tuple[FloatArray, FloatArray] | None, cautious: bool) -> FloatArray:
        """One robust Gauss-Newton step. Returns the change of log absorption and log scattering by wavelength.

        `reference` gives the log of estimated over known absorption in a marked region, and its fluence's slopes.
        Until vessels and their shadows are known, be `cautious`: trust the best-lit blocks, and the stated scattering.
        """
        count, before = len(self.misfit), self.values.copy()
        # How each wavelength's (absorption, scattering, gain) depend on the values.
        links = np.zeros((count, 3, len(before)))
        for column, indices in zip((0, 2), (self._absorption, self._gain), strict=True):
            links[np.arange(count), column, indices] = 1
        links[:, 1, -2], links[:, 1, -1] = 1, -self._log_nm
        log_slopes = np.stack([1 + blocks.slopes[:, 0], blocks.slopes[:, 1], np.ones_like(blocks.signal)], axis=-1)
        first_model = Illumination(blocks.fluence, self.gains[:, None]).forward(self.absorption_per_cm[:, None])
        rows = self._prior * np.where(self._prior[:, -2:].any(axis=1, keepdims=True) & cautious, CAUTION, 1)
        targets = rows @ (self._centre - before)
        if reference is not None:
            sensitivity = np.column_stack([reference[1], np.ones(count)])
            rows = np.vstack([rows, np.einsum("wk,wkv->wv", sensitivity, links) / FIXED])
            targets = np.append(targets, reference[0] / FIXED)

        step = np.zeros_like(before)
        for _ in range(REWEIGHTINGS):
            model = first_model * np.exp(np.einsum("wbk,wk->wb", log_slopes, links @ step).clip(-8, 8))
            # asinh compares bright blocks by their ratio, and faint ones by their difference.
            knee = blocks.std / self.misfit[:, None]
            residual = np.arcsinh(blocks.signal / knee) - np.arcsinh(model / knee)
            scale = np.hypot(knee, model)
            jacobian = log_slopes * (model / scale)[..., None]
            residual, jacobian = residual / self.misfit[:, None], jacobian / self.misfit[:, None, None]
            # Absorbers only add signal, so a block that is too bright is the likelier outlier.
            weights = 1 / (1 + (residual / np.where(residual > 0, 2, 2.5)) ** 2)
            telling = (model / scale) ** 2
            # Noise averages out over many blocks, but the misfit that neighbours share does not.
            weights /= 1 + telling * blocks.signal.shape[1] / INDEPENDENT_BLOCKS
            # While the fit is poor, a dark block is likely to lie in a shadow that is not yet known.
            distrust = 2 if cautious else np.clip((self.misfit[:, None] - 0.1) * 10, 0, 2)
            weights *= (
                np.minimum(blocks.fluence / np.quantile(blocks.fluence, 0.95, axis=1, keepdims=True), 1) ** distrust
            )
            normal = np.einsum("wkv,wkl,wlu->vu", links, (jacobian * weights[..., None]).mT @ jacobian, links)
            pull = np.einsum("wkv,wbk,wb->v", links, jacobian, weights * residual) + rows.T @ (targets - rows @ step)
            step += np.linalg.solve(normal + rows.T @ rows + 1e-6 * np.eye(len(step)), pull)
            step /= max(1, abs(links[:, :2] @ step).max() / LARGEST_STEP)
            self.values = before + step
            self.values[-2] = np.clip(self.values[-2], *self._scattering_limits)
            self.values[-1] = np.clip(self.values[-1], 0, 4)
            self.values[self._absorption] = self.values[self._absorption].clip(np.log(1e-3), np.log(20))
            self.values[self._gain] = self.values[self._gain].clip(
                self._first_gains - GAIN_REACH, self._first_gains + GAIN_REACH
            )
            step = self.values - before
            spread = [_weighted_median(abs(r), t) / MAD_PER_SIGMA for r, t in zip(residual, telling, strict=True)]
            self.misfit = np.clip(self.misfit * spread, LEAST_MISFIT, 2)
        return links[:, :2] @ step


def _weighted_median(values: FloatArray, weights: FloatArray) -> float:
    return float(np.quantile(values, 0.5, weights=weights + 1e-12, method="inverted_cdf"))
