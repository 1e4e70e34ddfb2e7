"""The choices that a user makes for quantification, and for training its models."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat

from napari_qpai.core.settings import Settings
from napari_qpai.quantification.methods import MethodName

FEWEST_SCANS = 4


class QuantifySettings(Settings):
    method: MethodName = "default"
    """default: light transport fitted to the scan. paper: Gröhl et al. 2018."""
    model: Path | None = None
    """A model file from qpai train. Otherwise the shipped model that covers the scan."""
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


class TrainSettings(Settings):
    method: MethodName = "default"
    """The method that the model is for."""
    scans: Annotated[int, Field(ge=FEWEST_SCANS, le=100_000)] = 40
    """How many scans to simulate. The last 15%, and at most 12, are kept for validation."""
    seed: NonNegativeInt = 0
    """Seeds the phantoms and the trees."""
    quality: Annotated[float, Field(ge=0.001, le=1000)] = 1
    """Scales the number of photons."""
    gain: PositiveFloat | None = None
    """The gain of your own scans, if the device states none."""
