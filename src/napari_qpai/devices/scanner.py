"""A scanner's hardware: its lights and its detectors."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from napari_qpai.core.aperture import Aperture, turned
from napari_qpai.core.settings import Settings
from napari_qpai.devices.detectors import Detectors
from napari_qpai.devices.light import VECTORS, Light

MOST_LIGHTS = 1024


class Scanner(Settings):
    origin: Literal["top", "centre"] = "top"
    """Positions count from the middle of the image's top face, or from the image's centre."""
    swept: bool = False
    """Whether the lights move with the probe, centred over each y slice as it is recorded."""
    lights: Annotated[tuple[Light, ...], Field(min_length=1, max_length=MOST_LIGHTS)]
    detectors: Detectors = Detectors()

    @model_validator(mode="after")
    def _not_too_many_copies(self) -> Self:
        if sum(light.around * (1 + light.mirrored) for light in self.lights) > MOST_LIGHTS:
            raise ValueError(f"with their copies, the lights are more than the limit of {MOST_LIGHTS}")
        return self

    @property
    def emitters(self) -> list[Light]:
        """Every light, with its copies."""
        return [copy for light in self.lights for copy in light.copies()]

    def placed(self, aperture: Aperture, depth_mm: float) -> Self | None:
        """With its lights moved as its detectors were, to stand so by an image this deep.

        None if the detectors are not described, or are of another kind.
        """
        if (positions := self.detectors.element_positions_mm()) is None:
            return None
        centre = np.array([depth_mm / 2 * (self.origin == "top"), 0, 0])
        own = Aperture.of(positions - centre, (0, 0, 0))
        if own.curved != aperture.curved:
            return None
        turn = 0 if own.facing_rad is None or aperture.facing_rad is None else aperture.facing_rad - own.facing_rad
        shift = centre + aperture.focus_mm - turned(centre + own.focus_mm, turn)
        lights = tuple(light.moved(turn, tuple(shift)) for light in self.emitters)
        return self.but(lights=lights, swept=self.swept or aperture.swept)

    def lights_like(self, other: "Scanner") -> bool:
        """Whether both give the same light, as far as rounded numbers can tell."""
        mine, others = self.emitters, other.emitters
        return (self.origin, self.swept, len(mine)) == (other.origin, other.swept, len(others)) and all(
            a.but(**{name: getattr(b, name) for name in VECTORS}) == b
            and all(np.allclose(getattr(a, name), getattr(b, name), rtol=1e-3, atol=1e-4) for name in VECTORS)
            for a, b in zip(mine, others, strict=True)
        )
