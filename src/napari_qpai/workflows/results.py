"""A folder of results: the maps, the table and the recipe."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.files import UNFINISHED, folder_aside, guard, is_among
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.io.read import read_scan
from napari_qpai.io.write import ImageFormat, default_format, write_volume
from napari_qpai.workflows.analysis import Analysis, analyse, read_own_scan
from napari_qpai.workflows.own_files import is_own
from napari_qpai.workflows.recipe import Recipe, Record
from napari_qpai.workflows.selecting import RankedRegions
from napari_qpai.workflows.statistics import at_each_wavelength, statistics_table
from napari_qpai.workflows.tables import write_table
from napari_qpai.workflows.turns import sole_use

RECIPE, STATISTICS = "recipe.toml", "statistics.csv"
IMAGES = (*QUANTITIES, "signal", "region", "tissue", "kept")


def check_free(
    folder: Path,
    scan: Path | None,
    ending: ImageFormat | None = None,
    overwrite: bool = False,
    inputs: Sequence[Path | None] = (),
) -> None:
    """Refuse a folder in which results would replace an input, a file of the user's or, unasked, earlier results."""
    names = (RECIPE, STATISTICS, *(f"{name}.{ending or default_format(scan)}" for name in IMAGES))
    guard((folder / name for name in names), (scan, *inputs), overwrite, _is_result)


def _is_result(path: Path) -> bool:
    """A mask that was painted and saved in the viewer is the user's work. Results have their signal beside them."""
    name, _, ending = path.name.partition(".")
    return is_own(path) and (name not in IMAGES or is_own(path.with_name(f"signal.{ending}")))


def write_results(
    analysis: Analysis,
    folder: Path,
    ending: ImageFormat | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    inputs: Sequence[Path | None] = (),
) -> None:
    """All files are written aside first. The recipe comes last, so a folder that has one is complete.

    `inputs` are the run's files that the recipe does not name, such as masks and the recipe's own file.
    """
    scan, inputs = analysis.recipe.scan.path, (*inputs, analysis.recipe.quantify.model)
    ending = ending or default_format(scan)
    check_free(folder, scan, ending, overwrite, inputs)
    table = statistics_table(analysis, part(progress, 0, 0.3))
    volumes = {name: analysis.volume(name) for name in ("signal", *analysis.estimate.maps, "region", "tissue")}
    selection = analysis.recipe.selection
    kept = [RankedRegions(each).kept(selection.slider) for each in at_each_wavelength(analysis, selection.quantity)]
    like = volumes[selection.quantity]
    volumes["kept"] = replace(like, data=np.reshape(kept, like.data.shape), name="kept", unit="", note="")
    files = tuple(f"{name}.{ending}" for name in volumes)
    recipe = analysis.recipe.updated(
        result=Record(files=files, notes=analysis.notes, note_codes=tuple(note.code for note in analysis.notes))
    )
    with folder_aside(folder) as aside:
        for index, (file, volume) in enumerate(zip(files, volumes.values(), strict=True)):
            progress(0.3 + 0.7 * index / len(files), f"Writing {file}")
            write_volume(aside / file, volume)
        write_table(aside / STATISTICS, table)
        recipe.save(aside / RECIPE, folder)
        with sole_use("moving results", folder, wait_seconds=60):
            check_free(folder, scan, ending, overwrite, inputs)  # another run may have finished meanwhile
            _remove_results(folder, (scan, *inputs))
            for file in (*files, STATISTICS, RECIPE):
                (aside / file).replace(folder / file)


def remove_unfinished(folder: Path) -> None:
    """What a killed run left behind."""
    for aside in folder.glob(f"{UNFINISHED}*"):
        shutil.rmtree(aside, ignore_errors=True)


def _remove_results(folder: Path, inputs: Sequence[Path | None]) -> None:
    """So that no map of an earlier run passes for part of the new one. The signal, which is listed first, goes last."""
    with suppress(QpaiError):
        for path in (folder / RECIPE, *reversed(result_files(folder, Recipe.load(folder / RECIPE)).values())):
            if is_own(path) and not is_among(path, inputs):
                path.unlink()


def result_files(folder: Path, recipe: Recipe) -> dict[str, Path]:
    files = {file.partition(".")[0]: folder / file for file in recipe.result.files}
    return {name: path for name, path in files.items() if name in IMAGES}


def read_results(folder: Path, progress: Progress = silent) -> Analysis:
    recipe = Recipe.load(folder / RECIPE) if (folder / RECIPE).exists() else Recipe()
    files = result_files(folder, recipe)
    if not {"signal", "region", "tissue", "cnr"} <= files.keys():
        raise QpaiError(f"{folder} holds no results. Make them with qpai quantify.")
    scan = read_scan(files.pop("signal"))
    scan = replace(scan, data=np.asarray(scan.data))
    maps: dict[str, Array] = {}
    for name, path in files.items():
        progress(len(maps) / len(files), f"Reading {path.name}")
        maps[name] = np.asarray(read_scan(path).data)
        if maps[name].shape not in (scan.data.shape, scan.spatial_shape):
            raise QpaiError(f"{path} has shape {maps[name].shape}, but the signal has {scan.data.shape}.")
    maps.pop("kept", None)
    region, tissue, record = maps.pop("region") != 0, maps.pop("tissue") != 0, recipe.result
    estimate = Estimate(
        scan, maps, region, tissue, record.coded_notes(), record.relative_to, record.fitted, record.model_sha256
    )
    return Analysis(replace(estimate, model=record.model), recipe.updated(result=Record(files=())))


def open_analysis(path: Path, progress: Progress = silent) -> Analysis:
    """Read a folder of results, or run a recipe on the scan that it records."""
    if path.is_dir():
        return read_results(path, progress)
    recipe = Recipe.load(path)
    return analyse(read_own_scan(recipe, part(progress, 0, 0.3)), recipe, part(progress, 0.3, 1))
