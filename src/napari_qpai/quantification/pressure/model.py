"""The estimator: the inversion gives the values, and the trees their errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.progress import Progress, Steady, part
from napari_qpai.core.resampling import enlarge
from napari_qpai.core.threads import map_threads
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN
from napari_qpai.quantification.gain_error import gain_error
from napari_qpai.quantification.maps import absorption_maps, so2_maps
from napari_qpai.quantification.models import Findings, ModelHeader
from napari_qpai.quantification.noise import NoiseLevel
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.oxygenation import fit_spectrum, linear_so2, so2_wavelengths
from napari_qpai.quantification.pressure.coverage import is_explained, looks_like_pressure
from napari_qpai.quantification.pressure.errors import ErrorModel, beyond_noise
from napari_qpai.quantification.pressure.features import Columns, Features
from napari_qpai.quantification.pressure.inversion import Solver
from napari_qpai.quantification.pressure.measurement import measure
from napari_qpai.quantification.pressure.notes import notes_on
from napari_qpai.quantification.pressure.structures import Structures
from napari_qpai.quantification.vessel_region import vessel_region

VOXELS_PER_JOB = 16384
MOST_PREDICTIONS = 400_000  # in the background, which takes about half a second


@dataclass(frozen=True, eq=False)
class PressureModel:
    absorption_error: ErrorModel
    so2_error: ErrorModel

    def to_arrays(self) -> dict[str, Array]:
        return self.absorption_error.to_arrays("absorption") | self.so2_error.to_arrays("so2")

    @classmethod
    def from_arrays(cls, header: ModelHeader, arrays: dict[str, Array]) -> Self:
        return cls(ErrorModel.from_arrays(arrays, "absorption"), ErrorModel.from_arrays(arrays, "so2"))

    def estimate(self, observation: Observation, tissue: BoolArray, progress: Progress) -> Findings | None:
        progress = Steady(progress)
        progress(0.02, "Fitting the background")
        measurement = measure(observation)
        progress.pulse()
        solver = Solver(observation, measurement, tissue)
        if not looks_like_pressure(solver):
            return None
        inversion = solver.run(part(progress, 0.1, 0.5))
        if not is_explained(inversion, observation.device.tissue.background_absorption_per_cm[0]):
            return None
        progress(0.5, "Estimating absorption")
        structures = Structures(observation, measurement, tissue, inversion, progress.pulse)
        progress(0.75, "Estimating errors")
        features = Features(structures)
        error = _everywhere(self.absorption_error, features.of_absorption, structures, progress)
        progress(0.85, "Estimating errors")
        scale = _reference_scale(observation, structures)
        absorption = np.where(structures.inside, structures.absorption * by_wavelength(scale), np.float32(np.nan))
        maps = self._so2(structures, features, absorption, progress) if features.so2_wavelengths else {}

        prior, inside = observation.device.tissue, structures.inside
        region, of_region = vessel_region(
            absorption / structures.level, structures.cnr, inside & ~structures.skin, prior
        )
        notes = [*notes_on(structures, features.diagnostics), *so2_wavelengths(observation)[1], *of_region]
        maps |= {"fluence": np.where(inside, structures.fluence, np.float32(np.nan)), "cnr": structures.cnr}
        noise = np.hypot(features.noise, structures.feedback_noise() / np.float32(SIGMA_PER_MEDIAN))
        noise[:, ~inside] = np.nan
        del structures, features
        progress(0.92, "Estimating errors")
        epistemic = np.hypot(beyond_noise(error, noise), np.float32(gain_error(observation)))
        maps = absorption_maps(absorption, noise, epistemic) | maps
        fitted = {
            "background_absorption_per_cm": inversion.background_per_cm * scale,
            "reduced_scattering_per_cm": inversion.reduced_per_cm,
            "background_misfit": inversion.misfit,
        }
        levels = list(map(NoiseLevel, inversion.baselines, measurement.quiet_std))
        return Findings(maps, region, levels, inversion.gains / scale, notes, fitted)

    def _so2(
        self, structures: Structures, features: Features, absorption: FloatArray, progress: Steady
    ) -> dict[str, FloatArray]:
        observation, inversion, usable = structures.observation, structures.inversion, features.so2_wavelengths
        spectrum = fit_spectrum(absorption[usable], [(observation.wavelengths_nm or ())[n] for n in usable])
        least = spectrum.least_error(features.noise[usable])
        error = _everywhere(self.so2_error, features.of_so2, structures, progress)
        error = np.hypot(beyond_noise(error, least), least)
        blood = spectrum.shows_blood(structures.voxel_noise[usable]) & ~structures.skin
        evened = (observation.signal - by_wavelength(inversion.baselines)) / by_wavelength(inversion.gains)
        linear = linear_so2(evened, observation.wavelengths_nm)
        return so2_maps(spectrum.so2, error, spectrum.total_g_per_l, linear, blood)


def _everywhere(
    model: ErrorModel, columns: Callable[[IntArray], Columns], structures: Structures, progress: Steady
) -> FloatArray:
    """As (z, y, x). In a large scan, the background's values are interpolated from a lattice."""

    def at(voxels: IntArray) -> FloatArray:
        parts = []
        jobs = np.array_split(voxels, 1 + len(voxels) // VOXELS_PER_JOB)
        for found in map_threads(lambda job: model.predict(columns(job)), jobs):
            parts.append(found)
            progress.pulse()
        return np.concatenate(parts)

    shape = structures.shape
    step = math.ceil((math.prod(shape) / MOST_PREDICTIONS) ** (1 / sum(n > 1 for n in shape)))
    lattice = np.ravel_multi_index(np.ix_(*(np.arange(min(step // 2, n - 1), n, step) for n in shape)), shape)
    image = enlarge(at(lattice.ravel()).reshape(lattice.shape), shape)
    if step > 1 and structures.absorbers.any():
        image[structures.absorbers] = at(np.flatnonzero(structures.absorbers))
    return image


def _reference_scale(observation: Observation, structures: Structures) -> FloatArray:
    """Pooling moves the reference region a little. This factor brings it back to its known absorption."""
    known = observation.settings.reference_absorption_per_cm
    if known is None or observation.reference is None:
        return np.ones(len(observation.signal))
    return known / structures.absorption[:, observation.reference & structures.inside].mean(axis=1, dtype=float)
