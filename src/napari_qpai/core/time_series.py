"""What a scanner's detectors recorded."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.slices import group_slices

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """Raw data, with all that its file states. What is None is left to the device.

    Positions are (z, y, x) in mm, in the file's own frame turned so that z is depth and the imaging plane is (z, x).
    """

    data: Any
    """(frame, wavelength, detector, sample): a NumPy array, or a lazy array whose index reads that part alone."""
    sampling_rate_mhz: float | None = None
    positions_mm: FloatArray | None = None
    """(detector, 3)"""
    wavelengths_nm: tuple[float, ...] | None = None
    delay_us: float | None = None
    """The time from the laser's pulse to the first sample."""
    speed_of_sound_m_s: float | None = None
    field_of_view_mm: tuple[Span, Span, Span] | None = None
    """The outer edges of the image that the file asks for. Equal ends in y mean a plane."""
    pixel_mm: float | None = None
    element_width_mm: float | None = None
    """In the imaging plane."""
    band_mhz: Span | None = None
    """Where the response has fallen to half its peak."""
    impulse_response: FloatArray | None = None
    """At the sampling rate, with its zero time at index `len // 2`."""
    channel_gain: FloatArray | None = None
    """What the electronics multiplied each (detector, sample) by. Either axis may have length 1."""
    pulse_energy: FloatArray | None = None
    """(frame, wavelength), in the file's unit. Images are divided by it."""
    times_s: FloatArray | None = None
    """Of each frame, from the first."""
    slice_positions_mm: FloatArray | None = None
    """The probe's y for each frame. Frames at different positions are the slices of a volume."""
    name: str = "scan"
    source: Path | None = None
    assumed: dict[str, str] = field(default_factory=dict)
    """What neither the file nor the user stated, as for a `Volume`."""

    def __post_init__(self) -> None:
        if self.data.ndim != 4:
            raise QpaiError(f"{self.name} must be (frame, wavelength, detector, sample), not {self.data.shape}.")
        frames, wavelengths, detectors, _ = self.data.shape
        for what, values, shape in (
            ("detector positions", self.positions_mm, (detectors, 3)),
            ("pulse energies", self.pulse_energy, (frames, wavelengths)),
            ("times", self.times_s, (frames,)),
            ("slice positions", self.slice_positions_mm, (frames,)),
        ):
            if values is not None and values.shape != shape:
                raise QpaiError(f"{self.name}: the {what} have shape {values.shape}, but the data need {shape}.")
        if self.wavelengths_nm is not None and len(self.wavelengths_nm) != wavelengths:
            raise QpaiError(f"{self.name} has {wavelengths} wavelengths, but {len(self.wavelengths_nm)} are named.")

    def repetitions(self) -> tuple[IntArray, float | None]:
        """The frames as (repetition, slice), and the step between slices in mm if a planar array was moved."""
        if self.slice_positions_mm is None or (self.positions_mm is not None and np.ptp(self.positions_mm[:, 1]) > 1):
            return np.arange(len(self.data))[:, None], None
        return group_slices(self.slice_positions_mm)
