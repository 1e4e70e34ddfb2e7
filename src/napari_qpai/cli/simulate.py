"""qpai simulate"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.simulation.settings import SimulateSettings


def simulate(
    *,
    device: str,
    out: Path,
    settings: Annotated[SimulateSettings | None, Parameter(name="*")] = None,
    scheduler: str | None = None,
) -> None:
    """Simulate scans with ground truth. Run it again to resume, or to add scans.

    Parameters
    ----------
    device
        A built-in device, a device's TOML file, or "any" for a random scanner in each scan.
    out
        The folder for the scans.
    scheduler
        The address of a Dask scheduler whose workers share that folder.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.workflows import simulate as workflow

    with progress_bar() as progress:
        cases = workflow.simulate(device, out, settings, scheduler=scheduler, progress=progress)
    print(f"Simulated scans 0 to {len(cases) - 1} are in {out}")
