"""qpai view"""

import os
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.core.errors import QpaiError
from napari_qpai.io.options import ReadOptions


def view(
    scan: Path | None = None,
    /,
    *,
    device: str | None = None,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
) -> None:
    """Open napari with the plugin docked.

    Parameters
    ----------
    scan
        A scan, a recipe, or a folder of results. Without one, the sample, a simulated mouse, is opened and quantified.
    device
        A built-in device or a device's TOML file. With it, the scan is quantified at once.
    """
    if sys.platform.startswith("linux") and not {"DISPLAY", "WAYLAND_DISPLAY"} & {
        k for k, v in os.environ.items() if v
    }:
        raise QpaiError("There is no display. qpai quantify and qpai figure work without one.")
    try:
        from napari_qpai.gui.launch import launch
    except ImportError as error:
        raise QpaiError(f"The viewer cannot load ({error}). Install it: pip install 'napari-qpai[gui]'.") from error
    launch(scan, device, read or ReadOptions())
