"""A source of light."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from napari_qpai.core.aperture import turned
from napari_qpai.core.settings import Settings
from napari_qpai.devices.values import ONE_OR_TWO, Angle, Length, Scale, Vector

VECTORS = ("position_mm", "direction", "along")


class Light(Settings):
    """One emitter. Vectors are (z, y, x), from the device's origin."""

    shape: Literal["line", "rectangle", "disc", "gaussian"]
    size_mm: Annotated[tuple[Length, Length], ONE_OR_TWO]
    """Extent along and across `along`: a line's length, a rectangle's sides, a disc's diameter, a Gaussian's FWHM."""
    position_mm: Vector = (0, 0, 0)
    direction: Vector = (1, 0, 0)
    along: Vector = (0, 0, 1)
    """The direction of the first size, once made perpendicular to `direction`."""
    spread: Literal["uniform", "gaussian"] = "uniform"
    spread_rad: Annotated[tuple[Angle, Angle], ONE_OR_TWO] = (0, 0)
    """Half-width (uniform) or standard deviation (Gaussian) of the angle, along and across."""
    energy: Scale = 1
    """Relative to the other lights. Together they deliver one unit."""
    mirrored: bool = False
    """Whether its mirror image stands on the other side of the imaging plane."""
    around: Annotated[int, Field(ge=1, le=512)] = 1
    """How many times it stands around the y axis, at equal angles."""

    @model_validator(mode="after")
    def _has_a_frame(self) -> Self:
        lengths = math.hypot(*self.direction), math.hypot(*self.along)
        overlap = abs(sum(a * b for a, b in zip(self.direction, self.along, strict=True)))
        if min(lengths) < 1e-9 or overlap >= 0.9999 * math.prod(lengths):
            raise ValueError("direction and along must be non-zero and not parallel")
        return self

    @model_validator(mode="after")
    def _a_line_has_no_width(self) -> Self:
        if self.shape == "line" and self.size_mm[1] not in (0, self.size_mm[0]):
            raise ValueError('a line has one size_mm: for a width too, use shape = "rectangle"')
        return self

    def moved(self, turn_rad: float, shift_mm: Vector = (0, 0, 0)) -> "Light":
        """Turned about the y axis, and then shifted."""
        vectors = {name: turned(getattr(self, name), turn_rad) for name in VECTORS}
        vectors["position_mm"] += shift_mm
        return self.but(**{name: tuple(vector.tolist()) for name, vector in vectors.items()})

    def copies(self) -> list["Light"]:
        """The single emitters that this one stands for."""
        pair = [single := self.but(mirrored=False, around=1)]
        if self.mirrored:
            vectors = {name: getattr(self, name) for name in VECTORS}
            pair.append(single.but(**{name: (z, -y, x) for name, (z, y, x) in vectors.items()}))
        return [light.moved(2 * math.pi * n / self.around) for n in range(self.around) for light in pair]
