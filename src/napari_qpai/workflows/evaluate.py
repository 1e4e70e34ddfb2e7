"""A method measured against ground truth: tables, and the paper's figures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.files import folder_aside, guard
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.devices.device import Device, load_device
from napari_qpai.evaluation import accuracy_figures, metrics
from napari_qpai.evaluation.accuracy_figures import Plane
from napari_qpai.evaluation.saving import save_figure
from napari_qpai.io.truth import read_labelled, tissue_path
from napari_qpai.quantification.quantify import quantify
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.simulation.scans import GAIN_IF_UNKNOWN
from napari_qpai.workflows.own_files import is_own, is_unsigned_figure
from napari_qpai.workflows.simulate import Case, cases_in, simulation_in
from napari_qpai.workflows.tables import write_table

TABLES = ("scores", "scans", "by_share", "partition")
FIGURES = ("figure2_examples", "figure3_fluence", "figure4_absorption", "figure5_partition", "rankings_and_coverage")
FILES = (*(f"{name}.csv" for name in TABLES), *(f"{name}.{ending}" for name in FIGURES for ending in ("pdf", "png")))
DPI = 150


class Compared(NamedTuple):
    name: str
    estimate: Estimate
    truth: Truth


@dataclass(frozen=True, eq=False)
class Evaluation:
    voxels: pd.DataFrame
    """See `metrics.voxel_table`. The paper's confidences are standardised within each scan, as in the viewer."""
    scans: pd.DataFrame
    planes: list[Plane]

    @property
    def scores(self) -> dict[str, float]:
        return metrics.scores(self.voxels)

    def as_in_paper(self) -> pd.DataFrame:
        """The voxels, with the paper's confidences standardised over the whole test set."""
        return (
            self.voxels.assign(**metrics.standardised_over(self.voxels, self.voxels))
            if "width" in self.voxels
            else self.voxels
        )


def evaluate(
    cases: Sequence[Case], settings: QuantifySettings | None = None, progress: Progress = silent
) -> Evaluation:
    """Quantify each scan, without its truth, and compare."""

    def compared() -> Iterator[Compared]:
        for number, case in enumerate(cases):
            report = part(
                progress, number / len(cases), (number + 1) / len(cases), f"Scan {number + 1} of {len(cases)}"
            )
            (scan, truth), outline, chosen = read_case(case, settings or QuantifySettings())
            yield Compared(case.path.name, quantify(scan, case.device, chosen, tissue=outline, progress=report), truth)

    return compare(compared())


def evaluate_into(
    scans: Path,
    folder: Path,
    device: Device | str | Path | None = None,
    settings: QuantifySettings | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Evaluate a folder of scans, or one scan, and write the tables and figures."""
    scans, folder = Path(scans), Path(folder)
    check_free(folder, overwrite)
    known = load_device(device) if device else None
    if not scans.is_file():
        cases = cases_in(scans, known)
    elif known:
        cases = [Case(scans, known)]
    else:
        raise QpaiError(f"Nothing says which device took {scans.name}. Name one with --device.")
    evaluation = evaluate(cases, settings, part(progress, 0, 0.85))
    write_evaluation(evaluation, folder, overwrite, part(progress, 0.85, 1))
    return evaluation


def read_case(case: Case, settings: QuantifySettings) -> tuple[LabelledScan, BoolArray | None, QuantifySettings]:
    """The scan with its truth, the outline that a user drew for it, and the settings with a simulation's gain."""
    labelled = read_labelled(case.path)
    if not (case.device.calibration.gain or settings.gain or settings.background_absorption_per_cm) and simulation_in(
        case.path.parent
    ):
        settings = settings.model_copy(update={"gain": GAIN_IF_UNKNOWN})
    return labelled, labelled.truth.tissue if tissue_path(case.path).exists() else None, settings


def compare(results: Iterable[Compared]) -> Evaluation:
    """Estimates that already exist, against their truth."""
    tables, rows, planes = [], [], []
    for number, (name, estimate, truth) in enumerate(results):
        maps = metrics.error_maps(estimate, truth)
        tables.append(metrics.voxel_table(maps, truth.roi, number))
        notes = " ".join([*([f"Relative to {estimate.relative_to}."] if estimate.relative_to else []), *estimate.notes])
        rows.append({"scan": name, "region voxels": int(truth.roi.sum()), **metrics.scores(tables[-1]), "notes": notes})
        plane = np.s_[:, truth.roi.sum(axis=(0, 2)).argmax()] if truth.roi.ndim == 3 else np.s_[:, :]
        spacing_mm = estimate.scan.known_spacing_mm()
        images = {key: image[0][plane].copy() for key, image in maps.items()}
        planes.append(Plane(name, images, truth.roi[plane].copy(), (spacing_mm[0], spacing_mm[-1])))
    voxels = pd.concat(tables, ignore_index=True)
    if not voxels["in_region"].any():
        raise QpaiError("The ground truth marks no voxel to score.")
    scans = pd.DataFrame(rows)
    return Evaluation(voxels, scans.assign(notes=scans.pop("notes")), planes)


def check_free(folder: Path, overwrite: bool) -> None:
    def is_evaluation(path: Path) -> bool:
        return is_own(path) or (is_own(folder / "scores.csv") and is_unsigned_figure(path, DPI))

    guard((folder / name for name in FILES), (), overwrite, is_evaluation)


def write_evaluation(
    evaluation: Evaluation, folder: Path, overwrite: bool = False, progress: Progress = silent
) -> None:
    """All files are written aside first, so that a run which is stopped leaves an earlier evaluation whole."""
    check_free(folder, overwrite)
    with folder_aside(folder) as aside:
        _write_files(evaluation, aside, progress)
        check_free(folder, overwrite)
        for name in FILES:
            if (aside / name).exists():
                (aside / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def _write_files(evaluation: Evaluation, folder: Path, progress: Progress) -> None:
    progress(0, "Making tables")
    voxels = evaluation.as_in_paper()
    shares = metrics.by_share(voxels, part(progress, 0, 0.4))
    quadrants = metrics.partition(voxels)
    drawings = (
        lambda: accuracy_figures.example_figure(_examples(evaluation)),
        (lambda: accuracy_figures.error_figure(voxels, shares, "fluence_error")) if "fluence_error" in voxels else None,
        lambda: accuracy_figures.error_figure(voxels, shares, "absorption_error"),
        lambda: accuracy_figures.partition_figure(voxels, quadrants),
        lambda: accuracy_figures.ranking_figure(voxels, shares),
    )
    for number, (name, draw) in enumerate(zip(FIGURES, drawings, strict=True)):
        figure = draw and draw()
        for ending in ("pdf", "png"):
            progress(0.4 + 0.6 * number / len(FIGURES), "Drawing figures")
            if figure:
                save_figure(figure, folder / f"{name}.{ending}", DPI)
    scores = pd.DataFrame(evaluation.scores.items(), columns=["score", "percent"])
    for name, table in zip(TABLES, (scores, evaluation.scans, shares, quadrants), strict=True):
        write_table(folder / f"{name}.csv", table)


def scores_text(scores: dict[str, float]) -> str:
    return "\n".join(
        f"{name}: {value:.1f}{' points' if name.startswith('sO2 error') else '%'}" for name, value in scores.items()
    )


def _examples(evaluation: Evaluation) -> list[Plane]:
    """The best, median and worst scans by their fluence error, or by their absorption error where that is unknown."""
    measure = "fluence error" if "fluence error" in evaluation.scans else "absorption error"
    errors = evaluation.scans[measure].dropna().sort_values()
    ranks = {len(errors) // 2: "median", len(errors) - 1: "worst", 0: "best"}
    planes = []
    for rank, word in sorted(ranks.items()):
        plane = evaluation.planes[errors.index[rank]]
        maps = plane.maps
        if "width" in maps:
            maps = {**maps, **metrics.standardised_over(evaluation.voxels, maps)}
        title = f"{word}: {plane.title}" if len(errors) > 1 else plane.title
        planes.append(plane._replace(title=f"{title}\n{measure} {errors.iloc[rank]:.1f}%", maps=maps))
    return planes
