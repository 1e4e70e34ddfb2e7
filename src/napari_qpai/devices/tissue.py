"""What the estimator assumes of the tissue before it sees a scan."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from napari_qpai.core.settings import Settings
from napari_qpai.devices.values import ONE_OR_TWO, THREE, Length, Power, Range, ordered


class TissuePrior(Settings):
    """What the scanner looks at. Optical values hold at 800 nm."""

    background_absorption_per_cm: Range = (0.05, 0.5)
    vessel_absorption_per_cm: Range = (1, 12)
    reduced_scattering_per_cm: Range = (5, 15)
    scattering_power: Annotated[tuple[Power, Power], ONE_OR_TWO, AfterValidator(ordered)] = (0.8, 1.4)
    """Reduced scattering falls as wavelength to the minus this power."""
    anisotropy: Annotated[float, Field(ge=0, le=0.99)] = 0.9
    margin_mm: Annotated[tuple[Length, Length, Length], THREE] = (10, 10, 10)
    """How far the scene continues below the image, and either side of it in y and x."""
    coupling: Literal["contact", "layer", "bath"] = "layer"
    """Tissue fills the image (contact), may lie under water or gel (layer), or is surrounded by water (bath)."""
