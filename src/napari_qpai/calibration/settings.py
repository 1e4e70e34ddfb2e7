"""What is known of a calibration phantom."""

from typing import Annotated

from pydantic import Field, NonNegativeInt

from napari_qpai.core.settings import Settings
from napari_qpai.devices.values import Coefficient


class PhantomOptics(Settings):
    absorption_per_cm: Annotated[tuple[Coefficient, ...], Field(min_length=1)]
    """Of the labels 1, 2 and so on. If it varies with wavelength, give each label's values in turn."""
    reduced_scattering_per_cm: Annotated[tuple[Coefficient, ...], Field(min_length=1)]
    """Of the whole phantom: one value, or one for each wavelength."""
    seed: NonNegativeInt = 0
    """Seeds the light simulation."""
