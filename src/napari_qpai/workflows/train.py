"""A model for a device, from simulated scans or from the user's own."""

import hashlib
import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import guard
from napari_qpai.core.model_file import read_model_file, write_model_file
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.devices.device import Device
from napari_qpai.io.truth import truth_path
from napari_qpai.quantification.fitting import Example, Steps, example_of
from napari_qpai.quantification.methods import METHODS
from napari_qpai.quantification.models import ModelHeader
from napari_qpai.quantification.settings import FEWEST_SCANS, QuantifySettings, TrainSettings
from napari_qpai.simulation.settings import SimulateSettings
from napari_qpai.workflows.simulate import Case, cases_in, device_or_any, simulate
from napari_qpai.workflows.turns import sole_use

VALIDATION_SHARE = 0.15
MOST_VALIDATION_SCANS = 12


def work_folder(model: Path) -> Path:
    """Where an unfinished run keeps its scans and steps."""
    return model.with_name(f"{model.name}.training")


def train(
    device: Device | str | Path,
    model: Path,
    settings: TrainSettings | None = None,
    *,
    data: Path | list[Case] | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> ModelHeader:
    """Train, validate and write a model. A run that was stopped resumes from its last finished step.

    `data` is a folder or a list of scans with ground truth; without it, scans are simulated.
    The device "any" stands for random scanners.
    """
    model = Path(model)
    with sole_use(str(model.resolve()), model, wait_seconds=1):
        check_model_name(model, overwrite)
        header, arrays = _train(device, model, settings or TrainSettings(), data, scheduler, progress)
        check_model_name(model, overwrite)  # a file may have appeared meanwhile
        write_model_file(model, header, arrays)
        _remove_work(work_folder(model), keep_scans=data is not None)
    return header


def check_model_name(model: Path, overwrite: bool) -> None:
    """No input of training is a model, so none can be replaced."""
    guard([model], (), overwrite, _is_model)


def _is_model(path: Path) -> bool:
    try:
        read_model_file(path, ModelHeader)
    except QpaiError:
        return False
    return True


def _train(
    device: Device | str | Path,
    model: Path,
    settings: TrainSettings,
    data: Path | list[Case] | None,
    scheduler: str | None,
    progress: Progress,
) -> tuple[ModelHeader, dict[str, Array]]:
    from napari_qpai.workflows.evaluate import evaluate

    known = device_or_any(device)
    if METHODS[settings.method].general_model is None and known is None:
        raise QpaiError("The paper's method is trained for one device. Name it with --device.")
    if data is None:
        simulation = SimulateSettings(scans=settings.scans, seed=settings.seed, quality=settings.quality)
        folder = work_folder(model) / f"scans-{_digest(known, settings.seed, settings.quality)}"
        cases = simulate(
            device, folder, simulation, scheduler=scheduler, progress=part(progress, 0, 0.5, "Simulating scans")
        )
        progress = part(progress, 0.5, 1)
    elif len(cases := data if isinstance(data, list) else cases_in(Path(data), known)) < FEWEST_SCANS:
        raise QpaiError(f"{data} holds {len(cases)} scans with ground truth, but training needs {FEWEST_SCANS}.")
    split = len(cases) - min(round(VALIDATION_SHARE * len(cases)), MOST_VALIDATION_SCANS)
    header = ModelHeader(method=settings.method, device=known, seed=settings.seed, training_scans=split)
    quantify = QuantifySettings(method=settings.method, gain=settings.gain if data else None)

    files = (file for case in cases for file in (case.path, truth_path(case.path)) if file.exists())
    folder = work_folder(model) / f"steps-{_digest(header, quantify, [(f.name, f.stat().st_mtime_ns) for f in files])}"
    examples = [partial(_example, case, quantify) for case in cases[:split]]
    with threadpool_limits(1, "blas"):
        arrays = METHODS[settings.method].train(header, examples, Steps(folder), part(progress, 0, 0.85)).to_arrays()
    write_model_file(folder / "model.npz", header, arrays)
    quantify = quantify.model_copy(update={"model": folder / "model.npz"})
    scores = evaluate(cases[split:], quantify, part(progress, 0.85, 1, "Validating")).scores
    return header.model_copy(update={"scores": scores}), arrays


def _remove_work(folder: Path, keep_scans: bool) -> None:
    """Only the folders that training made. The scans of an earlier run may be this run's data."""
    for made in folder.iterdir():
        if re.fullmatch(f"({'steps' if keep_scans else 'steps|scans'})-[0-9a-f]{{12}}", made.name):
            shutil.rmtree(made)
    with suppress(OSError):  # it holds something else
        folder.rmdir()


def _digest(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def _example(case: Case, settings: QuantifySettings) -> Example:
    from napari_qpai.workflows.evaluate import read_case

    labelled, drawn, settings = read_case(case, settings)
    return example_of(labelled, case.device, settings, drawn, case.path.name)
