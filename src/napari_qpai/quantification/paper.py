"""The method of Gröhl et al. 2018: a random forest predicts the distribution of φ/φ_h from context images."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import Progress, part
from napari_qpai.core.threads import map_threads
from napari_qpai.core.trees import Trees
from napari_qpai.optics.illumination import Illumination
from napari_qpai.optics.uniform import typical
from napari_qpai.quantification import confidence
from napari_qpai.quantification.context_image import FEATURES, KERNEL_POINTS, Context, UniformLight
from napari_qpai.quantification.models import Findings, ModelHeader, stored_array
from napari_qpai.quantification.noise import ONE_SIGMA
from napari_qpai.quantification.observation import Observation
from napari_qpai.quantification.oxygenation import add_oxygenation
from napari_qpai.quantification.vessel_region import vessel_region

CDF_POINTS = 100
VOXELS_PER_JOB = 4096
SPACING_TOLERANCE = 0.02
NOISE_TOLERANCE = 1.6


@dataclass(frozen=True, eq=False)
class PaperModel:
    header: ModelHeader
    light: UniformLight
    labels: FloatArray
    """The values of log(φ/φ_h) at which a CDF is sampled."""
    top_signal: float
    """The upper edge of the signal bins, as absorption × fluence."""
    noise_std: float
    """Of the training scans, in the same unit."""
    cdf_forest: Trees
    error_forest: Trees
    training_error: confidence.Moments

    def to_arrays(self) -> dict[str, Array]:
        return {
            "log_fluence": self.light.log_fluence.astype(np.float16),
            "log_kernel": self.light.log_kernel,
            "labels": self.labels,
            "scales": np.array([self.top_signal, self.noise_std, *self.training_error]),
            **self.cdf_forest.to_arrays("cdf"),
            **self.error_forest.to_arrays("error"),
        }

    @classmethod
    def from_arrays(cls, header: ModelHeader, arrays: dict[str, Array]) -> Self:
        if header.device is None:
            raise QpaiError("The model names no device.")
        nz, ny, nx = header.device.simulator.grid.shape
        fluence = stored_array(arrays, "log_fluence", (nz, 2 * ny - 1 if header.device.scanner.swept else ny, nx))
        top_signal, noise_std, mean, std = stored_array(arrays, "scales", (4,), positive=True).tolist()
        return cls(
            header,
            UniformLight(fluence, stored_array(arrays, "log_kernel", (KERNEL_POINTS,))),
            stored_array(arrays, "labels", (CDF_POINTS,)),
            top_signal,
            noise_std,
            Trees.from_arrays(arrays, "cdf", FEATURES, CDF_POINTS),
            Trees.from_arrays(arrays, "error", FEATURES),
            confidence.Moments(mean, std),
        )

    def estimate(self, observation: Observation, tissue: BoolArray, progress: Progress) -> Findings:
        """The outline plays no part in the fluence: the forest knows only the tissue that it was trained on."""
        self._check_fit(observation)
        count = len(observation.signal)
        found = [self._estimate_one(observation, n, part(progress, n / count, (n + 1) / count)) for n in range(count)]
        maps = {name: np.stack([maps[name] for maps in found]) for name in found[0]}
        internals = {name: maps.pop(name) for name in ("width", "error_confidence")}
        ratio = float(np.mean(observation.noise_over_gain)) / self.noise_std
        notes = []
        if not 1 / NOISE_TOLERANCE < ratio < NOISE_TOLERANCE:
            notes.append(
                Note(
                    "other_noise",
                    f"The noise is {ratio:.2g} times that of the training scans. Check the gain; "
                    "the paper's method may be far off, and its confidence does not show that.",
                )
            )
        prior = observation.device.tissue
        contrast = maps["absorption"] / typical(prior.background_absorption_per_cm)
        region, of_region = vessel_region(contrast, maps["cnr"], tissue & observation.valid, prior)
        findings = Findings(maps, region, observation.noise, observation.gains, notes + of_region, internals=internals)
        add_oxygenation(findings, observation, 1 / np.maximum(maps["cnr"], 0.1), tissue)
        return findings

    def _estimate_one(self, observation: Observation, wavelength: int, progress: Progress) -> dict[str, FloatArray]:
        context = context_of(observation, wavelength, self.top_signal, self.light)
        shape = observation.shape

        def predict(voxels: IntArray) -> FloatArray:
            images = context.images(voxels)
            percentiles = cdf_percentiles(self.cdf_forest.predict_serial(images), self.labels)
            return np.vstack([percentiles, self.error_forest.predict_serial(images)])

        size = observation.valid.size
        jobs = np.array_split(np.arange(size), 1 + size // VOXELS_PER_JOB)
        parts = []
        for found in map_threads(predict, jobs):
            parts.append(found)
            progress(len(parts) / len(jobs), "Estimating the fluence")
        low, median, high, error = np.where(observation.valid, np.hstack(parts).reshape(4, *shape), np.nan)

        noise, uniform = observation.noise[wavelength], self.light.in_plane(shape)
        signal, gain = np.maximum(observation.signal[wavelength] - noise.mean, 0), float(observation.gains[wavelength])
        measures = {
            "cnr": np.where(observation.valid, noise.cnr(observation.signal[wavelength]), np.nan),
            "width": high - low,
            "error_confidence": confidence.error_confidence(error, self.training_error),
        }
        return {
            "absorption": Illumination(uniform * np.exp(median), gain).inverse(signal),
            "absorption_low": Illumination(uniform * np.exp(high), gain).inverse(signal),
            "absorption_high": Illumination(uniform * np.exp(low), gain).inverse(signal),
            "fluence": uniform * np.exp(median),
            **measures,
            **confidence.combine(measures, measures),
        }

    def _check_fit(self, observation: Observation) -> None:
        assert self.header.device is not None
        grid = self.header.device.simulator.grid
        axes = slice(None, None, 2 if grid.shape[1] == 1 else 1)
        same_spacing = np.allclose(observation.spacing_mm[axes], grid.spacing_mm[axes], SPACING_TOLERANCE, 0)
        if observation.shape != grid.shape or not same_spacing:
            scan, model = _grid_text(observation.shape, observation.spacing_mm), _grid_text(grid.shape, grid.spacing_mm)
            raise QpaiError(
                f"The scan has {scan}, but the paper's model was trained on {model}. "
                "Use the default method, or train for this grid with qpai train --method paper."
            )
        if not observation.device.scanner.lights_like(self.header.device.scanner):
            raise QpaiError("The scan's detectors put the lights elsewhere than in the paper's model. Use the default.")
        if not observation.gain_is_known:
            raise QpaiError("The paper's method needs a known gain. Give --gain, or use the default method.")


def context_of(observation: Observation, wavelength: int, top_signal: float, light: UniformLight) -> Context:
    """Signals are binned with their noise floor at one standard deviation, as in the paper's scans."""
    noise = observation.noise[wavelength]
    signal = (observation.signal[wavelength] - noise.mean + noise.std) / observation.gains[wavelength]
    return Context(signal, top_signal, light, observation.spacing_mm)


def cdf_percentiles(cdfs: FloatArray, labels: FloatArray) -> FloatArray:
    """The 15.87th, 50th and 84.13th percentile of each row's distribution, in three rows."""
    rows, found = np.arange(len(cdfs)), []
    for share in (ONE_SIGMA[0], 0.5, ONE_SIGMA[1]):
        after = (cdfs < share).sum(axis=1).clip(1, len(labels) - 1)
        low, high = cdfs[rows, after - 1], cdfs[rows, after]
        step = ((share - low) / np.maximum(high - low, 1e-6)).clip(0, 1)
        found.append(labels[after - 1] + step * (labels[after] - labels[after - 1]))
    return np.array(found, np.float32)


def _grid_text(shape: tuple[int, ...], spacing_mm: tuple[float, ...]) -> str:
    axes = slice(None, None, 2 if shape[1] == 1 else 1)
    return f"{' × '.join(map(str, shape[axes]))} voxels of {' × '.join(f'{mm:.3g}' for mm in spacing_mm[axes])} mm"
