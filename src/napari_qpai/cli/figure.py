"""qpai figure"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from napari_qpai.core.errors import QpaiError
from napari_qpai.evaluation.journal_settings import FigureSettings
from napari_qpai.workflows.choices import Selection, View


def figure(
    results: Path,
    /,
    *,
    out: Path,
    settings: Annotated[
        FigureSettings | None, Parameter(name="*", group="Figure", consume_multiple=True, negative=None)
    ] = None,
    selection: Annotated[Selection | None, Parameter(name="*", group="Kept voxels")] = None,
    slice: int | None = None,
    across: Literal["z", "y", "x"] | None = None,
    wavelength_nm: float | None = None,
    overwrite: bool = False,
) -> None:
    """Draw a figure for a journal. It needs no display. Flags override the recipe.

    Parameters
    ----------
    results
        A folder from qpai quantify or the dock, or a recipe, which is then run.
    out
        The figure's file: .pdf, .svg or .png.
    slice
        The slice's index, from 0. Otherwise the recipe's, or the one with the most kept voxels.
    across
        The axis that the slice cuts. Across y lies the imaging plane.
    wavelength_nm
        The wavelength to show. Otherwise the recipe's, or the first.
    overwrite
        Replace an earlier figure of qpai's.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.core.files import guard
    from napari_qpai.evaluation.saving import check_figure_name, save_figure
    from napari_qpai.workflows.figure import analysis_figure
    from napari_qpai.workflows.own_files import is_own
    from napari_qpai.workflows.results import open_analysis

    check_figure_name(out)
    guard([out], [], overwrite, is_own)
    with progress_bar() as progress:
        analysis = open_analysis(results, progress).updated(figure=settings, selection=selection)
    if across is not None:
        analysis = analysis.updated(view=View(across=across, slice=None))
    if slice is not None:
        analysis = analysis.updated(view=View(slice=slice))
    if wavelength_nm is not None:
        listed = analysis.estimate.scan.wavelengths_nm or ()
        if wavelength_nm not in listed:
            known = ", ".join(f"{nm:g}" for nm in listed) or "not known"
            raise QpaiError(f"{analysis.scan_name} has no image at {wavelength_nm:g} nm. Its wavelengths are {known}.")
        analysis = analysis.updated(view=View(wavelength=listed.index(wavelength_nm)))
    drawn = analysis_figure(analysis)
    guard([out], [analysis.recipe.scan.path], overwrite, is_own)
    save_figure(drawn, out, analysis.recipe.figure.dpi)
    print(f"The figure is {out}")
