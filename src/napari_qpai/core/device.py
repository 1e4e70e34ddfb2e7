"""A scanner: its lights, the tissue that it expects, its gain and its noise."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, WrapValidator, model_validator

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.settings import Settings

DATA = Path(__file__).parents[1] / "data"


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("give the lower bound first")
    return bounds


def _distinct(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(set(values)) < len(values):
        raise ValueError("give each wavelength once")
    return values


def _numbers(advice: str, prepare: Callable[[Any], Any] = lambda value: value) -> WrapValidator:
    """Report one problem for the whole value: a bound that it breaks, or else the form that it should have."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        if isinstance(value, bool):
            raise ValueError(advice)
        try:
            return handler(prepare(value))
        except ValidationError as error:
            bounds = (problem["msg"] for problem in error.errors() if "_than" in problem["type"])
            raise ValueError(next(bounds, advice)) from None

    return WrapValidator(validate)


ONE_OR_TWO = _numbers(
    "give one number with no unit, or two as [1, 2]",
    lambda value: (value, value) if isinstance(value, int | float | str) else value,
)
THREE = _numbers("give three numbers with no unit, as [z, y, x]")

Length = Annotated[float, Field(ge=0, le=1000)]
Position = Annotated[float, Field(ge=-1000, le=1000)]
Coefficient = Annotated[float, Field(ge=1e-4, le=1000)]
Angle = Annotated[float, Field(ge=0, le=1.5)]
Power = Annotated[float, Field(ge=0, le=4)]
Count = Annotated[int, Field(ge=0, le=100)]
Side = Annotated[int, Field(ge=4, le=100_000)]
Slices = Annotated[int, Field(ge=1, le=100_000)]
Scale = Annotated[float, Field(gt=0, le=1e18)]
Wavelength = Annotated[float, Field(ge=100, le=20_000)]
Vector = Annotated[tuple[Position, Position, Position], THREE]
Range = Annotated[tuple[Coefficient, Coefficient], ONE_OR_TWO, AfterValidator(_ordered)]
"""Lowest and highest value. One number stands for both."""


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


class Tissue(Settings):
    """What the scanner looks at. Optical values hold at 800 nm."""

    background_absorption_per_cm: Range = (0.05, 0.5)
    vessel_absorption_per_cm: Range = (1, 12)
    reduced_scattering_per_cm: Range = (5, 15)
    scattering_power: Annotated[tuple[Power, Power], ONE_OR_TWO, AfterValidator(_ordered)] = (0.8, 1.4)
    """Reduced scattering falls as wavelength to the minus this power."""
    anisotropy: Annotated[float, Field(ge=0, le=0.99)] = 0.9
    margin_mm: Annotated[tuple[Length, Length, Length], THREE] = (10, 10, 10)
    """How far the scene continues below the image, and either side of it in y and x."""
    coupling: Literal["contact", "layer", "bath"] = "layer"
    """Tissue fills the image (contact), may lie under water or gel (layer), or is surrounded by water (bath)."""


class Anatomy(Settings):
    """What simulated phantoms hold."""

    vessel_count: Annotated[tuple[Count, Count], ONE_OR_TWO, AfterValidator(_ordered)] = (1, 7)
    vessel_radius_mm: Range = (0.3, 2.5)
    vessel_depth_mm: Range | None = None
    """Depth of the vessels' centres. By default, anywhere in the upper part of the tissue."""
    vessel_direction: Literal["elevation", "lateral", "any"] = "any"
    branching: bool = True
    variety: Annotated[float, Field(ge=0, le=1)] = 0.4
    """The chance of each of: skin, an uneven background, and solid inclusions."""


class Noise(Settings):
    """Signal × N(1, relative) + N(mean, std), in the scan's units."""

    mean: Annotated[float, Field(ge=-1e18, le=1e18)] = 0
    std: Annotated[float, Field(ge=0, le=1e18)] = 0
    relative: Annotated[float, Field(ge=0, le=1)] = 0.03
    clipped: bool = False
    """Whether negative values are stored as zero."""


class Grid(Settings):
    """The image that simulated scans fill, as (z, y, x). One slice in y makes 2D scans."""

    shape: Annotated[tuple[Side, Slices, Side], THREE] = (48, 48, 48)
    spacing_mm: Annotated[tuple[Coefficient, Coefficient, Coefficient], THREE] = (0.5, 0.5, 0.5)


class Device(Settings):
    """A scanner, as its TOML file describes it."""

    format_version: Literal[1] = 1
    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    origin: Literal["top", "centre"] = "top"
    """Positions count from the middle of the image's top face, or from the image's centre."""
    swept: bool = False
    """Whether the lights move with the probe, centred over each y slice as it is recorded."""
    gain: Annotated[Scale | tuple[Scale, ...] | None, _numbers("give one number, or a list of them")] = None
    """Signal per unit of absorption × fluence: one number, or one for each of `wavelengths_nm`."""
    wavelengths_nm: Annotated[tuple[Wavelength, ...], AfterValidator(_distinct)] = ()
    lights: Annotated[tuple[Light, ...], Field(min_length=1, max_length=1024)]
    tissue: Tissue = Tissue()
    anatomy: Anatomy = Anatomy()
    noise: Noise = Noise()
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _gains_match_wavelengths(self) -> Self:
        if isinstance(self.gain, tuple) and (not self.gain or len(self.gain) != len(self.wavelengths_nm)):
            raise ValueError("gain: give one number, or one for each of wavelengths_nm")
        return self

    def gain_at(self, wavelength_nm: float | None) -> float | None:
        if not isinstance(self.gain, tuple):
            return self.gain
        if wavelength_nm not in self.wavelengths_nm:
            listed = ", ".join(f"{nm:g}" for nm in self.wavelengths_nm)
            asked = "a scan with no wavelength" if wavelength_nm is None else f"{wavelength_nm:g} nm"
            raise QpaiError(f"Device {self.name} has gains for {listed} nm, but none for {asked}.")
        return self.gain[self.wavelengths_nm.index(wavelength_nm)]

    def lights_like(self, other: "Device") -> bool:
        return (self.lights, self.origin, self.swept) == (other.lights, other.origin, other.swept)


def built_in_devices() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "devices").glob("*.toml"))}


def device_path(device: str | Path) -> Path:
    path = built_in_devices().get(str(device), Path(device))
    if not path.exists():
        raise QpaiError(f"No device '{device}'. Give a TOML file or one of: {', '.join(built_in_devices())}.")
    return path


def load_device(device: Device | str | Path) -> Device:
    """A built-in device by its name, or any other from its TOML file."""
    return device if isinstance(device, Device) else Device.from_toml(device_path(device))
