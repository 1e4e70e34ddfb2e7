"""qpai train"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.quantification.settings import TrainSettings


def train(
    *,
    device: str,
    out: Path,
    data: Path | None = None,
    settings: Annotated[TrainSettings | None, Parameter(name="*")] = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> None:
    """Train a model for a device. Run the same command again to resume.

    Parameters
    ----------
    device
        A built-in device, a TOML file, or "any" for random scanners.
    out
        The model's file, such as my-scanner.npz.
    data
        A folder of scans with ground truth. Otherwise scans are simulated.
    scheduler
        The address of a Dask scheduler that simulates the scans.
    overwrite
        Replace an earlier model.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.workflows import train as workflow
    from napari_qpai.workflows.evaluate import scores_text

    with progress_bar() as progress:
        header = workflow.train(
            device, out, settings, data=data, overwrite=overwrite, scheduler=scheduler, progress=progress
        )
    print(f"Trained on {header.training_scans} scans. Medians on the validation scans:")
    print(scores_text(header.scores))
    print(f"Use it with --model {out}")
