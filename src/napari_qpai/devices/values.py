"""The kinds of value that a device file holds, with their bounds."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError, WrapValidator


def ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("give the lower bound first")
    return bounds


def _distinct(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(set(values)) < len(values):
        raise ValueError("give each wavelength once")
    return values


def numbers(advice: str, prepare: Callable[[Any], Any] = lambda value: value) -> WrapValidator:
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


ONE_OR_TWO = numbers(
    "give one number with no unit, or two as [1, 2]",
    lambda value: (value, value) if isinstance(value, int | float | str) else value,
)
THREE = numbers("give three numbers with no unit, as [z, y, x]")

Length = Annotated[float, Field(ge=0, le=1000)]
Size = Annotated[float, Field(ge=1e-4, le=1000)]
Speed = Annotated[float, Field(ge=900, le=3000)]
Position = Annotated[float, Field(ge=-1000, le=1000)]
Coefficient = Annotated[float, Field(ge=1e-4, le=1000)]
Angle = Annotated[float, Field(ge=0, le=1.5)]
Power = Annotated[float, Field(ge=0, le=4)]
Count = Annotated[int, Field(ge=0, le=100)]
Side = Annotated[int, Field(ge=4, le=100_000)]
Slices = Annotated[int, Field(ge=1, le=100_000)]
Scale = Annotated[float, Field(gt=0, le=1e18)]
Wavelength = Annotated[float, Field(ge=100, le=20_000)]
Wavelengths = Annotated[tuple[Wavelength, ...], AfterValidator(_distinct)]
Vector = Annotated[tuple[Position, Position, Position], THREE]
Range = Annotated[tuple[Coefficient, Coefficient], ONE_OR_TWO, AfterValidator(ordered)]
"""Lowest and highest value. One number stands for both."""
