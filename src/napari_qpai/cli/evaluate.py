"""qpai evaluate"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.quantification.settings import QuantifySettings


def evaluate(
    scans: Path,
    /,
    *,
    out: Path,
    device: str | None = None,
    settings: Annotated[QuantifySettings | None, Parameter(name="*", consume_multiple=True)] = None,
    overwrite: bool = False,
) -> None:
    """Measure a method against ground truth, and draw the paper's figures.

    Parameters
    ----------
    scans
        A folder of scans with ground truth that the model was not trained on, or one such scan.
    out
        The folder for the tables and figures.
    device
        A built-in device or a TOML file. Otherwise the one that the scans were simulated with.
    overwrite
        Replace an earlier evaluation in the folder.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.workflows.evaluate import evaluate_into, scores_text

    with progress_bar() as progress:
        evaluation = evaluate_into(scans, out, device, settings, overwrite=overwrite, progress=progress)
    print(f"Medians over {len(evaluation.scans)} scans:")
    print(scores_text(evaluation.scores))
    if noted := int(evaluation.scans["notes"].astype(bool).sum()):
        print(f"Note: {noted} scans have notes, in scans.csv.")
    print(f"Tables and figures are in {out}")
