"""What sums up a batch: one table, the list of failures, contact sheets and the plot over time."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_qpai.core.files import guard
from napari_qpai.core.progress import Progress
from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.evaluation.colours import colour_limits
from napari_qpai.evaluation.saving import save_figure
from napari_qpai.evaluation.study_figures import Tile, contact_sheet, time_plot
from napari_qpai.io.read import read_scan
from napari_qpai.workflows.choices import View
from napari_qpai.workflows.figure import slice_index, styled_colours
from napari_qpai.workflows.own_files import is_own, is_unsigned_figure
from napari_qpai.workflows.recipe import Recipe
from napari_qpai.workflows.results import RECIPE, STATISTICS, result_files
from napari_qpai.workflows.statistics import LATER_COLUMNS, read_statistics, selection_notes
from napari_qpai.workflows.study_folders import Member, scan_names
from napari_qpai.workflows.tables import write_table

FAILED, OVER_TIME = "failed.csv", "over_time.png"
TILES_PER_SHEET = 64
SHEET_DPI, PLOT_DPI = 130, 200
OUTDATED = "Made with an earlier recipe or model than the rest of the study."


class Failure(NamedTuple):
    scan: str
    frame: int | None
    cause: str
    folder: Path

    def __str__(self) -> str:
        return f"{self.scan}{'' if self.frame is None else f', frame {self.frame}'}: {self.cause}"


def check_summaries(out: Path, frames: Sequence[int | None], inputs: Sequence[Path] = ()) -> None:
    """Refuse if a file of the user's has the name of one that sums up these frames."""
    names = (STATISTICS, FAILED, *_pictures(frames))
    guard((out / name for name in names), inputs, overwrite=True, is_own=_is_summary)


def _pictures(frames: Sequence[int | None]) -> list[str]:
    sheets = map(_sheet_name, range(0, len(frames), TILES_PER_SHEET))
    return [*sheets, *[OVER_TIME] * any(frame is not None for frame in frames)]


def _sheet_name(start: int) -> str:
    return f"contact_sheet_{start // TILES_PER_SHEET + 1}.png" if start else "contact_sheet.png"


def _is_summary(path: Path) -> bool:
    if path.name == STATISTICS:  # unless the user has added a column, or it alone still holds the numbers
        parts = (*path.parent.glob(f"*/{STATISTICS}"), *path.parent.glob(f"*/frame_*/{STATISTICS}"))
        return is_own(path) and _columns(path) <= {"wavelength_index", *LATER_COLUMNS}.union(*map(_columns, parts))
    dpi = PLOT_DPI if path.name == OVER_TIME else SHEET_DPI
    return is_own(path) or (is_own(path.with_name(STATISTICS)) and is_unsigned_figure(path, dpi))


def _columns(table: Path) -> set[str]:
    with table.open(encoding="utf-8-sig", errors="replace") as file:
        return set(file.readline().strip().split(","))


def write_failures(failures: list[Failure], tried: set[Path], out: Path) -> None:
    """This batch's failures, after those of earlier batches whose scans are still there and were not tried again."""
    guard([out / FAILED], (), overwrite=True, is_own=is_own)
    tried = tried | {failure.folder / failure.scan for failure in failures}
    rows = []
    if (out / FAILED).exists():
        for row in pd.read_csv(out / FAILED, dtype="str", keep_default_na=False).to_dict("records"):
            name = row["scan"].removeprefix("'")
            if row.get("folder"):
                scan = Path(os.path.normpath(out / row["folder"].removeprefix("'") / name))
                open_still = scan.exists() and scan not in tried
            else:  # release 0.1 did not record it
                open_still = all(scan.name != name for scan in tried)
            rows += [row] * open_still
    for failure in failures:
        folder = failure.folder
        with suppress(ValueError):  # on another drive
            folder = Path(os.path.relpath(folder, out))
        frame = "" if failure.frame is None else str(failure.frame)
        rows.append(failure._asdict() | {"frame": frame, "folder": folder.as_posix()})
    if rows:
        write_table(out / FAILED, pd.DataFrame(rows))
    else:
        (out / FAILED).unlink(missing_ok=True)


def write_study(
    study: Sequence[Member], outdated: set[Path], recipe: Recipe, out: Path, progress: Progress
) -> pd.DataFrame:
    """From the folders of results alone, one at a time, so that a resumed study comes out the same. Gives the table.

    The `outdated` folders keep their rows, with a note, but are left out of the pictures.
    """
    names, tables = scan_names({member.scan for member in study}), {}
    for member in study:
        progress(0, "Joining the tables")
        table = read_statistics(member.folder / STATISTICS).assign(scan=names[member.scan])
        if member.folder in outdated:
            table["notes"] = (f"{OUTDATED} " + table["notes"].fillna("")).str.strip()
        tables[member.folder] = table
    frames = [member.frame for member in study if member.folder not in outdated]
    check_summaries(out, frames)
    for old in (out / OVER_TIME, *out.glob("contact_sheet_*.png")):
        numbered = old.name == OVER_TIME or old.stem.removeprefix("contact_sheet_").isdecimal()
        if numbered and old.name not in _pictures(frames) and _is_summary(old):
            old.unlink()
    write_table(out / STATISTICS, joined := pd.concat(tables.values(), ignore_index=True))
    _draw({folder: table for folder, table in tables.items() if folder not in outdated}, recipe, out, progress)
    return joined


def _draw(tables: dict[Path, pd.DataFrame], recipe: Recipe, out: Path, progress: Progress) -> None:
    table = pd.concat(tables.values(), ignore_index=True)
    quantity = recipe.selection.quantity
    rows = table[(table["quantity"] == quantity) & (table["voxels"] == "kept")]
    # A scan's rows come wavelength by wavelength, so a region's nth row is its nth wavelength.
    by_region = rows.groupby(["scan", "frame", "region"], dropna=False, sort=False)
    rows = rows[by_region.cumcount() == np.minimum(recipe.view.wavelength, by_region["count"].transform("size") - 1)]
    label, unit, *_ = QUANTITIES.get(quantity, (quantity, ""))
    label = f"{label} ({unit})" if unit else label
    caption = _caption(rows, recipe)
    folders = [folder for folder in tables if _has_its_maps(folder)]  # they may have been removed to save space
    _write_sheets(folders, recipe, out, label, f"Dimmed: rejected voxels. {caption}", progress)
    if (frames := rows.dropna(subset="frame")).size:
        bars = " Bars: the median's 68% interval." * bool(frames["median_low"].notna().any())
        caption = " ".join([f"Median and quartiles.{bars} {caption}", *selection_notes(frames, "scan")])
        save_figure(time_plot(frames, label, caption), out / OVER_TIME, dpi=PLOT_DPI)


def _has_its_maps(folder: Path) -> bool:
    return all(path.exists() for path in result_files(folder, Recipe.load(folder / RECIPE)).values())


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
        save_figure(contact_sheet(tiles, colours, limits, label, caption), out / _sheet_name(start), dpi=SHEET_DPI)


def _tile(folder: Path, title: str, recipe: Recipe) -> Tile:
    """The imaging plane with the most kept voxels."""
    files = result_files(folder, Recipe.load(folder / RECIPE))
    volumes = [read_scan(files[name]) for name in (recipe.selection.quantity, "kept")]
    values, kept = (v.data[min(recipe.view.wavelength, len(v.data) - 1)] if "w" in v.axes else v.data for v in volumes)
    kept = np.asarray(kept) != 0
    index = slice_index(kept, View())
    down, *_, across = volumes[0].known_spacing_mm()
    return Tile.of(title, np.asarray(values[index]), kept[index], (down, across))
