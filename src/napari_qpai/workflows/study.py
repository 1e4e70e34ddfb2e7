"""What sums up a batch: one table, the list of failures, contact sheets and the plot over time."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_qpai.core.progress import Progress
from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.evaluation.colours import colour_limits
from napari_qpai.evaluation.saving import save_figure
from napari_qpai.evaluation.study_figures import Tile, contact_sheet, time_plot
from napari_qpai.io.read import read_scan
from napari_qpai.workflows.choices import View
from napari_qpai.workflows.figure import slice_index, styled_colours
from napari_qpai.workflows.recipe import Recipe
from napari_qpai.workflows.results import RECIPE, STATISTICS, result_files
from napari_qpai.workflows.statistics import read_statistics
from napari_qpai.workflows.tables import write_table

FAILED, OVER_TIME = "failed.csv", "over_time.png"
TILES_PER_SHEET = 64


class Failure(NamedTuple):
    scan: str
    frame: int | None
    cause: str

    def __str__(self) -> str:
        return f"{self.scan}{'' if self.frame is None else f', frame {self.frame}'}: {self.cause}"


def write_study(
    folders: Sequence[Path], failures: list[Failure], recipe: Recipe, out: Path, progress: Progress
) -> None:
    """From the folders of results alone, one at a time, so that a resumed study comes out the same."""
    for old in (out / FAILED, out / STATISTICS, out / OVER_TIME, *out.glob("contact_sheet*.png")):
        old.unlink(missing_ok=True)
    if failures:
        write_table(out / FAILED, pd.DataFrame(failures).astype({"frame": "Int64"}))
    if not folders:
        return
    tables = []
    for folder in folders:
        progress(0, "Joining the tables")
        tables.append(read_statistics(folder / STATISTICS))
    table = pd.concat(tables, ignore_index=True)
    write_table(out / STATISTICS, table)

    quantity = recipe.selection.quantity
    rows = table[(table["quantity"] == quantity) & (table["voxels"] == "kept")]
    # A scan's rows come wavelength by wavelength, so a region's nth row is its nth wavelength.
    by_region = rows.groupby(["scan", "frame", "region"], dropna=False, sort=False)
    rows = rows[by_region.cumcount() == np.minimum(recipe.view.wavelength, by_region["count"].transform("size") - 1)]
    label, unit, *_ = QUANTITIES.get(quantity, (quantity, ""))
    label = f"{label} ({unit})" if unit else label
    caption = _caption(rows, recipe)
    _write_sheets(folders, recipe, out, label, f"Dimmed: rejected voxels. {caption}", progress)
    if (frames := rows.dropna(subset="frame")).size:
        save_figure(time_plot(frames, label, f"Median and quartiles. {caption}"), out / OVER_TIME, dpi=200)


def _caption(rows: pd.DataFrame, recipe: Recipe) -> str:
    selection, ranking = recipe.selection, rows["ranking"].iloc[0]
    sentences = [f"Kept: {selection.rule(ranking)}."]
    if wavelengths := [f"{nm:g}" for nm in rows["wavelength_nm"].dropna().unique()]:
        sentences.append(f"At {', '.join(wavelengths)} nm.")
    sentences += [f"Values are relative to {assumed}." for assumed in rows["relative_to"].dropna().unique()[:3]]
    return " ".join(sentences)


def _write_sheets(
    folders: Sequence[Path], recipe: Recipe, out: Path, label: str, caption: str, progress: Progress
) -> None:
    quantity = recipe.selection.quantity
    style = recipe.view.style(quantity)
    colours, limits = styled_colours(quantity, style), style.limits
    for start in range(0, len(folders), TILES_PER_SHEET):
        tiles: list[Tile] = []
        for folder in folders[start : start + TILES_PER_SHEET]:
            progress((start + len(tiles)) / len(folders), "Drawing the contact sheet")
            tiles.append(_tile(folder, folder.relative_to(out).as_posix(), recipe))
        if limits is None:
            values = np.concatenate([tile.values.ravel() for tile in tiles])
            limits = colour_limits(quantity, values, np.concatenate([tile.kept.ravel() for tile in tiles]))
        name = f"contact_sheet_{start // TILES_PER_SHEET + 1}.png" if start else "contact_sheet.png"
        save_figure(contact_sheet(tiles, colours, limits, label, caption), out / name, dpi=130)


def _tile(folder: Path, title: str, recipe: Recipe) -> Tile:
    """The imaging plane with the most kept voxels."""
    files = result_files(folder, Recipe.load(folder / RECIPE))
    volumes = [read_scan(files[name]) for name in (recipe.selection.quantity, "kept")]
    values, kept = (v.data[min(recipe.view.wavelength, len(v.data) - 1)] if "w" in v.axes else v.data for v in volumes)
    kept = np.asarray(kept) != 0
    index = slice_index(kept, View())
    down, *_, across = volumes[0].known_spacing_mm()
    return Tile.of(title, np.asarray(values[index]), kept[index], (down, across))
