"""How many scans to simulate, and how well."""

from typing import Annotated

from pydantic import Field, NonNegativeInt

from napari_qpai.core.settings import Settings


class SimulateSettings(Settings):
    scans: Annotated[int, Field(ge=1, le=100_000)] = 30
    """How many scans to simulate."""
    seed: NonNegativeInt = 0
    """Scans of different seeds share no phantom."""
    quality: Annotated[float, Field(ge=0.001, le=1000)] = 1
    """Scales the number of photons. Four times the quality halves the noise in the fluence."""
    time_series: bool = False
    """Simulate the sound too: each scan is then an IPASC file, beside the image that a scanner would make of it."""
    pixel_mm: Annotated[float, Field(ge=0.001, le=10)] = 0.15
    """The pixel size of those images."""
