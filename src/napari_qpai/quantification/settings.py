"""The choices that a user makes for quantification."""

from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat

from napari_qpai.core.settings import Settings


class QuantifySettings(Settings):
    method: Literal["default", "paper"] = "default"
    """default: light transport fitted to the scan, then trees. paper: Gröhl et al. 2018."""
    model: Path | None = None
    """A model file from qpai train. Otherwise the shipped model that suits the device."""
    gain: PositiveFloat | None = None
    """Signal per unit of absorption × fluence. Otherwise the device's."""
    pulse_energy: tuple[PositiveFloat, ...] | None = None
    """The relative pulse energy at each wavelength, in the scan's order. It multiplies the gain."""
    reference_absorption_per_cm: tuple[PositiveFloat, ...] | None = None
    """The known absorption of the reference region, which then sets the gain: one value, or one a wavelength."""
    background_absorption_per_cm: PositiveFloat | None = None
    """The background absorption to assume, so that the gain is fitted. An unknown gain assumes 0.1/cm."""
    seed: NonNegativeInt = 0
    """Seeds the light simulation."""
