"""The tidy table: two rows, the kept voxels and all, for each region, quantity and wavelength."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.quantification.ranked_region import NOTABLE_TIE, TIED, UNREPRESENTATIVE
from napari_qpai.workflows.analysis import Analysis
from napari_qpai.workflows.choices import Selection, View
from napari_qpai.workflows.selecting import RankedRegions

REPORTED = ("absorption", "so2", "so2_linear", "total_haemoglobin", "oxyhaemoglobin", "deoxyhaemoglobin")
TEXT_COLUMNS = ("scan", "region", "quantity", "unit", "voxels", "ranking", "relative_to", "notes")
WHOLE_COLUMNS = {"count": "int64", "excluded": "int64"} | dict.fromkeys(
    ("frame", "wavelength_index", "representative", "tied"), "Int64"
)
LATER_COLUMNS = ("median_low", "median_high", "expected_error", "representative", "tied")
"""Those that release 0.1 did not write. They come last, before `relative_to` and `notes`."""
MOST_NAMED = 3


def statistics_table(analysis: Analysis, progress: Progress = silent) -> pd.DataFrame:
    """The selected quantity, and whichever of absorption, sO2 and haemoglobin the scan gave."""
    selected = analysis.recipe.selection.quantity
    names = dict.fromkeys([*(name for name in REPORTED if name in analysis.estimate.maps), selected])
    parts = [each for name in names for each in at_each_wavelength(analysis, name)]
    rows: list[dict[str, object]] = []
    for index, each in enumerate(parts):
        rows += _rows(RankedRegions(each, part(progress, index / len(parts), (index + 1) / len(parts))))
    return _with_whole_numbers(pd.DataFrame(rows))


def read_statistics(path: Path) -> pd.DataFrame:
    """Exactly as written: a region may be called NA or 007. Columns that an older table lacks are blank."""
    table = pd.read_csv(path, dtype="str", keep_default_na=False, na_values=[""])
    for name in LATER_COLUMNS:
        if name not in table:
            table.insert(max(table.shape[1] - 2, 0), name, np.nan)
    numbers = table.columns.difference(TEXT_COLUMNS)
    return _with_whole_numbers(table.astype(dict.fromkeys(numbers, float)))  # the parser's own floats are inexact


def _with_whole_numbers(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({name: kind for name, kind in WHOLE_COLUMNS.items() if name in table})


def summary(table: pd.DataFrame) -> str:
    """The main columns, for a terminal."""
    columns = ["region", "quantity", "unit", "wavelength_nm", "n_percent", "count", "median", "mean", "std"]
    shown = table[[*columns, "median_low", "median_high", "expected_error"]].dropna(axis="columns", how="all")
    return shown.to_string(index=False, max_rows=40, na_rep="", float_format="{:.4g}".format)


def selection_notes(table: pd.DataFrame, by: str) -> list[str]:
    """Each note on the kept voxels once, after the regions or scans, and the quantities, that it holds for."""

    def listed(column: pd.Series) -> str:
        names = column.dropna().unique()
        return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)

    found = {
        UNREPRESENTATIVE: table[table["representative"] == 0],
        TIED: table[table["tied"] > NOTABLE_TIE * table["count"]],
    }
    return [f"{listed(rows[by])} ({listed(rows['quantity'])}): {note}" for note, rows in found.items() if len(rows)]


def at_each_wavelength(analysis: Analysis, quantity: str) -> Iterator[Analysis]:
    if quantity != analysis.recipe.selection.quantity:
        analysis = replace(analysis, truth=None).updated(selection=Selection(quantity=quantity))
    for index in range(analysis.wavelength_count if analysis.has_wavelengths(analysis.map(quantity)) else 1):
        yield analysis.updated(view=View(wavelength=index))


def _rows(ranked: RankedRegions) -> Iterator[dict[str, object]]:
    analysis, image = ranked.analysis, ranked.image
    selection = analysis.recipe.selection
    label, unit, *_ = analysis.quantity(ranked.quantity)
    everything = sum(region.size for region in ranked.regions)
    unnamed_wavelength = ranked.wavelength is not None and ranked.wavelength_nm is None
    for region in ranked.regions:
        for voxels, count in (("kept", region.count(selection.slider)), ("all", region.size)):
            kept, tied = region.ranking.first(count), region.ranking.tied(count)
            found = kept._asdict() | {"representative": kept.represents(region.whole), "tied": tied}
            later = {name: found.pop(name) for name in LATER_COLUMNS}
            del found["cutoff"]
            if voxels == "all":
                n_percent, share = 100.0, 100 * count / everything if everything else np.nan
            else:
                n_percent = 100 * count / max(region.size, 1) if image.by_error else selection.percent
                share = ranked.share_percent(region, selection.slider)
            row = {
                "scan": analysis.scan_name,
                "frame": analysis.recipe.scan.frame,
                "region": region.name,
                "quantity": label if ranked.quantity == "signal" else ranked.quantity,
                "unit": unit,
                "wavelength_nm": ranked.wavelength_nm or np.nan,
                **({"wavelength_index": ranked.wavelength} if unnamed_wavelength else {}),
                "voxels": voxels,
                "ranking": ranked.ranking_label,
                "n_percent": n_percent,
                "max_error_percent": selection.max_error_percent if image.by_error and voxels == "kept" else np.nan,
                "count": found.pop("count"),
                "cutoff": -kept.cutoff if image.by_error else kept.cutoff,
                "excluded": region.ranking.excluded,
                **found,
                f"median_depth_{image.depth.unit}": region.median_depth(count),
                "share_percent": share,
            }
            if image.truth is not None:
                column = "median_error_points" if image.error_in_points else "median_error_percent"
                row[column] = region.error_quartiles(count)[1]
            relative_to = analysis.relative_to(ranked.quantity) or ""
            yield row | later | {"relative_to": relative_to, "notes": " ".join(analysis.notes + region.notes(kept))}
