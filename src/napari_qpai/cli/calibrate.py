"""qpai calibrate"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.acoustics.settings import ImagingSettings
from napari_qpai.calibration.settings import PhantomOptics
from napari_qpai.io.options import ReadOptions


def calibrate(
    scan: Path,
    /,
    *,
    device: str,
    regions: Path,
    optics: Annotated[PhantomOptics, Parameter(name="*", group="Phantom", consume_multiple=True)],
    out: Path,
    imaging: Annotated[ImagingSettings | None, Parameter(name="*", group="Raw data", consume_multiple=True)] = None,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    overwrite: bool = False,
) -> None:
    """Fit a device's gain and response to a scan of a phantom with known optics.

    Parameters
    ----------
    scan
        The phantom's time series, or its image. An image gives the gain alone.
    device
        A built-in device or a device's TOML file.
    regions
        An image of labels on the phantom's image. Label n has the nth absorption, and 0 is water.
    out
        The calibrated device's TOML file. A picture of the fit is drawn beside it.
    overwrite
        Replace an earlier calibration. Inputs and your own files are never replaced.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.workflows.raw import write_calibration

    with progress_bar() as progress:
        calibrated = write_calibration(
            scan, device, regions, optics, out, imaging, read, overwrite=overwrite, progress=progress
        )
    print(calibrated)
    print(f"The device is {out}. Look at the fit in {out.with_suffix('.png')}")
