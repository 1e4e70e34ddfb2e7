"""The tidy table: two rows, the kept voxels and all, for each region, quantity and wavelength."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.workflows.analysis import Analysis
from napari_qpai.workflows.choices import Selection, View
from napari_qpai.workflows.selecting import RankedRegions

REPORTED = ("absorption", "so2", "so2_linear", "total_haemoglobin", "oxyhaemoglobin", "deoxyhaemoglobin")
TEXT_COLUMNS = ("scan", "region", "quantity", "unit", "voxels", "ranking", "relative_to", "notes")
WHOLE_COLUMNS = {"frame": "Int64", "wavelength_index": "Int64", "count": "int64", "excluded": "int64"}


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
    """Exactly as written: a region may be called NA or 007."""
    table = pd.read_csv(path, dtype="str", keep_default_na=False, na_values=[""])
    numbers = table.columns.difference(TEXT_COLUMNS)
    return _with_whole_numbers(table.astype(dict.fromkeys(numbers, float)))  # the parser's own floats are inexact


def _with_whole_numbers(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({name: kind for name, kind in WHOLE_COLUMNS.items() if name in table})


def summary(table: pd.DataFrame) -> str:
    """The main columns, for a terminal."""
    columns = ["region", "quantity", "unit", "wavelength_nm", "n_percent", "count", "median", "mean", "std"]
    shown = table[columns].dropna(axis="columns", how="all")
    return shown.to_string(index=False, max_rows=40, na_rep="", float_format="{:.4g}".format)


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
            found = region.ranking.first(count)._asdict()
            cutoff = found.pop("cutoff")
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
                "cutoff": -cutoff if image.by_error else cutoff,
                "excluded": region.ranking.excluded,
                **found,
                f"median_depth_{image.depth.unit}": region.median_depth(count),
                "share_percent": share,
            }
            if image.truth is not None:
                column = "median_error_points" if image.error_in_points else "median_error_percent"
                row[column] = region.error_quartiles(count)[1]
            relative_to = analysis.relative_to(ranked.quantity) or ""
            yield row | {"relative_to": relative_to, "notes": " ".join(analysis.notes)}
