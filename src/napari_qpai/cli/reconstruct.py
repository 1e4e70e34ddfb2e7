"""qpai reconstruct"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.acoustics.settings import ReconstructSettings
from napari_qpai.io.options import ReadOptions


def reconstruct(
    raw: Path,
    /,
    *,
    out: Path,
    device: str | None = None,
    settings: Annotated[
        ReconstructSettings | None, Parameter(name="*", group="Reconstruction", consume_multiple=True)
    ] = None,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    frame: Annotated[int | None, Parameter(group="Reading")] = None,
    overwrite: bool = False,
) -> None:
    """Make an image from a scanner's time series.

    Parameters
    ----------
    raw
        An IPASC, PATATO, SIMPA or k-Wave file, an iThera folder, or an array in a MAT, NumPy or HDF5 file.
    out
        The image's file: .tif, .nrrd or .nii.gz.
    device
        A built-in device or a device's TOML file, for what the file does not state and for a calibrated response.
    frame
        One frame of a series, from 0. Otherwise all.
    overwrite
        Replace an image that qpai wrote. Inputs and your own files are never replaced.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.io.stored import shape_text
    from napari_qpai.workflows.raw import write_reconstruction

    with progress_bar() as progress:
        image = write_reconstruction(
            raw, out, device, settings, read, frame=frame, overwrite=overwrite, progress=progress
        )
    print(image.note)
    for sentence in image.assumed.values():
        print(f"Note: {sentence}")
    print(f"The image is {out}: {shape_text(image.data.shape)} ({image.axes}), at {image.spacing_mm[0]:.3g} mm")
