"""qpai batch"""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number


def batch(
    folder: Path,
    /,
    *,
    recipe: Path,
    out: Path,
    scheduler: str | None = None,
    jobs: Annotated[int | None, Parameter(validator=Number(gte=1))] = None,
    overwrite: bool = False,
) -> int:
    """Apply a recipe to every scan and frame. Run it again to resume. The status is 1 if any scan failed.

    Parameters
    ----------
    folder
        A folder of scans, or one file of frames.
    recipe
        A recipe from the dock or from qpai quantify.
    out
        The folder for statistics.csv, the contact sheet, and each scan's results. Earlier scans in it are kept.
    scheduler
        The address of a Dask scheduler whose workers share these folders. Otherwise the local cores.
    jobs
        How many scans to work on at once locally. By default one a core, up to 4.
    overwrite
        Replace results that another recipe, or an earlier state of a scan, gave.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.workflows.batch import run_batch
    from napari_qpai.workflows.recipe import Recipe

    with progress_bar() as progress:
        study = run_batch(
            folder,
            Recipe.load(recipe),
            out,
            scheduler=scheduler,
            jobs=jobs,
            overwrite=overwrite,
            inputs=[recipe],
            progress=progress,
        )
    for failure in study.failures:
        print(f"qpai: {failure}", file=sys.stderr)
    for note in study.notes:
        print(f"Note: {note}")
    print(f"{study}. Results are in {out}")
    return 1 if study.failures else 0
