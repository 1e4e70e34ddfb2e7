"""Training the error trees, on scans as they are and after alterations that break the estimator's assumptions."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.model_file import read_model_file
from napari_qpai.core.progress import Progress, part
from napari_qpai.core.trees import Trees
from napari_qpai.core.volume import Volume
from napari_qpai.quantification.fitting import Example, Steps
from napari_qpai.quantification.methods import METHODS
from napari_qpai.quantification.models import MODELS, ModelHeader
from napari_qpai.quantification.observation import observe
from napari_qpai.quantification.oxygenation import fit_spectrum
from napari_qpai.quantification.pressure.diagnostics import Diagnostics
from napari_qpai.quantification.pressure.errors import ErrorModel
from napari_qpai.quantification.pressure.features import Columns, Features
from napari_qpai.quantification.pressure.inversion import Inversion, Solver
from napari_qpai.quantification.pressure.measurement import measure
from napari_qpai.quantification.pressure.model import PressureModel
from napari_qpai.quantification.pressure.structures import Structures
from napari_qpai.quantification.tissue import outline
from napari_qpai.simulation.artefacts import ALTERATIONS, Alteration, reordered
from napari_qpai.simulation.scans import VISIBLE_CNR

VERSIONS = 3  # of each scan: as it is, and with two alterations
ROWS, ABSORBER_SHARE = 400, 0.75  # from each altered version; the untouched one gives as many as they do together
FOLDS = 4
TREES = {"max_iter": 250, "learning_rate": 0.07, "max_depth": 6, "max_features": 0.3, "early_stopping": False}
SMALLEST_ERROR = 0.003  # by which independent light simulators differ; below it, one error is as good as another
# More of these never means less error. Saying so keeps the trees from learning the few scans by heart.
RISING = ("noise", "fit_error", "planar", "so2_least_error", "so2_sensitivity", "spectrum_misfit", *Diagnostics._fields)

Table = dict[str, Array]


def train_pressure(
    header: ModelHeader, examples: Sequence[Callable[[], Example]], steps: Steps, progress: Progress
) -> PressureModel:
    def table(number: int) -> Table:
        index, version = divmod(number, VERSIONS)
        rng = np.random.default_rng([header.seed, number])
        alteration = ALTERATIONS[(index * (VERSIONS - 1) + version) % len(ALTERATIONS)]
        try:
            example = altered(examples[index](), alteration, version, rng) if version else examples[index]()
            observation, measurement = example.observation, measure(example.observation)
            stored = steps.arrays(
                f"light-{number}", lambda: Solver(observation, measurement, example.tissue).run(steps.pulse)._asdict()
            )
        except QpaiError:
            if not version:
                raise
            return {}  # the alteration left too little to quantify
        structures = Structures(observation, measurement, example.tissue, Inversion(**stored), lambda: None)
        return _rows(example, structures, index % FOLDS, ROWS * (1 if version else VERSIONS - 1), rng)

    tables = steps.each("rows", table, VERSIONS * len(examples), part(progress, 0, 0.8, "Fitting the light"))
    shipped = MODELS / str(METHODS["default"].general_model)
    models = []
    for number, name in enumerate(("absorption", "so2")):
        parts = [{key.partition(".")[2]: t[key] for key in t if key.startswith(f"{name}.")} for t in tables]
        parts = [rows for rows in parts if rows]
        if len({fold for rows in parts for fold in rows["fold"][:1]}) < 2:  # as for sO2, with one wavelength
            models.append(ErrorModel.from_arrays(read_model_file(shipped, ModelHeader)[1], name))
            continue
        joined = {key: np.concatenate([rows[key] for rows in parts]) for key in parts[0]}
        report = part(progress, 0.8 + 0.1 * number, 0.9 + 0.1 * number, "Growing trees")
        models.append(_fit(name, joined, header.seed, steps, report))
    return PressureModel(*models)


def altered(example: Example, alteration: Alteration, version: int, rng: np.random.Generator) -> Example:
    """The second version keeps one wavelength, since that is how many scans come, and is quicker."""
    observation = example.observation
    count = len(observation.signal)
    if alteration is reordered and count == 1:
        alteration = ALTERATIONS[rng.integers(len(ALTERATIONS) - 1)]
    kept = [int(rng.integers(count))] if version == 2 and alteration is not reordered else list(range(count))
    evened = (
        observation.signal[kept]
        / (observation.gains[kept] / observation.gains[0]).astype(np.float32)[:, None, None, None]
    )
    signal = alteration(evened, observation.spacing_mm[0], rng)
    wavelengths_nm = observation.wavelengths_nm and tuple(observation.wavelengths_nm[n] for n in kept)
    scan = Volume(signal, "wzyx", observation.spacing_mm, wavelengths_nm)
    found = observe(scan, observation.device, observation.settings.but(gain=float(observation.gains[0])))
    rows = slice(-signal.shape[1], None)
    return Example(
        found,
        example.absorption[kept, rows],
        example.fluence[kept, rows],
        example.roi[rows],
        outline(found),
        None if example.so2 is None else example.so2[rows],
    )


def _rows(example: Example, structures: Structures, fold: int, size: int, rng: np.random.Generator) -> Table:
    """Voxels are chosen by what the scan shows, and never by the truth."""
    features, count = Features(structures), len(example.absorption)
    visible = (structures.cnr >= VISIBLE_CNR).all(axis=0)
    chosen = structures.absorbers & visible
    rest = structures.inside & ~chosen
    shares = (
        (chosen, ABSORBER_SHARE),
        (rest & visible, (1 - ABSORBER_SHARE) / 2),
        (rest & ~visible, (1 - ABSORBER_SHARE) / 2),
    )
    at = np.concatenate([rng.permutation(np.flatnonzero(mask))[: int(share * size)] for mask, share in shares])
    found, true = (images.reshape(count, -1)[:, at] for images in (structures.absorption, example.absorption))
    ratio = (found / true)[rng.integers(count, size=len(at)), np.arange(len(at))]

    def table(name: str, columns: Columns, **known: Array | float) -> Table:
        return {
            f"{name}.{key}": np.broadcast_to(value, at.shape).astype(np.float32)
            for key, value in (columns | known).items()
        }

    rows = table("absorption", features.of_absorption(at), error=abs(ratio - 1), fold=fold)
    if usable := features.so2_wavelengths:
        wavelengths_nm = [(example.observation.wavelengths_nm or ())[n] for n in usable]
        estimated, exact = (fit_spectrum(values[usable], wavelengths_nm) for values in (found, true))
        # Outside the vessels, the truth is the true absorption's sO2, if that is blood's.
        so2 = np.where(exact.misfit < SMALLEST_ERROR, exact.so2, np.nan)
        if example.so2 is not None:
            so2 = np.where(np.isfinite(example.so2.take(at)), example.so2.take(at), so2)
        error = abs(estimated.so2 - so2)
        blood = estimated.shows_blood(structures.voxel_noise.reshape(count, -1)[:, at][usable])
        kept = blood & ~structures.skin.take(at) & np.isfinite(error)
        rows |= {key: value[kept] for key, value in table("so2", features.of_so2(at), error=error, fold=fold).items()}
    return rows


def _fit(name: str, table: Table, seed: int, steps: Steps, progress: Progress) -> ErrorModel:
    """Trees for the median of log error, scaled by their errors on scans that they never saw."""
    error, fold = table.pop("error"), table.pop("fold")
    names, rows, target = tuple(table), np.column_stack(list(table.values())), np.log(error + SMALLEST_ERROR)
    folds = np.unique(fold)

    def grow(number: int) -> Trees:
        chosen = fold != (folds[number] if number < len(folds) else -1)
        model = HistGradientBoostingRegressor(
            **TREES,
            # A leaf holds more than one scan can give, so that none is learnt by heart.
            min_samples_leaf=min(VERSIONS * ROWS, len(rows) // 20 + 1),
            monotonic_cst=[int(feature in RISING) for feature in names],
            random_state=seed % 2**32,
        )
        return Trees.from_boosting(model.fit(rows[chosen], target[chosen]))

    *by_fold, trees = steps.trees(name, grow, len(folds) + 1, progress)
    score = np.zeros(len(rows), np.float32)
    for number, held_out in zip(folds, by_fold, strict=True):
        score[fold == number] = held_out.predict(rows[fold == number])
    return ErrorModel(names, trees, _calibration(score, error))


def _calibration(score: FloatArray, error: FloatArray) -> FloatArray:
    groups = np.array_split(np.argsort(score), min(10, len(score)))
    medians = np.array([(np.median(score[group]), np.log(np.median(error[group]) + 1e-6)) for group in groups])
    # With few scans the slope is uncertain, and must not turn the ranking round.
    power = np.clip(np.polyfit(medians[:, 0], medians[:, 1], 1)[0], 0.5, 1.5) if np.ptp(medians[:, 0]) else 1
    factor = np.exp(np.mean(medians[:, 1] - power * medians[:, 0]))
    return np.array([factor, power], np.float32)
