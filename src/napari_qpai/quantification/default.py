"""The default method: light transport fitted to the scan, pooling within structures, then trees."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import Progress, Steady, part, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.core.trees import Trees
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN
from napari_qpai.quantification.doubts import OTHER_GRID, Familiar, find_doubts
from napari_qpai.quantification.inversion import invert
from napari_qpai.quantification.local_noise import clean
from napari_qpai.quantification.maps import absorption_maps
from napari_qpai.quantification.models import Findings, ModelHeader, similar_grid, stored_array
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.oxygenation import add_oxygenation
from napari_qpai.quantification.scene import SCENE_FEATURES, Scene, Surroundings
from napari_qpai.quantification.structures import STRUCTURE_FEATURES, Structures
from napari_qpai.quantification.vessel_region import vessel_region

VOXELS_PER_JOB = 16384
KNOTS = 16
CLASSES = {"background": False, "absorber": True}
ERROR_FEATURES = STRUCTURE_FEATURES + 2
LIGHT_MODEL_ERROR = 0.005  # by which independent light simulators differ; training on one of them cannot show it
BACKGROUND_CORRECTION = 0.2
MOST_DOUBT = 2  # well inside the range, so that the voxels of a doubtful scan keep their order
ERROR_RANGE = (1e-3, 10)


class ErrorModel(NamedTuple):
    """Trees rank the voxels. A table, from errors on held-out scans, gives the ranks their scale."""

    trees: Trees
    table: FloatArray
    """Rows: the trees' score, the median relative error, and the 68th percentile of the error in log."""

    def predict(self, rows: FloatArray) -> FloatArray:
        score = self.trees.predict_serial(rows)
        return np.array([np.interp(score, self.table[0], row) for row in self.table[1:]], np.float32)


class ClassModel(NamedTuple):
    correction: Trees
    """Predicts log(true / pooled absorption)."""
    fluence_error: ErrorModel
    absorption_error: ErrorModel


@dataclass(frozen=True, eq=False)
class DefaultModel:
    header: ModelHeader
    classifier: Trees
    classes: dict[str, ClassModel]
    familiar: Familiar

    def to_arrays(self) -> dict[str, Array]:
        arrays = self.classifier.to_arrays("classifier") | {"familiar": np.array(self.familiar)}
        for name, model in self.classes.items():
            arrays |= model.correction.to_arrays(f"{name}.correction")
            for kind, errors in (("fluence", model.fluence_error), ("absorption", model.absorption_error)):
                arrays |= errors.trees.to_arrays(f"{name}.{kind}") | {f"{name}.{kind}.table": errors.table}
        return arrays

    @classmethod
    def from_arrays(cls, header: ModelHeader, arrays: dict[str, Array]) -> Self:
        def errors(name: str, features: int) -> ErrorModel:
            return ErrorModel(
                Trees.from_arrays(arrays, name, features), stored_array(arrays, f"{name}.table", (3, KNOTS))
            )

        classes = {
            name: ClassModel(
                Trees.from_arrays(arrays, f"{name}.correction", STRUCTURE_FEATURES),
                errors(f"{name}.fluence", ERROR_FEATURES),
                errors(f"{name}.absorption", ERROR_FEATURES + 1),
            )
            for name in CLASSES
        }
        familiar = Familiar(*stored_array(arrays, "familiar", (2,), positive=True).tolist())
        return cls(header, Trees.from_arrays(arrays, "classifier", SCENE_FEATURES), classes, familiar)

    def estimate(self, observation: Observation, tissue: BoolArray, progress: Progress) -> Findings:
        progress = Steady(progress)
        progress(0.02, "Measuring the noise")
        cleaned = clean(observation, progress.pulse)
        inversion = invert(observation, cleaned, tissue, part(progress, 0.05, 0.5))
        progress(0.5, "Finding absorbers")
        scene = Scene(observation, cleaned, tissue, inversion, progress.pulse)
        structures = classify(scene, self.classifier, part(progress, 0.55, 0.65))
        corrections = {name: model.correction for name, model in self.classes.items()}
        absorption = corrected(structures, corrections, part(progress, 0.7, 0.8, "Estimating absorption"))
        aleatoric, fluence = structures.noise_error(absorption), structures.fluence(absorption)
        _, joint, _ = self._errors(structures, absorption, aleatoric, part(progress, 0.8, 0.95, "Estimating errors"))

        scale = _reference_scale(observation, absorption, scene.inside)
        absorption *= by_wavelength(scale)
        progress(0.95, "Checking the fit")
        doubts = find_doubts(observation, cleaned, structures, absorption, self.familiar)
        if self.header.device and not similar_grid(self.header.device, observation):
            doubts.append(OTHER_GRID)
        unmodelled = np.sqrt(LIGHT_MODEL_ERROR**2 + sum(doubt.error**2 for doubt in doubts), dtype=np.float32)
        unmodelled = np.minimum(unmodelled, MOST_DOUBT)
        epistemic = np.hypot(joint, unmodelled).clip(*ERROR_RANGE)
        progress(0.96, "Checking the fit")
        maps = absorption_maps(absorption, aleatoric.clip(*ERROR_RANGE), epistemic)
        maps |= {"fluence": fluence, "cnr": cleaned.signal / cleaned.std}
        fitted = {
            "background_absorption_per_cm": inversion.background_per_cm * scale,
            "reduced_scattering_per_cm": inversion.reduced_per_cm,
            "background_misfit": inversion.misfit,
        }
        notes = [doubt.note for doubt in doubts]
        if extra := float(inversion.extra_spread_rad[0]):
            notes.append(
                Note(
                    "beams_widened",
                    f"The beams look wider than the device states, so {extra:g} rad of spread was added to them.",
                )
            )
        contrast = absorption / by_wavelength(fitted["background_absorption_per_cm"])
        region, of_region = vessel_region(contrast, maps["cnr"], scene.inside, observation.device.tissue)
        findings = Findings(maps, region, cleaned.noise, inversion.gains / scale, notes + of_region, fitted)
        add_oxygenation(findings, observation, SIGMA_PER_MEDIAN * aleatoric, tissue)
        return findings

    def _errors(
        self, structures: Structures, absorption: FloatArray, aleatoric: FloatArray, progress: Progress
    ) -> FloatArray:
        """The median relative error of the fluence and of the absorption, and the interval's half-width in log."""

        def predict(name: str, wavelength: int, at: IntArray) -> FloatArray:
            model, rows = self.classes[name], error_rows(structures, absorption, wavelength, at)
            fluence = model.fluence_error.predict(rows)[0]
            return np.vstack([fluence, model.absorption_error.predict(np.column_stack([rows, fluence]))])

        errors = np.ones((3, *absorption.shape), np.float32)  # outside the tissue, nothing is known
        by_class(structures, predict, errors, progress)
        errors[0] = np.where(structures.background, structures.background_mean(errors[0]), errors[0])
        # In the dark, the trees know the background from their training alone. That is no measurement.
        unseen = np.minimum(aleatoric, 1) * structures.background
        np.maximum(errors[1], unseen, out=errors[1])
        np.maximum(errors[2], SIGMA_PER_MEDIAN * unseen, out=errors[2])
        return errors


def classify(scene: Scene, classifier: Trees, progress: Progress = silent) -> Structures:
    return Structures(scene, _log_odds(Surroundings(scene), scene.inside, classifier, progress))


def _log_odds(surroundings: Surroundings, inside: BoolArray, classifier: Trees, progress: Progress) -> FloatArray:
    log_odds, jobs = np.zeros(inside.shape, np.float32), _jobs(inside)
    for number, found in enumerate(map_threads(lambda at: classifier.predict_serial(surroundings.rows(at)), jobs)):
        log_odds.put(jobs[number], found)
        progress(number / len(jobs), "Finding absorbers")
    return log_odds


def corrected(structures: Structures, corrections: Mapping[str, Trees], progress: Progress = silent) -> FloatArray:
    logs = np.zeros((1, *structures.base.shape), np.float32)
    by_class(structures, lambda name, w, at: corrections[name].predict_serial(structures.rows(w, at)), logs, progress)
    # In the background the trees only fine-tune, and for all wavelengths alike, or their steps would show in sO2.
    shared = logs[0].mean(axis=0).clip(-BACKGROUND_CORRECTION, BACKGROUND_CORRECTION)
    return structures.evened(structures.base * np.exp(np.where(structures.absorber, logs[0].clip(-5, 5), shared)))


def error_rows(structures: Structures, absorption: FloatArray, wavelength: int, at: IntArray) -> FloatArray:
    found = absorption[wavelength].take(at)
    change, noise = found / structures.base[wavelength].take(at), structures.variance[wavelength].take(at) / found**2
    return np.column_stack([structures.rows(wavelength, at), change, noise])


def by_class(
    structures: Structures, predict: Callable[[str, int, IntArray], FloatArray], out: FloatArray, progress: Progress
) -> None:
    """Fill `out`, which is (output, wavelength, z, y, x), with `predict(class, wavelength, voxels)`."""
    jobs = [
        (name, wavelength, at)
        for name, absorber in CLASSES.items()
        for at in _jobs(structures.members(absorber))
        for wavelength in range(out.shape[1])
    ]
    flat = out.reshape(*out.shape[:2], -1)
    for number, found in enumerate(map_threads(lambda job: predict(*job), jobs)):
        flat[:, jobs[number][1], jobs[number][2]] = found
        progress(number / len(jobs), "")


def _reference_scale(observation: Observation, absorption: FloatArray, inside: BoolArray) -> FloatArray:
    """The trees move the reference region too. This factor brings it back to its known absorption."""
    known = observation.settings.reference_absorption_per_cm
    if known is None or observation.reference is None:
        return np.ones(len(absorption))
    return known / absorption[:, observation.reference & inside].mean(axis=1, dtype=float)


def _jobs(mask: BoolArray) -> list[IntArray]:
    voxels = np.flatnonzero(mask)
    return [voxels[start : start + VOXELS_PER_JOB] for start in range(0, len(voxels), VOXELS_PER_JOB)]
