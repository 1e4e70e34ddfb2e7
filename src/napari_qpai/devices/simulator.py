"""What simulated scans of a device hold."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from napari_qpai.core.settings import Settings
from napari_qpai.devices.values import ONE_OR_TWO, THREE, Coefficient, Count, Range, Side, Slices, Wavelengths, ordered


class Anatomy(Settings):
    """What simulated phantoms hold."""

    vessel_count: Annotated[tuple[Count, Count], ONE_OR_TWO, AfterValidator(ordered)] = (1, 7)
    vessel_radius_mm: Range = (0.3, 2.5)
    vessel_depth_mm: Range | None = None
    """Depth of the vessels' centres. By default, anywhere in the upper part of the tissue."""
    vessel_direction: Literal["elevation", "lateral", "any"] = "any"
    branching: bool = True
    variety: Annotated[float, Field(ge=0, le=1)] = 0.4
    """The chance of each of: skin, an uneven background, and solid inclusions."""


class ImageGrid(Settings):
    """The image that simulated scans fill, as (z, y, x). One slice in y makes 2D scans."""

    shape: Annotated[tuple[Side, Slices, Side], THREE] = (48, 48, 48)
    spacing_mm: Annotated[tuple[Coefficient, Coefficient, Coefficient], THREE] = (0.5, 0.5, 0.5)


class SimulatorSettings(Settings):
    wavelengths_nm: Wavelengths = ()
    """Without any, 800 nm is simulated."""
    anatomy: Anatomy = Anatomy()
    grid: ImageGrid = ImageGrid()
