"""The choices that a user makes for a reconstruction."""

from typing import Annotated, Literal

from pydantic import Field

from napari_qpai.core.settings import Settings
from napari_qpai.devices.values import Position, Size, Speed


class ImagingSettings(Settings):
    pixel_mm: Size | None = None
    """The pixel size for raw data. Otherwise the file's, or half the shortest wavelength of the detectors' band."""
    field_of_view_mm: Annotated[tuple[Position, ...], Field(min_length=4, max_length=6)] | None = None
    """The image's outer edges, as Z0 Z1 X0 X1 or Z0 Z1 Y0 Y1 X0 X1. Otherwise the file's or the device's."""
    speed_m_s: Speed | None = None
    """The speed of sound. Otherwise the file's or the device's, or else the one that focuses best."""
    body_speed_m_s: Speed | None = None
    """The speed of sound in the body, if it differs. Found by autofocus when the file or device gives the water's."""
    autofocus: bool = False
    """Find the speed of sound, whatever the file or the device says."""


class ReconstructSettings(ImagingSettings):
    method: Literal["model-based", "backprojection"] = "model-based"
    """model-based: non-negative, and the one to quantify. backprojection: linear, signed and far quicker."""
    envelope: bool = False
    """Give a back-projection's envelope, and not its signed values."""
    steps: Annotated[int, Field(ge=1, le=1000)] = 20
    """Of the model-based method. More only come closer to the same image."""
    regularisation: Annotated[float, Field(ge=0, le=1000)] = 1
    """Scales the model-based method's penalty on total variation. More gives a smoother image."""
