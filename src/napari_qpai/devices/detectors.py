"""A scanner's array of ultrasound detectors."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.settings import Settings
from napari_qpai.devices.values import ONE_OR_TWO, Position, Size, Speed, Vector, ordered

MOST_ELEMENTS = 65_536
Count = Annotated[int, Field(ge=1, le=MOST_ELEMENTS)]
Frequency = Annotated[float, Field(ge=0.01, le=2000)]
Span = Annotated[tuple[Position, Position], ONE_OR_TWO, AfterValidator(ordered)]
NEEDS = {
    "linear": ("count", "pitch_mm"),
    "arc": ("count", "radius_mm", "pitch_mm"),
    "ring": ("count", "radius_mm"),
    "grid": ("count", "rows", "pitch_mm"),
    "points": ("positions_mm",),
}


class Detectors(Settings):
    """What a raw file states is used in place of these values. Vectors are (z, y, x), from the device's origin."""

    array: Literal["linear", "arc", "ring", "grid", "points"] | None = None
    count: Count | None = None
    """The number of elements, or of those in each row of a grid."""
    rows: Count | None = None
    """A grid's rows, along y."""
    pitch_mm: Size | None = None
    radius_mm: Size | None = None
    centre_mm: Vector = (0, 0, 0)
    """The middle of a flat array, or the centre of a curved one's circle."""
    facing: Literal["down", "up"] = "down"
    """Where the middle of an arc looks."""
    reverse: bool = False
    """Whether the channels run against the usual order, in which x rises through the array's middle."""
    positions_mm: Annotated[tuple[Vector, ...], Field(min_length=2, max_length=MOST_ELEMENTS)] | None = None
    element_size_mm: Annotated[tuple[Size, Size], ONE_OR_TWO] | None = None
    """In the imaging plane, and across it."""
    centre_frequency_mhz: Frequency | None = None
    bandwidth: Annotated[float, Field(ge=0.05, le=1.95)] = 0.7
    """The width of the band at half its peak amplitude, over the centre frequency."""
    impulse_response: Annotated[tuple[float, ...], Field(min_length=2, max_length=65_536)] | None = None
    """At the sampling rate, with its zero time in the middle. It takes the place of the band."""
    sampling_rate_mhz: Frequency | None = None
    delay_us: Annotated[float, Field(ge=-1000, le=1000)] = 0
    """From the laser's pulse to the first sample. Negative if the recording starts first."""
    speed_of_sound_m_s: Speed | None = None
    """In the water or gel."""
    field_of_view_mm: tuple[Span, Span, Span] | None = None
    """The outer edges of the image in z, y and x."""

    @model_validator(mode="after")
    def _describes_its_array(self) -> Self:
        if missing := [key for key in NEEDS.get(self.array or "", ()) if getattr(self, key) is None]:
            raise ValueError(f'array = "{self.array}" needs {" and ".join(missing)}')
        if self.array is None and (self.count or self.positions_mm):
            raise ValueError(f"array: name its kind, one of {', '.join(NEEDS)}")
        if self.count and not 2 <= self.count * (self.rows or 1) <= MOST_ELEMENTS:
            raise ValueError(f"count: give from 2 to {MOST_ELEMENTS:,} elements in all")
        if self.impulse_response and not (self.sampling_rate_mhz and any(self.impulse_response)):
            raise ValueError("impulse_response needs its sampling_rate_mhz, and a value that is not zero")
        return self

    @property
    def band_mhz(self) -> tuple[float, float] | None:
        centre = self.centre_frequency_mhz
        return (centre * (1 - self.bandwidth / 2), centre * (1 + self.bandwidth / 2)) if centre else None

    def element_positions_mm(self) -> FloatArray | None:
        """In the order of the channels. A grid goes along x, row after row."""
        if self.array is None:
            return None
        count, pitch, radius = self.count or 1, self.pitch_mm or 0, self.radius_mm or 0
        along = np.arange(count) - (count - 1) / 2
        if self.array == "points":
            positions = np.array(self.positions_mm, float)
        elif self.array in ("arc", "ring"):
            angles = along * (pitch / radius if self.array == "arc" else 2 * np.pi / count)
            depth = np.cos(angles) * (1 if self.facing == "up" else -1)
            positions = radius * np.column_stack([depth, 0 * angles, np.sin(angles)])
        else:
            rows = (self.rows or 1) if self.array == "grid" else 1
            y, x = np.meshgrid(np.arange(rows) - (rows - 1) / 2, along, indexing="ij")
            positions = pitch * np.column_stack([np.zeros(x.size), y.ravel(), x.ravel()])
        return (positions + self.centre_mm)[:: -1 if self.reverse else 1]
