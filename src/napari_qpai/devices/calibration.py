"""What a phantom reveals of a scanner: its gain, its noise, and its acoustic response or its images' distortion."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.settings import Settings
from napari_qpai.devices.values import Coefficient, Length, Scale, Wavelengths, numbers


class Noise(Settings):
    """Signal × N(1, relative) + N(mean, std), in the scan's units."""

    mean: Annotated[float, Field(ge=-1e18, le=1e18)] = 0
    std: Annotated[float, Field(ge=0, le=1e18)] = 0
    relative: Annotated[float, Field(ge=0, le=1)] = 0.03
    clipped: bool = False
    """Whether negative values are stored as zero."""


class Response(Settings):
    """What the elements and their electronics do to each frequency. Values between those listed are interpolated."""

    frequencies_mhz: Annotated[tuple[Scale, ...], Field(min_length=2, max_length=4096)]
    magnitude: tuple[Scale, ...]
    phase_rad: tuple[float, ...]
    delay_us: Annotated[float, Field(ge=-1000, le=1000)] = 0
    spreading: Annotated[float, Field(ge=0.5, le=1)]
    """Waves fade as distance to the minus this power: 0.5 for cylindrical waves, and 1 for spherical ones."""

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        listed = self.frequencies_mhz
        if not len(listed) == len(self.magnitude) == len(self.phase_rad) or listed != tuple(sorted(set(listed))):
            raise ValueError("give rising frequencies_mhz, and a magnitude and a phase_rad for each")
        return self


class Distortion(Settings):
    """What other software's images make of the initial pressure, in the six bands of `core.bands`, finest first."""

    contrast: Annotated[tuple[Coefficient, ...], Field(min_length=6, max_length=6)]
    """The image's amplitude over the pressure's, relative to the gain."""
    correlation: Annotated[tuple[Annotated[float, Field(ge=-1, le=1)], ...], Field(min_length=6, max_length=6)]
    """Between the two. It is low for an envelope."""
    depth_mm: Length = 0
    """Below the image's top, where the gain holds."""
    growth_per_cm: Annotated[float, Field(ge=-5, le=5)] = 0
    """Of the gain's logarithm with depth."""


class Calibration(Settings):
    gain: Annotated[Scale | tuple[Scale, ...] | None, numbers("give one number, or a list of them")] = None
    """Signal per unit of absorption × fluence: one number, or one for each of `wavelengths_nm`."""
    wavelengths_nm: Wavelengths = ()
    gain_uncertainty: Annotated[float, Field(ge=0, le=100)] | None = None
    """The gain's relative standard deviation."""
    images: str = ""
    """How `reconstruct` made the images that the gain holds for. Empty for any other software's."""
    noise: Noise = Noise()
    response: Response | None = None
    distortion: Distortion | None = None

    @model_validator(mode="after")
    def _gains_match_wavelengths(self) -> Self:
        if isinstance(self.gain, tuple) and (not self.gain or len(self.gain) != len(self.wavelengths_nm)):
            raise ValueError("give one gain, or one for each of wavelengths_nm")
        return self

    def gain_at(self, wavelength_nm: float | None) -> float | None:
        if not isinstance(self.gain, tuple):
            return self.gain
        if wavelength_nm not in self.wavelengths_nm:
            listed = ", ".join(f"{nm:g}" for nm in self.wavelengths_nm)
            asked = "a scan with no wavelength" if wavelength_nm is None else f"{wavelength_nm:g} nm"
            raise QpaiError(f"The device has gains for {listed} nm, but none for {asked}.")
        return self.gain[self.wavelengths_nm.index(wavelength_nm)]
