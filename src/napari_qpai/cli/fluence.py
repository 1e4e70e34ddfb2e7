"""qpai fluence"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.io.options import ReadOptions
from napari_qpai.optics.settings import FluenceSettings


def fluence(
    absorption: Path,
    /,
    *,
    device: str,
    out: Path,
    settings: Annotated[FluenceSettings | None, Parameter(name="*", group="Light", negative=None)] = None,
    scattering: Annotated[Path | None, Parameter(group="Light")] = None,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    scattering_dataset: Annotated[str | None, Parameter(group="Reading")] = None,
    overwrite: bool = False,
) -> None:
    """Simulate the light in a box of tissue, per unit of delivered energy.

    Parameters
    ----------
    absorption
        An image of the absorption coefficient in 1/cm. Light that leaves it is lost.
    device
        A built-in device or a device's TOML file. qpai devices lists them.
    out
        The fluence's file: .tif, .nrrd or .nii.gz.
    scattering
        An image of the scattering coefficient in 1/cm, on the absorption's grid. Zero is clear water.
    scattering_dataset
        Which image of that file to read.
    overwrite
        Replace an earlier image of qpai's. An input is never replaced.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.io.write import default_format
    from napari_qpai.workflows.fluence import write_fluence

    with progress_bar() as progress:
        result = write_fluence(
            absorption,
            device,
            out,
            settings,
            read=read,
            scattering=scattering,
            scattering_dataset=scattering_dataset,
            overwrite=overwrite,
            progress=progress,
        )
    print(result.note)
    for sentence in result.assumed.values():
        print(f"Note: {sentence}")
    if (ending := default_format(absorption)) != "tif" and default_format(out) == "tif":
        print(f"Note: TIFF cannot hold the position of {absorption.name}. To overlay the two, end --out with .{ending}")
    print(f"The fluence is {out}")
