"""Training the default method's trees. Each error model learns from scans that its estimator never saw."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.progress import Progress, part
from napari_qpai.core.trees import Trees
from napari_qpai.quantification import default
from napari_qpai.quantification.default import CLASSES, KNOTS, ClassModel, DefaultModel, ErrorModel
from napari_qpai.quantification.doubts import Familiar
from napari_qpai.quantification.fitting import Example, Steps
from napari_qpai.quantification.inversion import Inversion, invert
from napari_qpai.quantification.local_noise import clean
from napari_qpai.quantification.models import ModelHeader
from napari_qpai.quantification.scene import Scene, Surroundings
from napari_qpai.quantification.structures import Structures

FOLDS = 4
ABSORBER_CONTRAST = 2.5
MOST_ROWS = 240_000
MOST_ROWS_PER_SCAN = 4000
ERROR_FLOOR = 0.004  # below this, one error is as good as another
# The background has most of the voxels and little to learn, so its trees are few.
TREES = {"classifier": 40, "background": 20, "absorber": 120}

Table = dict[str, Array]


def train_default(
    header: ModelHeader, examples: Sequence[Callable[[], Example]], steps: Steps, progress: Progress
) -> DefaultModel:
    return _Trainer(header, examples, steps).train(progress)


class _Trainer:
    def __init__(self, header: ModelHeader, examples: Sequence[Callable[[], Example]], steps: Steps) -> None:
        self.header, self.examples, self.steps = header, examples, steps
        self.rows_per_scan = min(MOST_ROWS // len(examples), MOST_ROWS_PER_SCAN)
        self.folds = min(FOLDS, len(examples))

    def train(self, progress: Progress) -> DefaultModel:
        steps, count = self.steps, len(self.examples)
        table = steps.table("surroundings", self._surroundings, count, part(progress, 0, 0.4, "Fitting the light"))
        self.classifier = self._fit("classifier", table["rows"], table["target"], [None], part(progress, 0.4, 0.45))[0]
        familiar = Familiar(float(np.quantile(table["misfit"], 0.9)), float(table["highest"].max()))
        table = steps.table("structures", self._structures, count, part(progress, 0.45, 0.6, "Pooling"))
        self.corrections = {}
        for number, name in enumerate(CLASSES):
            rows, target, fold = (table[f"{name}.{key}"] for key in ("rows", "target", "fold"))
            report = part(progress, 0.6 + 0.05 * number, 0.65 + 0.05 * number)
            self.corrections[name] = self._fit(f"{name}.correction", rows, target, self._splits(fold), report)
        table = steps.table("errors", self._errors, count, part(progress, 0.7, 0.9, "Measuring errors"))
        classes = {}
        for number, name in enumerate(CLASSES):
            report = part(progress, 0.9 + 0.05 * number, 0.95 + 0.05 * number)
            rows, fluence, target, fold = (table[f"{name}.{key}"] for key in ("rows", "fluence", "target", "fold"))
            fluence_error, held_out = self._error_model(f"{name}.fluence", rows, fluence, fold, part(report, 0, 0.5))
            rows = np.column_stack([rows, held_out])
            absorption_error = self._error_model(f"{name}.absorption", rows, target, fold, part(report, 0.5, 1))[0]
            classes[name] = ClassModel(self.corrections[name][-1], fluence_error, absorption_error)
        return DefaultModel(self.header, self.classifier, classes, familiar)

    def _scene(self, index: int) -> tuple[Example, Scene]:
        example = self.examples[index]()
        observation, tissue = example.observation, example.tissue
        cleaned = clean(observation)
        stored = self.steps.arrays(
            f"light-{index}", lambda: invert(observation, cleaned, tissue, self.steps.pulse)._asdict()
        )
        return example, Scene(observation, cleaned, tissue, Inversion(**stored))

    def _draw(self, index: int, weights: Array, count: int) -> IntArray:
        """Voxels, chosen by what the scan shows and never by the truth."""
        candidates = np.flatnonzero(weights)
        rng = np.random.default_rng([self.header.seed, index])
        return candidates[np.argsort(rng.exponential(size=len(candidates)) / weights.take(candidates))[:count]]

    def _surroundings(self, index: int) -> Table:
        example, scene = self._scene(index)
        at = self._draw(
            index, scene.inside * (1 + 20.0 * (scene.blur(scene.lit_contrast > 2, 1.5) > 0.03)), self.rows_per_scan
        )
        contrast = (example.absorption / scene.level).mean(axis=0)
        return {
            "rows": Surroundings(scene).rows(at),
            "target": contrast.take(at) > ABSORBER_CONTRAST,
            "misfit": scene.inversion.misfit.max(keepdims=True),
            "highest": example.absorption.max(keepdims=True).ravel(),
        }

    def _structures(self, index: int) -> Table:
        example, scene = self._scene(index)
        structures = default.classify(scene, self.classifier)
        return self._by_class(index, structures, structures.rows, target=np.log(example.absorption / structures.base))

    def _errors(self, index: int) -> Table:
        example, scene = self._scene(index)
        structures = default.classify(scene, self.classifier)
        absorption = default.corrected(
            structures, {name: self.corrections[name][index % self.folds] for name in CLASSES}
        )
        return self._by_class(
            index,
            structures,
            lambda wavelength, at: default.error_rows(structures, absorption, wavelength, at),
            target=np.log(absorption / example.absorption),
            fluence=np.log(structures.fluence(absorption) / example.fluence),
        )

    def _by_class(
        self, index: int, structures: Structures, rows: Callable[[int, IntArray], FloatArray], **targets: FloatArray
    ) -> Table:
        table, count = {}, len(structures.base)
        visible = (structures.scene.single.value > 2 * np.sqrt(structures.scene.single.variance)).all(axis=0)
        for name, absorber in CLASSES.items():
            share = self.rows_per_scan // (count if absorber else 3 * count)
            at = self._draw(index, structures.members(absorber) * (1 + 9.0 * visible), share)
            table[f"{name}.rows"] = np.vstack([rows(wavelength, at) for wavelength in range(count)])
            table[f"{name}.fold"] = np.full(count * len(at), index % self.folds)
            table |= {f"{name}.{key}": image.reshape(count, -1)[:, at].ravel() for key, image in targets.items()}
        return table

    def _splits(self, fold: IntArray) -> list[BoolArray | None]:
        """The rows that leave each fold out, then all of them."""
        return [*(fold != number for number in range(self.folds)), None]

    def _fit(
        self, name: str, rows: FloatArray, target: Array, splits: Sequence[BoolArray | None], progress: Progress
    ) -> list[Trees]:
        options: dict[str, Any] = {
            "max_iter": TREES[name.split(".")[0]],
            "max_depth": 6,
            "max_leaf_nodes": 40,
            "min_samples_leaf": 150,
            "max_features": 0.3,
            "early_stopping": False,
            "random_state": self.header.seed % 2**32,
        }
        options["learning_rate"] = min(10 / options["max_iter"], 0.3)

        def grow(number: int) -> Trees:
            split = splits[number]
            x, y = (rows, target) if split is None else (rows[split], target[split])
            if len(np.unique(y)) < 2:
                return Trees.constant(-10 if y.dtype == bool else 0)
            if y.dtype == bool:
                model = HistGradientBoostingClassifier(l2_regularization=1, **options)
            else:
                model = HistGradientBoostingRegressor(
                    "absolute_error" if "correction" in name else "squared_error", **options
                )
            return Trees.from_boosting(model.fit(x, y))

        return self.steps.trees(name, grow, len(splits), part(progress, 0, 1, "Growing trees"))

    def _error_model(
        self, name: str, rows: FloatArray, log_error: FloatArray, fold: IntArray, progress: Progress
    ) -> tuple[ErrorModel, FloatArray]:
        """Also returns each row's expected error, as predicted without its own scan."""
        size = abs(log_error)
        *by_fold, trees = self._fit(name, rows, np.log(size + ERROR_FLOOR), self._splits(fold), progress)
        score = np.zeros(len(rows), np.float32)
        for number, held_out in enumerate(by_fold):
            score[fold == number] = held_out.predict(rows[fold == number])
        table = _calibration(score, log_error)
        return ErrorModel(trees, table), np.interp(score, table[0], table[1])


def _calibration(score: FloatArray, log_error: FloatArray) -> FloatArray:
    if len(score) < 10 * KNOTS:
        return np.ones((3, KNOTS), np.float32)
    # The groups are smallest at the ends of the scale, where the error changes fastest.
    edges = np.round(len(score) * (1 - np.cos(np.linspace(0, np.pi, KNOTS + 1))) / 2).astype(int)
    groups = np.split(np.argsort(score), edges[1:-1])
    table = np.array(
        [
            (np.median(score[g]), np.median(abs(np.expm1(log_error[g]))), np.quantile(abs(log_error[g]), 0.6827))
            for g in groups
        ]
    ).T
    # Each value lies between its rising bounds from either side.
    rising = (np.maximum.accumulate(table, axis=1) + np.minimum.accumulate(table[:, ::-1], axis=1)[:, ::-1]) / 2
    return rising.astype(np.float32)
