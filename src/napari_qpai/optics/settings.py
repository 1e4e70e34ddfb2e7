"""How to simulate light. Apart from the solvers, so that a command's help need not load them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt

from napari_qpai.core.settings import Settings

HIGHEST_PER_CM = 10_000


def _exponent(count: object) -> object:
    """Photons are usually written as 1e7."""
    return float(count) if isinstance(count, str) else count


class FluenceSettings(Settings):
    scattering_per_cm: Annotated[float, Field(ge=0, le=HIGHEST_PER_CM)] | None = None
    """The scattering coefficient, not the reduced one. Otherwise that of the device's typical tissue."""
    anisotropy: Annotated[float, Field(ge=0, le=0.99)] | None = None
    """The mean cosine of a deflection. Otherwise the device's."""
    photons: Annotated[int, Field(ge=1, le=10**11), BeforeValidator(_exponent)] = 1_000_000
    """For each wavelength and, with a swept device, for each slice."""
    seed: NonNegativeInt = 0
    """The same seed gives the same fluence."""
    solver: Literal["monte-carlo", "diffusion"] = "monte-carlo"
    """Diffusion is far quicker and has no noise, but needs fixed lights and strongly scattering tissue."""
    windows: bool = True
    """Split photons as they go deeper: fewer photons a second, but far less noise at depth."""
